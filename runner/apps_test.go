package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/result"
)

// worker keeps a secret in the tree, and writes the same payload over and over. It exits with 9 when its session is lost.
const worker = `
import os, time
from kazoo.client import KazooClient
from kazoo.exceptions import KazooException, NodeExistsError
from kazoo.retry import KazooRetry
zk = KazooClient(os.environ["ZABOTAGE_CONNECT"], timeout=%d, connection_retry=KazooRetry(max_tries=-1, max_delay=0.2))
zk.add_listener(lambda state: state == "LOST" and os._exit(9))
zk.start(120)
while True:
    try:
        try:
            zk.create("/settings", os.environ["SECRET"].encode())
        except NodeExistsError:
            zk.set("/settings", os.environ["SECRET"].encode())
        print("replica", os.getenv("ZABOTAGE_REPLICA"), "worked")
    except KazooException:
        pass
    time.sleep(0.05)
`

func workerCommand(t *testing.T, timeout int) string {
	testenv.Docker(t)
	testenv.File(t, "/usr/lib/python3/dist-packages/kazoo", "python3-kazoo")
	t.Setenv("SECRET", "the password is hunter2")
	file := filepath.Join(t.TempDir(), "worker.py")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, worker, timeout), 0o644))
	return "/usr/bin/python3 " + file
}

func verdictOf(t *testing.T, r *result.Run, check string) checker.CheckResult {
	for _, c := range r.Checks {
		if c.Name == check {
			return c
		}
	}
	require.Fail(t, "there is no check "+check)
	return checker.CheckResult{}
}

func TestEachFaultBitesAReplicaWhoseDataIsNotSaved(t *testing.T) {
	s := scenarioFrom(t, fmt.Sprintf(`nodes: 1
duration: 1s
apps: [{name: shop, run: %s, replicas: 2, acts: worked}]
script:
  - {kind: lose-reply, app: shop, request: setData}
  - {until: operations, count: 10}
  - {kind: delay, app: shop, replica: all, delay: 10ms}
  - {until: operations, count: 10}
  - {kind: cut, app: shop, replica: all}
  - {kind: partition, app: shop, replica: 1}
  - {wait: 500ms}
  - {until: operations, count: 10}
  - {heal: all}
  - {kind: pause, app: shop, for: 100ms}
  - {kind: crash, app: shop, replica: 2, for: 100ms}
  - {wait: 200ms}`, workerCommand(t, 60)))
	r, err := Run(t.Context(), s, Options{Out: t.TempDir()})
	require.NoError(t, err)
	require.Equal(t, checker.Valid, r.Verdict, "%+v", r.Report)
	require.Len(t, r.Faults, 6)
	for _, fault := range r.Faults {
		assert.True(t, fault.TookEffect, "%+v", fault)
	}
	recorded := fileOf(t, r, "history.jsonl")
	assert.Contains(t, recorded, `"path":"/settings"`)
	assert.NotContains(t, recorded, "hunter2")
	assert.Contains(t, fileOf(t, r, "logs/app-shop-2.log"), "replica 2 worked")
	assert.Equal(t, r.Checks, judgedAgain(t, r).Checks)
}

func TestAReplicaThatExitsOnItsExpiryIsNamed(t *testing.T) {
	s := scenarioFrom(t, fmt.Sprintf(`nodes: 1
duration: 10m
recordData: true
apps: [{name: shop, run: %s, replicas: 1}]
script: [{kind: expire, app: shop}]`, workerCommand(t, 3)))
	r, err := Run(t.Context(), s, Options{Out: t.TempDir()})
	require.NoError(t, err)
	require.Len(t, r.Violations, 1)
	assert.Equal(t, "app-died", r.Violations[0].Rule)
	assert.Contains(t, r.Violations[0].Message, "status 9")
	assert.Contains(t, r.Violations[0].Message, "that the session had expired")
	assert.Contains(t, fileOf(t, r, "history.jsonl"), "hunter2", "as was asked for")
}

func TestACommandAloneHasALimitAndItsDataIsNotReadBack(t *testing.T) {
	s := scenarioFrom(t, "nodes: 1\nduration: 1s\nworkloads: []")
	r, err := Run(t.Context(), s, Options{Exec: workerCommand(t, 60), ExecTimeout: 8 * time.Second, Out: t.TempDir()})
	require.NoError(t, err)
	assert.Equal(t, checker.Unknown, r.Verdict)
	assert.Contains(t, verdictOf(t, r, "command").Reason, "limit of 8s")
	assert.Equal(t, checker.Valid, verdictOf(t, r, "coverage").Verdict)
	assert.NotContains(t, fileOf(t, r, "history.jsonl"), "hunter2")

	_, err = Run(t.Context(), scenarioFrom(t, "nodes: 1\nduration: 10m\nworkloads: []"), Options{Exec: "A=1 no-such-program", Out: t.TempDir()})
	assert.ErrorIs(t, err, ErrBadInput)
}
