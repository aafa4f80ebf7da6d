package docker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/internal/rawclient"
)

func TestANodeMovesToAnotherServerAndBackOnItsData(t *testing.T) {
	t.Parallel()
	e := connectEngine(t)
	r := startRig(t, "", cluster.Spec{Nodes: 1, Upgrade: cluster.Upgrade{Server: program(t, "cmd/zabd"), Config: map[string]string{"tickTime": "300"}}})
	path := create(t, r.connect(t, 1))
	upgrader := r.Cluster.(cluster.Upgrader)
	require.ErrorContains(t, upgrader.Upgrade(t.Context(), 1, true), "must be down")
	for _, forward := range []bool{true, false} {
		did(t, r.Stop, 1)
		require.NoError(t, upgrader.Upgrade(t.Context(), 1, forward))
		did(t, r.Start, 1)
		assert.True(t, exists(t, r.connect(t, 1), path))
		processes := must(e.ContainerTop(t.Context(), docker.ContainerOf(r.Cluster, 1), nil))(t).Processes
		assert.Equal(t, forward, strings.Contains(fmt.Sprint(processes), "upgrade/zabd"))
		assert.Equal(t, forward, strings.Contains(must(rawclient.Word(t.Context(), r.Addresses()[0], "conf"))(t), "tickTime=300"))
	}
}

func TestAnUpgradeThatCannotWorkIsRefused(t *testing.T) {
	requireApache(t)
	for to, complaint := range map[string]string{"apache": "cannot be in one ensemble", "image:zookeeper": "both servers in one container"} {
		_, err := docker.Start(t.Context(), cluster.Spec{Nodes: 1, Upgrade: cluster.Upgrade{Server: to}}, docker.Options{})
		assert.ErrorIs(t, err, docker.ErrBadServer)
		assert.ErrorContains(t, err, complaint)
	}
}
