package docker

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/zk"
)

func TestASettingStaysTextAndCannotMoveTheHarnesssOwn(t *testing.T) {
	builtIn, err := resolveServer("")
	require.NoError(t, err)
	settings := map[string]string{"odd key=:#": "two\nserver.9=elsewhere:1:2\\ é", "tickTime": "50", "dataDir": "/elsewhere"}
	l := layout{server: builtIn, spec: cluster.Spec{Nodes: 2, Observers: 1, Config: settings}}
	keys, err := zoocfg.Parse("zoo.cfg", []byte(l.zooConfig(2, []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")})))
	require.NoError(t, err)
	assert.Subset(t, keys, map[string]string{
		"odd key=:#": settings["odd key=:#"], "tickTime": "50", "dataDir": "/data", "peerType": "observer",
		"server.1": "192.0.2.1:2888:3888", "server.2": "192.0.2.2:2888:3888:observer",
	})
	assert.NotContains(t, keys, "server.9")
	assert.Empty(t, l.capabilities())
}

func TestSettingsThatApacheReadsOnlyAsPropertiesJoinTheImagesOwn(t *testing.T) {
	foreign, err := resolveServer("image:zookeeper")
	require.NoError(t, err)
	l := layout{server: foreign, spec: cluster.Spec{Nodes: 1, Config: map[string]string{"tickTime": "50"}}}
	l.image.Env = []string{"JAVA_TOOL_OPTIONS=-Xmx1g"}
	env := func() []string {
		setup, err := l.setup(1, nil)
		require.NoError(t, err)
		return setup.Env
	}
	assert.Equal(t, []string{"ZOO_MY_ID=1"}, env())

	l.spec.Config["znode.container.checkIntervalMs"], l.spec.Config["zookeeper.odd"] = "200", "a -Xb"
	assert.Contains(t, env(), "JAVA_TOOL_OPTIONS=-Xmx1g -Dznode.container.checkIntervalMs=200 '-Dzookeeper.odd=a -Xb'")
}

func TestAMixedEnsemblePromisesWhatBothServersDo(t *testing.T) {
	next := &successor{Server: cluster.Server{Claims: []string{"both", "new"}, Lacks: []zk.Op{zk.OpAddWatch}}}
	assert.Equal(t, cluster.Server{Claims: []string{"both"}, Lacks: []zk.Op{zk.OpMultiRead, zk.OpAddWatch}},
		next.narrow(cluster.Server{Claims: []string{"old", "both"}, Lacks: []zk.Op{zk.OpMultiRead}}))
}
