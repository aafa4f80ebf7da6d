package disk_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

func TestLargeDataOnTheRealFileSystem(t *testing.T) {
	o := disk.Options{FS: disk.OS(), DataDir: filepath.Join(t.TempDir(), "new", "data")}
	d, _, _ := open(t, o)
	big := strings.Repeat("0123456789", 500_000)
	require.NoError(t, d.SetAcceptedEpoch(3))
	require.NoError(t, d.SetCurrentEpoch(2))
	require.NoError(t, d.Install(5, iotest.HalfReader(strings.NewReader(big))))
	require.NoError(t, d.Append([]zk.Proposal{{Zxid: 6, Payload: []byte(big)}, {Zxid: 7}, {Zxid: 8, Payload: []byte("end")}}, 7))
	require.NoError(t, d.Close())
	assert.Error(t, d.Sync())

	d, state, h := open(t, o)
	assert.Equal(t, disk.State{AcceptedEpoch: 3, CurrentEpoch: 2, Last: 8}, state)
	assert.True(t, h.text == big+big+"end")
	assert.EqualValues(t, 7, h.committed)
	require.NoError(t, d.Close())
}

func TestABatchCostsOneWriteAndOneSync(t *testing.T) {
	for noSync, want := range map[bool][]memfs.Op{false: {memfs.Write, memfs.Sync}, true: {memfs.Write}} {
		var calls []memfs.Op
		o := options(memfs.New().WithHooks(memfs.Hooks{After: func(call memfs.Call) { calls = append(calls, call.Op) }}))
		o.NoSync = noSync
		d, _, _ := open(t, o)
		write(t, d, 1, 1)
		calls = nil
		require.NoError(t, d.Append(entries(2, 50), 1))
		write(t, d, 51, 100)
		require.NoError(t, d.Sync())
		assert.Equal(t, want, calls)
	}
}

func TestWithoutSyncAPowerLossLeavesAPrefix(t *testing.T) {
	lost := false
	for seed := range uint64(100) {
		files := memfs.New()
		o := options(files)
		o.NoSync, o.SegmentBytes = true, 400
		d, _, _ := open(t, o)
		for zxid := zk.Zxid(1); zxid <= 20; zxid++ {
			write(t, d, zxid, zxid)
		}
		files.LosePower(memfs.Tear, seed)
		_, state, h := open(t, o)
		require.Equal(t, text(1, state.Last), h.text)
		lost = lost || state.Last < 20
	}
	assert.True(t, lost)
}

func TestCallsThatWouldBreakTheLog(t *testing.T) {
	for want, call := range map[string]func(*disk.Disk) error{
		"appending 0x7 after 0x5":    func(d *disk.Disk) error { return d.Append(entries(7, 7), 0) },
		"appending 0x5 after 0x5":    func(d *disk.Disk) error { return d.Append(entries(5, 5), 0) },
		"there is a snapshot of 0x3": func(d *disk.Disk) error { return d.Truncate(2) },
		"cannot snapshot 0x6":        func(d *disk.Disk) error { _, err := d.BeginSnapshot(6); return err },
		"unexpected EOF":             func(d *disk.Disk) error { return d.Install(9, iotest.ErrReader(io.ErrUnexpectedEOF)) },
	} {
		o := options(memfs.New())
		d, _, _ := open(t, o)
		write(t, d, 1, 5)
		snapshot(t, d, 3)
		assert.ErrorContains(t, call(d), want)
		_, _, h := open(t, o)
		assert.Equal(t, text(1, 5), h.text, want)
	}
}

func TestTruncateToAZxidThatTheLogLacks(t *testing.T) {
	o := options(memfs.New())
	d, _, _ := open(t, o)
	write(t, d, 1, 3)
	write(t, d, zk.MakeZxid(2, 1), zk.MakeZxid(2, 5))
	require.NoError(t, d.Truncate(zk.MakeZxid(1, 9)))
	write(t, d, 4, 4)
	_, _, h := open(t, o)
	assert.Equal(t, text(1, 4), h.text)
	assert.EqualValues(t, 3, h.committed, "a hint about dropped entries does not cover their replacements")
}

func TestPurgeKeepsWhatEachRetainedSnapshotNeeds(t *testing.T) {
	for retain, want := range map[int]int{0: 6, 3: 3} {
		o := options(memfs.New())
		o.RetainSnapshots = retain
		d, _, _ := open(t, o)
		for last := zk.Zxid(10); last <= 60; last += 10 {
			write(t, d, last-9, last)
			snapshot(t, d, last-2)
		}
		snapshots := find(t, o, "snapshot.")
		require.Len(t, snapshots, want)
		require.Len(t, find(t, o, "log."), want+1)
		for i := want - 1; i >= 0; i-- {
			_, _, h := open(t, o)
			require.Equal(t, text(1, 60), h.text)
			require.NoError(t, o.FS.Remove(snapshots[i]))
		}
	}
}

func TestInstallDuringASnapshot(t *testing.T) {
	// The Install comes between each pair of the snapshot's calls in turn.
	for at, installed := 1, true; installed; at++ {
		var d *disk.Disk
		files, calls := memfs.New(), -1000
		installed = false
		o := options(files.WithHooks(memfs.Hooks{After: func(memfs.Call) {
			if calls++; calls == at {
				require.NoError(t, d.Install(2, strings.NewReader("other")))
				write(t, d, 3, 3)
				installed = true
			}
		}}))
		o.RetainSnapshots = 1
		d, _, _ = open(t, o)
		write(t, d, 1, 4)
		snapshot(t, d, 4)
		write(t, d, 5, 9)
		s, err := d.BeginSnapshot(9)
		require.NoError(t, err)
		calls = 0
		require.NoError(t, s.Write(strings.NewReader(text(1, 9))))
		if _, _, h := open(t, options(files)); installed {
			require.Equal(t, "other[3]", h.text)
			require.Len(t, find(t, options(files), ""), 2, "only the new snapshot and its log are left")
		}
	}
}

func TestApachesFilesAreRefusedUntouched(t *testing.T) {
	for _, name := range []string{"/var/data/version-2/snapshot.0", "/var/log/version-2/log.1", "/var/data/log.100000001", "/var/data/snapshot.1a.gz"} {
		files := memfs.New()
		writeFile(t, files, name, []byte("ZKLG"))
		o := options(files.WithHooks(memfs.Hooks{After: func(call memfs.Call) { assert.False(t, call.Op.Mutates(), call) }}))
		assert.ErrorContains(t, openError(o), "belongs to Apache ZooKeeper", name)
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	o := options(memfs.New())
	for _, name := range []string{"myid", "notes.tmp", "log.txt"} {
		writeFile(t, o.FS, "/var/data/"+name, []byte("mine"))
	}
	d, _, _ := open(t, o)
	require.NoError(t, d.Install(1, strings.NewReader("")))
	open(t, o)
	assert.Len(t, find(t, o, ""), 5)
}
