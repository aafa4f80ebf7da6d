package docker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zabotage/zabotage/cluster"
)

func TestApacheEnsemble(t *testing.T) {
	t.Parallel()
	requireApache(t)
	r := startRig(t, "apache", cluster.Spec{Nodes: 3, Needs: []cluster.Mechanism{cluster.PacketFilter, cluster.ConnectionCut, cluster.Triggers}})
	assert.Equal(t, "apache", r.Server().Name)
	assert.Regexp(t, `^3\.\d+\.\d+`, r.Server().Version)
	assert.NotContains(t, r.Server().Claims, "strict-sync")
	r.probe(t, probe{"events", probeEvents}, probe{"cut", probeCut}, probe{"clients", probeClients})
}
