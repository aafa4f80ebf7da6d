package disk_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

const frameHeaderSize = 56

// populated has epochs, a snapshot of 2, and entries up to 10 in three log files. Its process was killed when idle.
func populated(t testing.TB) *memfs.FS {
	files := memfs.New()
	d, _, _ := open(t, options(files))
	require.NoError(t, d.SetAcceptedEpoch(12))
	require.NoError(t, d.SetCurrentEpoch(11))
	write(t, d, 1, 2)
	write(t, d, 3, 4)
	snapshot(t, d, 2)
	write(t, d, 5, 7)
	require.NoError(t, d.Truncate(6))
	write(t, d, 7, 8)
	write(t, d, 9, 10)
	require.NoError(t, d.Append(nil, 10))
	return files
}

func TestEveryDamagedByteIsNamed(t *testing.T) {
	original := populated(t)
	for name, content := range contents(t, options(original)) {
		for i := range len(content) {
			o, damaged := options(original.Clone()), []byte(content)
			damaged[i] ^= 1 << (i % 8)
			writeFile(t, o.FS, name, damaged)
			if strings.Contains(name, "/log.") && i >= len(content)-frameHeaderSize {
				_, _, h := open(t, o)
				require.Equal(t, text(1, 10), h.text, "each log file ends in a frame without entries")
				continue
			}
			before := contents(t, o)
			var corruption *disk.CorruptionError
			require.ErrorAs(t, openError(o), &corruption, "byte %d of %s", i, name)
			require.Equal(t, name, corruption.Path)
			require.InDelta(t, corruption.Offset+40, i, 40, "%v does not lead to byte %d", corruption, i)
			require.Equal(t, before, contents(t, o), "the evidence is left as it was")
		}
	}
}

func TestShortenedFiles(t *testing.T) {
	original := populated(t)
	for _, name := range []string{find(t, options(original), "snapshot.")[0], find(t, options(original), "log.")[1]} {
		content := readFile(t, original, name)
		if strings.Contains(name, "/log.") {
			content = content[:len(content)-frameHeaderSize]
		}
		for length := range content {
			o := options(original.Clone())
			writeFile(t, o.FS, name, content[:length])
			var corruption *disk.CorruptionError
			require.ErrorAs(t, openError(o), &corruption, "%s cut to %d bytes", name, length)
		}
	}
}

func TestMissingFiles(t *testing.T) {
	original := populated(t)
	logs := find(t, options(original), "log.")
	for _, c := range []struct {
		missing []string
		want    string
	}{
		{logs[:1], "lacks the log file that continues from 0x2"},
		{logs[1:2], "the log has a hole"},
		{logs[2:], "the log file that follows " + logs[1] + " is missing"},
		{logs, "lacks the log file"},
		{append(find(t, options(original), "snapshot."), logs...), "lacks the log file"},
	} {
		o := options(original.Clone())
		for _, name := range c.missing {
			require.NoError(t, o.FS.Remove(name))
		}
		assert.ErrorContains(t, openError(o), c.want)
	}
}

func TestAnInstalledSnapshotIsMissing(t *testing.T) {
	o := options(memfs.New())
	d, _, _ := open(t, o)
	require.NoError(t, d.Install(5, strings.NewReader("state")))
	require.NoError(t, o.FS.Remove(find(t, o, "snapshot.")[0]))
	assert.ErrorContains(t, openError(o), "lacks the snapshot")
}

func TestAKeptGenerationDoesNotStandInForAMissingSnapshot(t *testing.T) {
	o := options(memfs.New())
	d, _, _ := open(t, o)
	require.NoError(t, d.Keep())
	require.NoError(t, d.Install(5, strings.NewReader("state")))
	require.NoError(t, o.FS.Remove(find(t, o, "snapshot.")[0]))
	assert.ErrorContains(t, openError(o), "lacks the snapshot")
}

func TestAMissingTruncationIsNoticedAfterALossOfPower(t *testing.T) {
	files := memfs.New()
	o := options(files)
	d, _, _ := open(t, o)
	require.NoError(t, d.Append([]zk.Proposal{{Zxid: 1}, {Zxid: 2}}, 0))
	require.NoError(t, d.Truncate(1))
	files.LosePower(memfs.Drop, 0)
	require.NoError(t, o.FS.Remove(find(t, o, "log.")[1]))
	assert.ErrorContains(t, openError(o), "is missing")
}

func TestALogFileFromAnotherHistory(t *testing.T) {
	o, other := options(populated(t)), options(memfs.New())
	d, _, _ := open(t, other)
	write(t, d, 1, 2)
	write(t, d, zk.MakeZxid(1, 1), zk.MakeZxid(1, 1))
	snapshot(t, d, 2)
	first := find(t, o, "log.")[0]
	writeFile(t, o.FS, first, readFile(t, other.FS, first))
	var corruption *disk.CorruptionError
	assert.ErrorAs(t, openError(o), &corruption)
}

// Three frames are written after the last sync, and each set of them is lost in turn.
func TestUnsyncedWritesSurviveInAnyOrder(t *testing.T) {
	for lost := 1; lost < 8; lost++ {
		o := options(memfs.New())
		d, _, _ := open(t, o)
		write(t, d, 1, 1)
		name := find(t, o, "log.")[0]
		ends := []int{len(readFile(t, o.FS, name))}
		for zxid := zk.Zxid(2); zxid <= 4; zxid++ {
			require.NoError(t, d.Append(entries(zxid, zxid), 1))
			require.NoError(t, d.Append(nil, 1))
			ends = append(ends, len(readFile(t, o.FS, name)))
		}
		content, want := readFile(t, o.FS, name), zk.Zxid(4)
		for i := 2; i >= 0; i-- {
			if lost>>i&1 == 1 {
				clear(content[ends[i]+10 : ends[i+1]])
				want = zk.Zxid(1 + i)
			}
		}
		writeFile(t, o.FS, name, content)
		d, state, _ := open(t, o)
		assert.Equal(t, disk.State{Last: want, TornTail: true}, state)

		write(t, d, want+1, want+1)
		_, state, _ = open(t, o)
		assert.Equal(t, disk.State{Last: want + 1}, state, "the frames beyond the tear do not come back")
	}
}

// A client can store a copy of another log, whose frames lie at the very offsets that they name.
func TestAPayloadCannotPassForAFrame(t *testing.T) {
	forged := options(memfs.New())
	forged.Salt++
	d, _, _ := open(t, forged)
	for zxid := zk.Zxid(1); zxid <= 5; zxid++ {
		write(t, d, zxid, zxid)
	}
	name := find(t, forged, "log.")[0]
	const payloadOffset = 56 + frameHeaderSize + 3
	payload := readFile(t, forged.FS, name)[payloadOffset:]

	o := options(memfs.New())
	d, _, _ = open(t, o)
	require.NoError(t, d.Append([]zk.Proposal{{Zxid: 1, Payload: payload}}, 0))
	require.NoError(t, d.Append(nil, 0))
	content := readFile(t, o.FS, name)
	require.Equal(t, payloadOffset, bytes.Index(content, payload))
	writeFile(t, o.FS, name, content[:len(content)-1])
	_, state, _ := open(t, o)
	assert.Equal(t, disk.State{TornTail: true}, state)
}
