package memfs_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/store/disk"
)

func create(t *testing.T, f *memfs.FS, name, text string) disk.File {
	t.Helper()
	file, err := f.Create(name)
	require.NoError(t, err)
	write(t, file, 0, text)
	return file
}

func write(t *testing.T, file disk.File, offset int64, text string) {
	t.Helper()
	_, err := file.WriteAt([]byte(text), offset)
	require.NoError(t, err)
}

// contents describes the disk as "name=data name=data".
func contents(t *testing.T, f *memfs.FS) string {
	t.Helper()
	var all []string
	for _, name := range f.Files() {
		file, err := f.Open(name)
		require.NoError(t, err)
		data, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<20))
		require.NoError(t, err)
		all = append(all, name+"="+strings.ReplaceAll(string(data), "\x00", "_"))
	}
	return strings.Join(all, " ")
}

func after(t *testing.T, f *memfs.FS, fate memfs.Fate, seed uint64) string {
	t.Helper()
	clone := f.Clone()
	clone.LosePower(fate, seed)
	return contents(t, clone)
}

func outcomes(t *testing.T, f *memfs.FS) map[string]bool {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(500) {
		outcome := after(t, f, memfs.Tear, seed)
		require.Equal(t, outcome, after(t, f, memfs.Tear, seed))
		seen[outcome] = true
	}
	return seen
}

func TestDataAndEachNameNeedTheirOwnSync(t *testing.T) {
	f := memfs.New()
	require.NoError(t, f.MkdirAll("/d"))
	file := create(t, f, "/d/a", "one")
	require.NoError(t, f.SyncDir("/d"))
	require.Empty(t, after(t, f, memfs.Drop, 0))
	require.NoError(t, f.SyncDir("/"))
	require.Equal(t, "/d/a=", after(t, f, memfs.Drop, 0))
	require.NoError(t, file.Sync())
	require.NoError(t, file.Truncate(1))
	require.NoError(t, f.Remove("/d/a"))
	require.Empty(t, after(t, f, memfs.Keep, 0))
	require.Equal(t, 2, f.LosePower(memfs.Drop, 0))
	require.Equal(t, "/d/a=one", contents(t, f))
	_, err := f.Open("/d/b")
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestTheDurableViewIsWhatALossOfPowerLeaves(t *testing.T) {
	f := memfs.New()
	file := create(t, f, "a", "ok")
	require.NoError(t, file.Sync())
	require.NoError(t, f.SyncDir("."))
	write(t, file, 1, "late")
	create(t, f, "b", "unsynced")

	view, _ := f.Durable()
	require.NoError(t, view.Remove("a"))
	require.Equal(t, "/a=ok", contents(t, view))
	require.Equal(t, "/a=olate /b=unsynced", contents(t, f))

	copied := view.Clone()
	create(t, copied, "c", "new")
	require.NoError(t, copied.SyncDir("."))
	require.Equal(t, "/a=ok /c=new", contents(t, copied), "a copy of the view is a disk like any other")
}

func TestTearingSparesSyncedDataAndReordersTheRest(t *testing.T) {
	f := memfs.New()
	file := create(t, f, "a", "ok")
	require.NoError(t, file.Sync())
	require.NoError(t, f.SyncDir("."))
	write(t, file, 2, "12")
	write(t, file, 4, "34")
	seen := outcomes(t, f)
	for outcome := range seen {
		require.True(t, strings.HasPrefix(outcome, "/a=ok"), outcome)
	}
	for _, tail := range []string{"", "1", "1_", "12", "__34", "_234", "1234"} {
		require.Contains(t, seen, "/a=ok"+tail)
	}
}

func TestRenameIsAtomicButNotDurable(t *testing.T) {
	f := memfs.New()
	require.NoError(t, create(t, f, "a", "old").Sync())
	require.NoError(t, f.SyncDir("/"))
	require.NoError(t, create(t, f, "a.tmp", "new").Sync())
	require.NoError(t, f.Rename("a.tmp", "a"))
	require.Equal(t, map[string]bool{"/a=old": true, "/a=old /a.tmp=new": true, "/a=new": true}, outcomes(t, f))
}

func TestHooksSeeAndRefuseCalls(t *testing.T) {
	refused := errors.New("refused")
	var done []memfs.Call
	f := memfs.New()
	view := f.WithHooks(memfs.Hooks{
		Before: func(call memfs.Call) error {
			if call.Op == memfs.Remove {
				return refused
			}
			return nil
		},
		After: func(call memfs.Call) { done = append(done, call) },
	})
	create(t, view, "a", "x")
	require.ErrorIs(t, view.Remove("a"), refused)
	require.Equal(t, "/a=x", contents(t, f))
	require.Equal(t, []memfs.Call{{Op: memfs.Create, Path: "a"}, {Op: memfs.Write, Path: "a"}}, done)
}

func TestAnyEditsCanBeDroppedOrKept(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	f := memfs.New()
	file := create(t, f, "a", "")
	require.NoError(t, f.SyncDir("/"))
	synced := contents(t, f)
	for range 1000 {
		switch place := random.Int64N(20); random.IntN(8) {
		case 0:
			require.NoError(t, file.Sync())
			synced = contents(t, f)
		case 1, 2:
			require.NoError(t, file.Truncate(place))
		default:
			write(t, file, place, "abcdefgh"[random.IntN(8):])
		}
		require.Equal(t, synced, after(t, f, memfs.Drop, 0))
		require.Equal(t, contents(t, f), after(t, f, memfs.Keep, 0))
	}
}

func TestSpillingChangesNothingThatCanBeSeen(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	plain, spilling := memfs.New(), memfs.New().WithSpill(&memfs.Spill{Every: 8})
	files := []disk.File{create(t, plain, "a", ""), create(t, spilling, "a", "")}
	other := create(t, spilling, "b", "")
	require.NoError(t, spilling.Remove("b"))
	require.NoError(t, errors.Join(plain.SyncDir("/"), spilling.SyncDir("/")))
	for seed := range uint64(1000) {
		size, _ := files[0].Size()
		action, place := random.IntN(12), random.Int64N(size+5)
		var parts [2]string
		for i, file := range files {
			switch {
			case action == 0:
				require.NoError(t, file.Truncate(place))
			case action == 1:
				write(t, file, place, "XYZ")
			case action < 4:
				require.NoError(t, file.Sync())
			case action < 6:
				require.NoError(t, other.Sync()) // which spills beside unsynced edits
			default:
				write(t, file, size, fmt.Sprint(seed))
			}
			part := make([]byte, 20)
			n, err := file.ReadAt(part, place)
			parts[i] = fmt.Sprintf("%x %v", part[:n], err)
		}
		require.Equal(t, parts[0], parts[1])
		require.Equal(t, contents(t, plain), contents(t, spilling))
		require.Equal(t, after(t, plain, memfs.Tear, seed), after(t, spilling, memfs.Tear, seed))
	}
}
