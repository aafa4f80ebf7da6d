package disk_test

import (
	"fmt"
	"io"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// history is a Recovery for a state machine whose state is the payloads so far, one after another.
type history struct {
	text            string
	snapshot        zk.Zxid
	last, committed zk.Zxid
}

func (h *history) Restore(zxid zk.Zxid, snapshot io.Reader) error {
	text, err := io.ReadAll(snapshot)
	h.text, h.snapshot, h.last = string(text), zxid, zxid
	return err
}

func (h *history) Replay(p zk.Proposal) error {
	if p.Zxid <= h.last {
		panic(fmt.Sprintf("%v is replayed after %v", p.Zxid, h.last))
	}
	h.text, h.last = h.text+string(p.Payload), p.Zxid
	return nil
}

func (h *history) Committed(zxid zk.Zxid) error {
	if zxid > h.last || zxid < h.committed {
		panic(fmt.Sprintf("hint %v follows hint %v and entry %v", zxid, h.committed, h.last))
	}
	h.committed = zxid
	return nil
}

func options(files disk.FS) disk.Options {
	return disk.Options{FS: files, DataDir: "/var/data", LogDir: "/var/log", Salt: 0x5a17}
}

func open(t testing.TB, o disk.Options) (*disk.Disk, disk.State, *history) {
	t.Helper()
	h := &history{}
	d, state, err := disk.Open(o, h)
	require.NoError(t, err)
	return d, state, h
}

func openError(o disk.Options) error {
	_, _, err := disk.Open(o, &history{})
	return err
}

// entries have their zxid in brackets as payload.
func entries(first, last zk.Zxid) (list []zk.Proposal) {
	for zxid := first; zxid <= last; zxid++ {
		list = append(list, zk.Proposal{Zxid: zxid, Payload: fmt.Appendf(nil, "[%x]", int64(zxid))})
	}
	return list
}

func text(first, last zk.Zxid) (all string) {
	for _, entry := range entries(first, last) {
		all += string(entry.Payload)
	}
	return all
}

func write(t testing.TB, d *disk.Disk, first, last zk.Zxid) {
	t.Helper()
	require.NoError(t, d.Append(entries(first, last), first-1))
	require.NoError(t, d.Sync())
}

func snapshot(t testing.TB, d *disk.Disk, zxid zk.Zxid) {
	t.Helper()
	s, err := d.BeginSnapshot(zxid)
	require.NoError(t, err)
	require.NoError(t, s.Write(strings.NewReader(text(1, zxid))))
}

// find lists the paths of the files whose names begin with prefix.
func find(t testing.TB, o disk.Options, prefix string) (paths []string) {
	for _, dir := range []string{o.DataDir, o.LogDir} {
		names, err := o.FS.ReadDir(dir)
		require.NoError(t, err)
		for _, name := range names {
			if strings.HasPrefix(name, prefix) {
				paths = append(paths, path.Join(dir, name))
			}
		}
	}
	return paths
}

func readFile(t testing.TB, files disk.FS, name string) []byte {
	f, err := files.Open(name)
	require.NoError(t, err)
	defer f.Close()
	content, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<40))
	require.NoError(t, err)
	return content
}

func writeFile(t testing.TB, files disk.FS, name string, content []byte) {
	require.NoError(t, files.MkdirAll(path.Dir(name)))
	f, err := files.Create(name)
	require.NoError(t, err)
	defer f.Close()
	_, err = f.WriteAt(content, 0)
	require.NoError(t, err)
}

func contents(t testing.TB, o disk.Options) map[string]string {
	all := map[string]string{}
	for _, name := range find(t, o, "") {
		all[name] = string(readFile(t, o.FS, name))
	}
	return all
}
