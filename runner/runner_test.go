package runner

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/scenario"
)

func scenarioFrom(t *testing.T, text string) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("test.yaml", []byte(text))
	require.NoError(t, err)
	return s
}

func builtin(t *testing.T, name string, atMost time.Duration) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Load(name)
	require.NoError(t, err)
	s.Duration = min(s.Duration, atMost)
	return s
}

func runInSim(t *testing.T, s *scenario.Scenario) *result.Run {
	t.Helper()
	r, err := Run(t.Context(), s, Options{On: Sim, Seed: new(uint64(1)), Out: t.TempDir()})
	require.NoError(t, err)
	return r
}

func fileOf(t *testing.T, r *result.Run, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(r.Dir, name))
	require.NoError(t, err)
	return string(text)
}

func judgedAgain(t *testing.T, r *result.Run) checker.Report {
	t.Helper()
	h, err := history.ReadFile(filepath.Join(r.Dir, folder.HistoryFile))
	require.NoError(t, err)
	return Judge(h)
}

const shortRun = "nodes: 3\nduration: 3s\nworkloads: [{kind: set}]\n"

func TestZabdPassesTheBuiltinScenarios(t *testing.T) {
	for _, name := range scenario.Builtins() {
		if strings.HasPrefix(name, "demo-") || name == "app" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			r := runInSim(t, builtin(t, name, time.Minute))
			assert.Equal(t, checker.Valid, r.Verdict, "%+v", r.Report)
			if strings.HasPrefix(name, "apache-") {
				for _, fault := range r.Faults {
					assert.True(t, fault.TookEffect, "%+v", fault)
				}
			}
		})
	}
}

func TestWipingEveryNodeIsFoundAsLostWrites(t *testing.T) {
	r := runInSim(t, builtin(t, "demo-lost-writes", time.Hour))
	require.Equal(t, checker.Invalid, r.Verdict)
	assert.Equal(t, "lost-write", r.Violations[0].Rule)
	assert.Positive(t, r.Writes.Lost)
	assert.Equal(t, r.Writes, judgedAgain(t, r).Writes)
}

func TestASavedScenarioRepeatsItsHistoryByteForByte(t *testing.T) {
	first := runInSim(t, builtin(t, "everything", 10*time.Second))
	saved, err := scenario.Load(filepath.Join(first.Dir, folder.ScenarioFile))
	require.NoError(t, err)
	// Showing progress adds a task, which must not disturb the others.
	second, err := Run(t.Context(), saved, Options{On: Sim, Out: t.TempDir(), Progress: io.Discard})
	require.NoError(t, err)
	assert.True(t, fileOf(t, first, folder.HistoryFile) == fileOf(t, second, folder.HistoryFile))
	assert.Equal(t, fileOf(t, first, folder.ScenarioFile), fileOf(t, second, folder.ScenarioFile))
}

func TestAScriptThatCannotFinishIsUnknownAndStaysSo(t *testing.T) {
	r := runInSim(t, scenarioFrom(t, shortRun+`script:
  - {kind: crash, target: leader, for: 1s}
  - {kind: crash, when: {log: no server says this}, within: 1s}`))
	assert.Equal(t, checker.Unknown, r.Verdict)
	assert.Contains(t, fileOf(t, r, result.RunFile), "never fired")
	assert.Equal(t, checker.Unknown, judgedAgain(t, r).Verdict)
}

func TestARunWhoseFaultsAllMissIsUnknown(t *testing.T) {
	r := runInSim(t, scenarioFrom(t, shortRun+"faults: [{kind: crash, when: log-truncated}]"))
	assert.Equal(t, checker.Unknown, r.Verdict)
}

func TestAServerThatStopsOnADiskFaultIsNoViolation(t *testing.T) {
	r := runInSim(t, scenarioFrom(t, shortRun+"script: [{at: 1s, kind: disk-error, target: all, for: 1s}]"))
	assert.Equal(t, checker.Valid, r.Verdict, "%+v", r.Report)
	assert.Contains(t, fileOf(t, r, folder.HistoryFile), `"role":"down"`)
}

func TestAnInterruptedRunIsSavedAndNotValid(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out := t.TempDir()
	go func() {
		defer interrupt()
		assert.Eventually(t, func() bool {
			_, err := os.Stat(filepath.Join(out, folder.ScenarioFile))
			return err == nil
		}, time.Minute, time.Millisecond)
	}()
	r, err := Run(ctx, scenarioFrom(t, "duration: 24h\nfaults: [{kind: crash}]"), Options{On: Sim, Out: out})
	require.ErrorIs(t, err, context.Canceled)
	require.NotNil(t, r)
	assert.True(t, r.Interrupted)
	assert.Equal(t, checker.Unknown, r.Verdict)
	assert.Equal(t, checker.Unknown, judgedAgain(t, r).Verdict)
}

func TestOutReplacesOnlyAnEarlierRun(t *testing.T) {
	s := scenarioFrom(t, shortRun)
	run := func(out string) error {
		_, err := Run(t.Context(), s, Options{On: Sim, Out: out})
		return err
	}
	for _, foreign := range []string{"notes.txt", "logs/mine.log"} {
		out := t.TempDir()
		require.NoError(t, run(out))
		require.NoError(t, run(out))
		require.NoError(t, os.WriteFile(filepath.Join(out, foreign), nil, 0o644))
		assert.ErrorIs(t, run(out), ErrBadInput)
		assert.FileExists(t, filepath.Join(out, foreign))
		assert.FileExists(t, filepath.Join(out, result.RunFile))
	}
	own := filepath.Join(t.TempDir(), folder.ScenarioFile)
	require.NoError(t, os.WriteFile(own, []byte(shortRun), 0o644))
	assert.ErrorContains(t, run(filepath.Dir(own)), "holds scenario.yaml, which is not part of an earlier run")
	assert.ErrorContains(t, run(own), "must be a folder")
}
