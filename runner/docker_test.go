package runner

import (
	"archive/zip"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/testenv"
)

// A command writes with a client of its own, outlasts the scenario, and then fails.
func TestACommandRunsUnderFaultsAndItsFailureFailsTheRun(t *testing.T) {
	testenv.Docker(t)
	testenv.File(t, "/usr/lib/python3/dist-packages/kazoo", "python3-kazoo")
	const command = `/usr/bin/python3 - <<'END'
import os, sys, time
from kazoo.client import KazooClient
from kazoo.retry import KazooRetry
states = []
client = KazooClient(os.environ["ZABOTAGE_CONNECT"], connection_retry=KazooRetry(max_tries=-1, max_delay=0.2))
client.add_listener(states.append)
client.start(120)
KazooRetry(max_tries=-1, max_delay=0.2)(client.ensure_path, "/mine/deep")
while states.count("SUSPENDED") < 2:
    time.sleep(0.05)
print("lost the connection twice")
sys.exit(7)
END`
	s := scenarioFrom(t, "nodes: 1\nduration: 2s\nworkloads: [{kind: set}]\nscript: [{until: serving}, {wait: 1500ms}, {kind: crash, for: 100ms}]")
	var progress strings.Builder
	r, err := Run(t.Context(), s, Options{On: Docker, Exec: command, Out: t.TempDir(), Progress: &progress})
	require.NoError(t, err)
	require.Equal(t, checker.Invalid, r.Verdict)
	require.Len(t, r.Violations, 1, "the command's own writes are not judged")
	assert.Equal(t, history.CommandFailed, r.Violations[0].Rule)
	assert.Contains(t, r.Violations[0].Message, "exit status 7")
	assert.GreaterOrEqual(t, len(r.Faults), 2, "the faults go on as long as the command does")
	assert.Contains(t, fileOf(t, r, "logs/exec.log"), "lost the connection twice")
	assert.Contains(t, progress.String(), "lost the connection twice")
}

func TestAStepRunsItsCommandAtItsTarget(t *testing.T) {
	testenv.Docker(t)
	s := scenarioFrom(t, `
nodes: 1
duration: 1s
workloads: [{kind: set}]
script:
  - {until: operations, count: 10}
  - {run: 'test "$ZABOTAGE_TARGET" = "$ZABOTAGE_CONNECT" && echo aimed', target: leader}
  - {run: 'echo backup failed; exit 5'}
`)
	r, err := Run(t.Context(), s, Options{On: Docker, Out: t.TempDir()})
	require.NoError(t, err)
	require.Len(t, r.Violations, 1)
	assert.Equal(t, history.CommandFailed, r.Violations[0].Rule)
	assert.Contains(t, r.Violations[0].Message, "exit status 5.\nbackup failed")
	assert.Contains(t, fileOf(t, r, "logs/steps.log"), "aimed")
	assert.NoDirExists(t, filepath.Join(r.Dir, "data"), "the servers may hold the command's own data")

	_, err = Replay(t.Context(), r.Dir, ReplayOptions{Out: t.TempDir()})
	assert.ErrorContains(t, err, "echo backup failed", "a saved command is shown, and not run unasked")
}

func TestTheLeaderIsRemovedAndAddedAgainInDocker(t *testing.T) {
	testenv.Docker(t)
	s := scenarioFrom(t, `
nodes: 3
duration: 1s
workloads: [{kind: set}]
script:
  - {until: operations, count: 20}
  - {kind: reconfig, shape: remove, target: leader, name: X}
  - {until: operations, count: 50}
  - {kind: restart, target: X}
  - {heal: all}
  - {until: operations, count: 50}
`)
	r, err := Run(t.Context(), s, Options{On: Docker, Out: t.TempDir()})
	require.NoError(t, err)
	assert.Equal(t, checker.Valid, r.Verdict)
	assert.True(t, r.Faults[0].TookEffect)
	assert.Positive(t, r.Elections)
}

func TestAFailedRunKeepsEachNodesFiles(t *testing.T) {
	for _, world := range []string{Sim, Docker} {
		t.Run(world, func(t *testing.T) {
			if world == Docker {
				testenv.Docker(t)
			}
			s := scenarioFrom(t, `
nodes: 1
duration: 1s
workloads: [{kind: set}]
script: [{until: operations, count: 20}, {kind: wipe, for: 100ms}, {until: serving}]
`)
			r, err := Run(t.Context(), s, Options{On: world, Out: t.TempDir()})
			require.NoError(t, err)
			require.Equal(t, checker.Invalid, r.Verdict)
			archive, err := zip.OpenReader(filepath.Join(r.Dir, "data", "node-1.zip"))
			require.NoError(t, err)
			defer archive.Close()
			assert.True(t, slices.ContainsFunc(archive.File, func(f *zip.File) bool {
				return strings.HasPrefix(path.Base(f.Name), "log.") && f.UncompressedSize64 > 0
			}))

			r, err = Run(t.Context(), scenarioFrom(t, shortRun), Options{On: Sim, Out: r.Dir})
			require.NoError(t, err)
			assert.NoDirExists(t, filepath.Join(r.Dir, "data"))
		})
	}
}
