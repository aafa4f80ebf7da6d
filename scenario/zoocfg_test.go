package scenario

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const production = `# The payments ensemble
tickTime=2000
initLimit=10
syncLimit=2
dataDir=/var/lib/zookeeper
clientPort=2181
autopurge.purgeInterval=1
ssl.keyStore.password=hunter2
DigestAuthenticationProvider.superDigest=super:c2VjcmV0
server.1=zk1.example.com:2888:3888
server.2=zk2.example.com:2888:3888:participant;2181
server.5=zk3.example.com:2888:3888
server.9=zk4.example.com:2888:3888:observer;2181
`

func readZooCfg(t *testing.T, files ...string) (*ZooCfg, error) {
	t.Helper()
	dir := t.TempDir()
	for i, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, []string{"zoo.cfg", "zoo.cfg.dynamic"}[i]), []byte(text), 0o644))
	}
	return ReadZooCfg(filepath.Join(dir, "zoo.cfg"))
}

func TestAZooCfgKeepsItsTuningAndRolesAndNothingElse(t *testing.T) {
	for _, text := range []string{production, "\ufeff" + strings.NewReplacer("\n", " \r\n", "=", " = ").Replace(production)} {
		z, err := readZooCfg(t, text)
		require.NoError(t, err)
		assert.Equal(t, map[string]string{"tickTime": "2000", "initLimit": "10", "syncLimit": "2", "autopurge.purgeInterval": "1"}, z.Config)
		s, err := Overrides{ZooCfg: z}.Load("default")
		require.NoError(t, err)
		assert.Equal(t, []int{4, 1}, []int{s.Nodes, s.Observers})
		assert.Equal(t, 2*time.Minute, s.Duration, "lengths scale with tickTime and syncLimit")

		saved, err := s.Drawn(1).Marshal()
		require.NoError(t, err)
		changes := strings.Join(z.Changes, "\n")
		for _, key := range []string{"dataDir", "clientPort", "ssl.keyStore.password", "superDigest", "server.9"} {
			assert.Contains(t, changes, key)
		}
		for _, private := range []string{"hunter2", "c2VjcmV0", "example.com", "/var/lib"} {
			assert.NotContains(t, changes+string(saved), private)
		}
	}
}

func TestAStandaloneZooCfgRunsTheDefaultScenario(t *testing.T) {
	z, err := readZooCfg(t, "dataDir=/data\n")
	require.NoError(t, err)
	s, err := Overrides{ZooCfg: z}.Load("default")
	require.NoError(t, err)
	assert.Equal(t, 1, s.Nodes)
	assert.Equal(t, 3*time.Second, s.Tick())
}

func TestMembersComeFromADynamicFileBesideTheZooCfg(t *testing.T) {
	static := "tickTime=500\ndynamicConfigFile=/etc/elsewhere/zoo.cfg.dynamic\n"
	z, err := readZooCfg(t, static, "server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\nversion=100000000\n")
	require.NoError(t, err)
	assert.Equal(t, 3, z.Nodes)

	_, err = readZooCfg(t, static)
	assert.ErrorContains(t, err, "put a copy of it beside this file")
}

func TestAZooCfgThatCannotBeJudgedIsRefused(t *testing.T) {
	for _, setting := range []string{"readonlymode.enabled=true", "localSessionsEnabled=true", "leaderServes=no", "group.1=1:2:5", "oraclePath=/x"} {
		_, err := readZooCfg(t, production+setting)
		assert.ErrorContains(t, err, "zoo.cfg:14: the checkers cannot judge a server with "+setting)
	}
	_, err := readZooCfg(t, "nodes: 5\n")
	assert.ErrorContains(t, err, "does not look like a zoo.cfg")
}

func TestACommentAfterAValueGetsItsHint(t *testing.T) {
	for _, line := range []string{"tickTime=2000 # two seconds", "forceSync=yes\t# safe", "other=1 # any"} {
		_, err := readZooCfg(t, "dataDir=/data\n"+line)
		assert.ErrorContains(t, err, "zoo.cfg:2: ")
		assert.ErrorContains(t, err, "a comment must be on a line of its own")
	}
}
