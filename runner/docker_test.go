package runner

import (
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
