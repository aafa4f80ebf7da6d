package docker_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/zk"
)

func requireOutsideClock(t *testing.T) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("clocks are skewed from outside only on x86-64")
	}
}

func TestABinaryUnderAUsersProfile(t *testing.T) {
	t.Parallel()
	requireOutsideClock(t)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(program(t, "cmd/zabd"), filepath.Join(dir, "fork")))
	profile := writeFile(t, filepath.Join(dir, "fork.yaml"), `
name: fork
extends: zabd
server: ./fork
dataDir: /var/fork
dataLogDir: ""
config: {snapCount: 10}
claims: [strict-sync]
lacks: [multiRead]
`)
	r := startRig(t, profile, cluster.Spec{Nodes: 2, Observers: 1, Needs: []cluster.Mechanism{cluster.ClockControl, cluster.Triggers}})
	server := r.Server()
	assert.Equal(t, cluster.Server{Name: "fork", Version: server.Version, Claims: []string{"strict-sync"}, Lacks: []zk.Op{zk.OpMultiRead}}, server)
	assert.Equal(t, cluster.Observer, r.Status(t.Context(), 2).Role)
	r.probe(t, probe{"clock", probeClock}, probe{"monotonic clock", probeMonotonicClock}, probe{"snapshots", probeSnapshotEvents})
}

func TestAServerWithItsOwnConfigurationPortAndStatus(t *testing.T) {
	t.Parallel()
	profile := writeFile(t, filepath.Join(t.TempDir(), "shaped.yaml"), `
name: shaped
extends: zabd
server: `+program(t, "cmd/zabd")+`
clientPort: 9181
status: {port: 9181, word: mntr, leader: zk_server_state.leader, follower: zk_server_state.follower}
configTemplate: |
  dataDir=/data
  clientPort=9181
  tickTime={{or .Settings.tickTime 200}}
  initLimit=10
  syncLimit=5
  4lw.commands.whitelist=mntr
  {{range .Nodes}}server.{{.ID}}={{.Address}}:2888:3888
  {{end}}
`)
	r := startRig(t, profile, cluster.Spec{Nodes: 2})
	leader, others := r.settle(t)
	assert.Equal(t, cluster.Follower, r.Status(t.Context(), others[0]).Role)
	assert.True(t, exists(t, r.connect(t, others[0]), create(t, r.connect(t, leader))))
}

func probeSnapshotEvents(t *testing.T, r rig) {
	started := r.arm(t, cluster.Trigger{Nodes: []int{1}, Event: cluster.SnapshotStarted})
	stored := r.arm(t, cluster.Trigger{Nodes: []int{1}, Event: cluster.SnapshotStored})
	conn := r.connect(t, 1)
	for range 30 {
		create(t, conn)
	}
	started()
	stored()
	did(t, r.Kill, 1)
	assert.Contains(t, must(r.Corrupt(t.Context(), 1, cluster.Corruption{Snapshot: true}))(t), " in snapshot.")
}

func TestABadServerIsRefusedWithoutAnEngine(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(dir, "none.sock"))
	for server, complaint := range map[string]string{
		"apach":         "a server is zabd, the path of",
		"apache:":       "a server is zabd, the path of",
		dir:             "there is no such file",
		"apache:" + dir: "has no lib/zookeeper*.jar",
		"image:":        "invalid reference",
		"image:Upper":   "must be lowercase",
		"none.yaml":     "no such file",
		writeFile(t, filepath.Join(dir, "script"), "#!/bin/sh\n# some text\n"):    "not a Linux executable",
		writeFile(t, filepath.Join(dir, "typo.yaml"), "extends: zabd\nclams: []"): "line 2: field clams",
	} {
		_, err := docker.Start(t.Context(), cluster.Spec{Nodes: 1}, docker.Options{Server: server})
		assert.ErrorIs(t, err, docker.ErrBadServer, server)
		assert.ErrorContains(t, err, complaint, server)
	}

	bare := writeFile(t, filepath.Join(dir, "bare.yaml"), "{name: bare, server: zabd, dataDir: /d, configFile: /c, logs: l, snapshots: s}")
	_, err := docker.Start(t.Context(), cluster.Spec{Nodes: 1, Events: []cluster.Event{cluster.Serving}}, docker.Options{Server: bare})
	assert.ErrorIs(t, err, cluster.ErrUnsupported)
	assert.ErrorContains(t, err, "does not map that event")

	lacking := writeFile(t, filepath.Join(dir, "lacking.yaml"), "{name: thin, extends: zabd, server: zabd, lacks: [multi]}")
	_, err = docker.Start(t.Context(), cluster.Spec{Nodes: 1, Ops: map[zk.Op]string{zk.OpMulti: "the workload bank"}}, docker.Options{Server: lacking})
	assert.ErrorContains(t, err, "the workload bank needs multi, which thin lacks")

	_, err = docker.Start(t.Context(), cluster.Spec{Nodes: 1}, docker.Options{})
	assert.ErrorContains(t, err, "no Docker engine answers")
	assert.NotErrorIs(t, err, docker.ErrBadServer)
}
