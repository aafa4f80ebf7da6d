package profile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

func load(t *testing.T, name string) *Profile {
	p, err := BuiltIn(name)
	require.NoError(t, err)
	return p
}

func TestBuiltInProfilesMapEveryEvent(t *testing.T) {
	for _, name := range []string{Zabd, Apache} {
		p := load(t, name)
		require.NoError(t, p.validate())
		for _, event := range events {
			_, err := p.Resolve(cluster.Trigger{Event: event})
			assert.NoError(t, err)
		}
		_, err := p.Resolve(cluster.Trigger{Event: "sunrise"})
		assert.ErrorIs(t, err, cluster.ErrUnsupported)
	}
}

func TestZabdsProfileMatchesWhatItLogs(t *testing.T) {
	p := load(t, Zabd)
	for mark, event := range map[server.Mark]cluster.Event{
		server.MarkElection: cluster.ElectionStarted, server.MarkElected: cluster.BecameLeader, server.MarkFollowing: cluster.BecameFollower,
		server.MarkDiff: cluster.CatchUpStarted, server.MarkSnap: cluster.CatchUpStarted, server.MarkTrunc: cluster.CatchUpStarted,
		server.MarkServing: cluster.Serving, server.MarkSnapshotStarted: cluster.SnapshotStarted, server.MarkSnapshotStored: cluster.SnapshotStored,
	} {
		assert.Regexp(t, p.Events[event].Log, string(mark))
	}
	assert.Regexp(t, p.Events[cluster.LogTruncated].After, string(server.MarkTrunc))
}

func TestClaimsFollowTheVersion(t *testing.T) {
	p := load(t, Apache)
	assert.Equal(t, []string{"exact-zxids"}, p.Describe("3.8.3-6ad6d364").Claims)
	assert.Equal(t, []string{"exact-zxids", "exists-needs-read"}, p.Describe("3.8.4-9316c2a7").Claims)
	assert.Empty(t, p.Describe("").Claims)
	assert.ElementsMatch(t, []string{"independent-watches", "event-zxids", "exact-zxids"}, p.Describe("3.9.0-1674a5e9").Claims)
	assert.Contains(t, p.Describe("3.10.0-SNAPSHOT").Claims, "exists-needs-read")
}

const custom = `name: keeper
extends: apache
server: image:keeper
config: {forceSync: no, snapCount: 10}
lacks: [addWatch]
events:
  serving: {written: ready}
`

func TestAProfileExtendsABuiltInOne(t *testing.T) {
	for _, text := range []string{custom, "\ufeff" + strings.ReplaceAll(custom, "\n", "\r\n")} {
		p, err := parse([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, cluster.Server{Name: "keeper", Claims: []string{}, Lacks: []zk.Op{zk.OpAddWatch}}, p.Describe(""))
		assert.Subset(t, p.Config, map[string]string{"forceSync": "no", "snapCount": "10", "admin.enableServer": "false"})
		assert.Equal(t, Sign{Written: "ready"}, p.Events[cluster.Serving])
		assert.Equal(t, Sign{Renamed: "currentEpoch"}, p.Events[cluster.EpochStored])
	}
}

func TestTheExampleOfAnotherShapeLoads(t *testing.T) {
	p, err := Load("../../../examples/zetcd/zetcd.yaml")
	require.NoError(t, err)
	assert.Equal(t, "/metrics", p.Status.Path)
	assert.Contains(t, p.ConfigTemplate, "initial-cluster")
}

func TestMistakesAreNamed(t *testing.T) {
	const start = "extends: zabd\nserver: zabd\n"
	for text, complaint := range map[string]string{
		"":                                      "empty",
		"extends: zabd":                         "server is missing",
		"extends: etcd":                         `no built-in profile "etcd"`,
		"server: zabd":                          "dataDir must be an absolute path",
		start + "datadir: /x":                   "line 3: field datadir",
		start + "dataLogDir: /data/log":         "inside",
		start + "configFile: /data/zoo.cfg":     "inside",
		start + "departures: [resume]":          `no departure "resume"`,
		start + "claims: [strict]":              `no claim "strict"`,
		start + "lacks: [op12345]":              `no operation "op12345"`,
		start + "lacks: [op10]":                 `no operation "op10"`,
		start + "events: {serving: {}}":         "give one of",
		start + "events: {servng: {log: x}}":    `no event "servng"`,
		start + "events: {serving: {log: (}}":   "missing closing )",
		start + "claimsSince: {strict-sync: x}": "not a version",
		strings.Repeat("#", maxFileSize+1):      "at most 128 KiB",
	} {
		_, err := parse([]byte(text))
		assert.ErrorContains(t, err, complaint)
	}
}
