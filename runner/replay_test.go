package runner

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/replay"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

func savedRunOf(t *testing.T, text string) *result.Run {
	t.Helper()
	s, err := scenario.Parse("saved", []byte(text))
	require.NoError(t, err)
	r, err := Run(t.Context(), s, Options{On: Sim, Seed: new(uint64(1)), Out: t.TempDir()})
	require.NoError(t, err)
	return r
}

func savedFile(t *testing.T, r *result.Run, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(r.Dir, name))
	require.NoError(t, err)
	return text
}

// editPlan stands in for a change of server: the saved plan no longer does what it did.
func editPlan(t *testing.T, r *result.Run, old, replacement string) {
	t.Helper()
	text := savedFile(t, r, folder.ScenarioFile)
	require.Contains(t, string(text), old)
	require.NoError(t, os.WriteFile(filepath.Join(r.Dir, folder.ScenarioFile), bytes.ReplaceAll(text, []byte(old), []byte(replacement)), 0o644))
}

func TestSwarmRunsReplayExactlyFromTheirFolders(t *testing.T) {
	for seed := range uint64(5) {
		first := simulate(t, loaded(t, "swarm"), seed)
		require.NoError(t, first.Save(t.TempDir()))
		again, err := Replay(t.Context(), first.Result.Dir, ReplayOptions{Out: t.TempDir()})
		require.NoError(t, err)
		require.True(t, bytes.Equal(savedFile(t, first.Result, folder.HistoryFile), savedFile(t, again, folder.HistoryFile)), "seed %d", seed)
	}
}

func TestReplayAndShrinkSayHowOftenTheFailureCameBack(t *testing.T) {
	failed := savedRunOf(t, failingText)
	again, err := Replay(t.Context(), failed.Dir, ReplayOptions{Out: t.TempDir(), Times: 2})
	require.NoError(t, err)
	require.Contains(t, again.Notes, "The failure (lost-write) came back in 2 of 2 runs.")

	editPlan(t, failed, "wipe", "crash")
	again, err = Replay(t.Context(), failed.Dir, ReplayOptions{Out: t.TempDir()})
	require.NoError(t, err)
	require.Equal(t, checker.Valid, again.Verdict)
	require.Contains(t, again.Notes, "The failure (lost-write) came back in 0 of 1 run.")

	again, err = Shrink(t.Context(), failed.Dir, ShrinkOptions{Out: t.TempDir()})
	require.NoError(t, err)
	require.Equal(t, checker.Valid, again.Verdict)
	require.Contains(t, again.Notes[0], "nothing to shrink")
}

func TestAReplayWhoseTriggersNeverFireIsUnknown(t *testing.T) {
	first := savedRunOf(t, passingText+`script:
  - {at: 100ms, kind: pause, for: 10ms}
  - {at: 500ms, kind: crash, for: 10ms, when: {event: log-synced}}
`)
	require.Equal(t, checker.Valid, first.Verdict)
	editPlan(t, first, "log-synced", "log-truncated")
	const count = `"triggers_fired": 1,`
	saved := fileOf(t, first, result.RunFile)
	require.Contains(t, saved, count)
	reworded, older := strings.ReplaceAll(saved, " at node", " on node"), strings.Replace(saved, count, "", 1)
	for _, text := range []string{reworded, older} {
		require.NoError(t, os.WriteFile(filepath.Join(first.Dir, result.RunFile), []byte(text), 0o644))
		again, err := Replay(t.Context(), first.Dir, ReplayOptions{Out: t.TempDir()})
		require.NoError(t, err)
		require.Equal(t, checker.Unknown, again.Verdict)
		_, reason := again.Cause()
		require.Contains(t, reason, "No trigger fired")
	}
}

func TestShrinkingGivesTheSameScenarioOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	failed := savedRunOf(t, failingText+"faults: [{kind: pause, every: 100ms, for: 10ms}]\n")
	shrunk := func(cores int) string {
		runtime.GOMAXPROCS(cores)
		small, err := Shrink(t.Context(), failed.Dir, ShrinkOptions{Out: t.TempDir()})
		require.NoError(t, err)
		require.Len(t, small.Faults, 1)
		return string(savedFile(t, small, folder.ScenarioFile))
	}
	require.Equal(t, shrunk(1), shrunk(4))
}

func TestAnotherServerMovesASimulatedRunToDocker(t *testing.T) {
	dir := savedRunOf(t, passingText).Dir
	for server, world := range map[string]string{"": Sim, trial.OwnServer: Sim, "./zabd-fixed": Docker} {
		saved, err := replay.Load(dir, trial.Options{Server: server, Out: t.TempDir()}, replay.Consent{})
		require.NoError(t, err)
		require.Equal(t, world, saved.Opts.On)
	}
}

func TestARunThatFailedInItsCommandIsNotReplayedWithoutIt(t *testing.T) {
	r := savedRunOf(t, passingText)
	r.Violations = []checker.Violation{{Rule: history.CommandFailed}}
	require.NoError(t, r.Write(r.Dir))
	_, err := Replay(t.Context(), r.Dir, ReplayOptions{Out: t.TempDir()})
	require.ErrorIs(t, err, ErrBadInput)
	require.ErrorContains(t, err, "with --exec again")
}
