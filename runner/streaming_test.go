package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/runner/internal/folder"
)

func TestFailFastStopsSoonAfterTheViolationAndRepeatsSo(t *testing.T) {
	s := scenarioFrom(t, "nodes: 1\nduration: 1h\nworkloads: [{kind: set, clients: 2}]\nscript: [{at: 5s, kind: wipe, target: all, for: 10ms}, {at: 50m, kind: crash}]")
	var progress strings.Builder
	r, err := Run(t.Context(), s, Options{On: Sim, Out: t.TempDir(), Seed: new(uint64(1)), FailFast: true, Progress: &progress})
	require.NoError(t, err)
	require.Equal(t, checker.Invalid, r.Verdict)
	assert.Less(t, r.Seconds, 35.0)
	assert.Contains(t, progress.String(), "Found ")
	assert.Contains(t, fileOf(t, r, folder.HistoryFile), `"final":true`, "it read back")

	checked, err := Check(r.Dir)
	require.NoError(t, err)
	assert.Equal(t, r.Report, checked.Report)
	assert.Equal(t, r.Faults, checked.Faults)

	again, err := Replay(t.Context(), r.Dir, ReplayOptions{Out: t.TempDir()})
	require.NoError(t, err)
	assert.True(t, fileOf(t, r, folder.HistoryFile) == fileOf(t, again, folder.HistoryFile))
	small, err := Shrink(t.Context(), r.Dir, ShrinkOptions{Out: t.TempDir(), For: time.Millisecond})
	require.NoError(t, err)
	assert.Equal(t, checker.Invalid, small.Verdict)
	assert.Less(t, small.Seconds, 60.0)
}

func TestLogsThatAreSavedInPiecesAreWhole(t *testing.T) {
	s := scenarioFrom(t, "nodes: 3\nduration: 25s\nworkloads: [{kind: set, clients: 1}]\nfaults: [{kind: crash, every: 2s}]")
	live, atOnce := runInSim(t, s), simulate(t, s, 1)
	require.NoError(t, atOnce.Save(t.TempDir()))
	assert.NotEmpty(t, fileOf(t, live, "logs/node-2.log"))
	assert.Equal(t, fileOf(t, atOnce.Result, "logs/node-2.log"), fileOf(t, live, "logs/node-2.log"))
}

func TestCheckDoesNotPassAWorkloadThatItLacks(t *testing.T) {
	r := runInSim(t, scenarioFrom(t, shortRun))
	foreign := filepath.Join(t.TempDir(), folder.HistoryFile)
	text := strings.Replace(fileOf(t, r, folder.HistoryFile), `"kind":"set"`, `"kind":"counter"`, 1)
	require.NoError(t, os.WriteFile(foreign, []byte(text), 0o644))
	checked, err := Check(foreign)
	require.NoError(t, err)
	assert.Equal(t, checker.Unknown, checked.Verdict)
	_, reason := checked.Cause()
	assert.Contains(t, reason, `lacks the workload "counter"`)
}
