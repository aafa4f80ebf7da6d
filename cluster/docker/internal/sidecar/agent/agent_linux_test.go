package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

func TestTheSidecarRefusesToRunOutsideAContainer(t *testing.T) {
	if os.Getpid() == 1 {
		t.Skip("this test is a container's first process")
	}
	assert.ErrorContains(t, Run(), "only as a container's first process")
}

func TestParseSrvr(t *testing.T) {
	status, version := statusOf("Zookeeper version: 3.8.0-${mvngit.commit.id}, built on 2024-06-16 10:40 UTC\nZxid: 0x300000002\nMode: follower\n")
	assert.Equal(t, cluster.Status{Role: cluster.Follower, Epoch: 3, Zxid: 0x300000002}, status)
	assert.Equal(t, "3.8.0", version)
	for answer, role := range map[string]cluster.Role{
		"":                   cluster.Unreachable,
		"Mode: standalone\n": cluster.Leader,
		"Mode: read-only\n":  cluster.Looking,
		"This ZooKeeper instance is not currently serving requests\n": cluster.Looking,
	} {
		status, _ := statusOf(answer)
		assert.Equal(t, role, status.Role, answer)
	}
}

func TestCorruptionHitsTheDataOfTheNewestFile(t *testing.T) {
	dir := t.TempDir()
	padded := "data" + strings.Repeat("\x00", 1000)
	for seed := range uint64(20) {
		for name, text := range map[string]string{"log.f": padded, "log.10": padded, "log.11": "\x00", "log.12.tmp": padded, "myid": "1"} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		}
		description, err := corrupt(sidecar.Setup{Dirs: []sidecar.Dir{{Volume: dir}}, LogGlob: "log.*"}, cluster.Corruption{Seed: seed})
		require.NoError(t, err)
		assert.Regexp(t, `byte [0-3] in log\.10$`, description)
		damaged, _ := os.ReadFile(filepath.Join(dir, "log.10"))
		assert.NotEqual(t, padded, string(damaged))
	}
	files, err := wipe([]sidecar.Dir{{Volume: dir}})
	require.NoError(t, err)
	assert.Equal(t, 4, files)
	assert.FileExists(t, filepath.Join(dir, "myid"))
}
