package disk_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/store/disk"
)

func formatOne(t *testing.T) (*memfs.FS, disk.Options) {
	files := memfs.New()
	o := disk.Options{FS: files, DataDir: "/", LogDir: "/"}
	names, err := filepath.Glob("testdata/format-1/data/*")
	require.NoError(t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		writeFile(t, files, "/"+filepath.Base(name), content)
		f, err := files.Open("/" + filepath.Base(name))
		require.NoError(t, err)
		require.NoError(t, errors.Join(f.Sync(), f.Close()))
	}
	require.NoError(t, files.SyncDir("/"))
	return files, o
}

func TestFormatOneChangesOnlyOnceItIsWritten(t *testing.T) {
	_, o := formatOne(t)
	before := find(t, o, "")
	d, state, _ := open(t, o)
	require.Equal(t, before, find(t, o, ""))

	write(t, d, state.Last+1, state.Last+2)
	require.NoError(t, d.Close())
	for name, content := range contents(t, o) {
		if strings.Contains(content, text(state.Last+1, state.Last+1)) {
			require.NotContains(t, before, name)
			require.True(t, strings.HasPrefix(content, "ZABD-LOG\x00\x00\x00\x02"))
			return
		}
	}
	t.Fatal("the entry is in no file")
}

func TestMigrationSurvivesALossOfPowerAtEveryCall(t *testing.T) {
	for calls, done := 0, false; !done; calls++ {
		for seed := range uint64(4) {
			files, o := formatOne(t)
			d, before, old := open(t, o)
			require.NoError(t, d.Close())

			left, failing := calls, o
			failing.FS = files.WithHooks(memfs.Hooks{Before: func(memfs.Call) error {
				if left--; left < 0 {
					return errors.New("no power")
				}
				return nil
			}})
			d, _, err := disk.Open(failing, &history{})
			done = err == nil && errors.Join(
				d.SetAcceptedEpoch(2), d.SetCurrentEpoch(2), d.Append(entries(before.Last+1, before.Last+1), 0), d.Sync(),
			) == nil
			files.LosePower(memfs.Tear, seed)

			_, after, found := open(t, o)
			require.GreaterOrEqual(t, after.Last, before.Last)
			require.Equal(t, old.text+text(before.Last+1, after.Last), found.text)
			require.True(t, !done || after == disk.State{AcceptedEpoch: 2, CurrentEpoch: 2, Last: before.Last + 1}, "%+v", after)
		}
	}
}
