package faultfs

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zabotage/zabotage/cluster"
)

func newFile(t require.TestingT, j *journal, path string) string {
	require.NoError(t, os.WriteFile(path, nil, 0o644))
	require.NoError(t, j.created(path))
	return path
}

func content(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return "absent"
	}
	return string(text)
}

func losePower(t require.TestingT, j *journal, fate cluster.Unsynced) int {
	lost, err := j.losePower(fate)
	require.NoError(t, err)
	return lost
}

func TestALossOfPowerLeavesWhatWasLastSynced(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		j := &New(1, nil).journal
		j.now = func() time.Time { return time.Unix(0, 0) }
		path := newFile(t, j, filepath.Join(dir, "log"))
		durable, unsynced := "absent", 0
		place := rapid.Int64Range(0, 40)
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				require.NoError(t, j.write(path, place.Draw(t, "offset"), rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "data")))
				unsynced++
			},
			"truncate": func(t *rapid.T) {
				require.NoError(t, j.truncate(path, place.Draw(t, "size")))
				unsynced++
			},
			"sync": func(*rapid.T) {
				j.synced(path)
				durable, unsynced = content(path), 0
			},
		})
		assert.Equal(t, unsynced, losePower(t, j, cluster.DropUnsynced))
		assert.Equal(t, durable, content(path))
	})
}

func TestTearingKeepsDropsOrShortensEachWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	outcomes := map[string]bool{}
	for seed := range uint64(200) {
		j := &New(seed, nil).journal
		j.now = func() time.Time { return time.Unix(0, 0) }
		require.NoError(t, os.WriteFile(path, []byte("S...."), 0o644))
		require.NoError(t, j.write(path, 1, []byte("ab")))
		require.NoError(t, j.write(path, 3, []byte("cd")))
		lost := losePower(t, j, cluster.TearUnsynced)
		assert.Equal(t, content(path) == "Sabcd", lost == 0)
		outcomes[content(path)] = true
	}
	assert.ElementsMatch(t, []string{"S....", "S..c.", "S..cd", "Sa...", "Sa.c.", "Sa.cd", "Sab..", "Sabc.", "Sabcd"}, slices.Collect(maps.Keys(outcomes)))
}

func TestNamesAndAge(t *testing.T) {
	dir, now := t.TempDir(), time.Unix(0, 0)
	j := &New(1, nil).journal
	j.now = func() time.Time { return now }
	written := func(name string) string {
		path := newFile(t, j, filepath.Join(dir, name))
		require.NoError(t, j.write(path, 0, []byte("text")))
		return path
	}
	old := written("old")
	now = now.Add(writeBackAge + time.Second)
	require.NoError(t, j.write(old, 4, []byte(" and more")))
	listed := written("listed")
	j.syncedDirectory(dir)
	unlisted, temporary, renamed := written("unlisted"), written("epoch.tmp"), filepath.Join(dir, "epoch")
	require.NoError(t, os.Rename(temporary, renamed))
	j.renamed(temporary)

	assert.Equal(t, 4, losePower(t, j, cluster.DropUnsynced))
	assert.Equal(t, []string{"text", "", "absent", ""}, []string{content(old), content(listed), content(unlisted), content(renamed)})
}
