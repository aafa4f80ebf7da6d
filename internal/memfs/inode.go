package memfs

import (
	"bytes"
	"slices"
)

// inode is a file or a directory, as a process sees it, with what has changed since its last sync.
type inode struct {
	// Power is lost far less often than files are written, so the durable
	// data is not kept: it is what remains when the edits are undone.
	data  []byte
	edits []edit
	// The first base bytes of the file are spilled. Data and the offsets of edits start after them.
	spilled []extent
	base    int

	// The entries are nil for a file.
	entries, durableEntries map[string]*inode
	relinks                 []relink
}

// edit is a write of length bytes at offset or, if length is zero, a resize to offset.
type edit struct {
	offset, length int
	// oldSize and oldBytes, which were at offset, undo it.
	oldSize  int
	oldBytes []byte
}

// relink takes one name from target and gives it another, in one step. Either may be empty.
type relink struct {
	from, to string
	target   *inode
}

func newDirectory() *inode {
	return &inode{entries: map[string]*inode{}, durableEntries: map[string]*inode{}}
}

func (n *inode) isDirectory() bool { return n.entries != nil }

func (n *inode) write(offset int, p []byte) error {
	if err := n.recall(offset); err != nil || len(p) == 0 {
		return err
	}
	offset -= n.base
	n.edits = append(n.edits, edit{offset, len(p), len(n.data), n.copyOf(offset, offset+len(p))})
	n.data = overwritten(n.data, offset, p)
	return nil
}

func (n *inode) resize(size int) error {
	if err := n.recall(size); err != nil {
		return err
	}
	size -= n.base
	// Undoing it fills with zeros anyway, so a preallocated end is not kept.
	lost := bytes.TrimRight(n.data[min(size, len(n.data)):], "\x00")
	n.edits = append(n.edits, edit{size, 0, len(n.data), n.copyOf(size, size+len(lost))})
	n.data = resized(n.data, size)
	return nil
}

func (n *inode) copyOf(from, to int) []byte {
	if from >= len(n.data) {
		return nil
	}
	return bytes.Clone(n.data[from:min(to, len(n.data))])
}

// undoEdits leaves the durable data, and returns what each edit wrote.
func (n *inode) undoEdits() [][]byte {
	written := make([][]byte, len(n.edits))
	for i, e := range slices.Backward(n.edits) {
		written[i] = n.copyOf(e.offset, e.offset+e.length)
		n.data = resized(n.data, e.oldSize)
		if e.oldBytes != nil {
			copy(n.data[e.offset:], e.oldBytes)
		}
	}
	return written
}

func (n *inode) relink(change relink) {
	change.apply(n.entries)
	n.relinks = append(n.relinks, change)
}

func (n *inode) sync() {
	for _, change := range n.relinks {
		change.apply(n.durableEntries)
	}
	n.forgetUnsynced()
}

func (n *inode) forgetUnsynced() { n.edits, n.relinks = n.edits[:0], nil }

func (r relink) apply(entries map[string]*inode) {
	if entries[r.from] == r.target {
		delete(entries, r.from)
	}
	if r.to != "" {
		entries[r.to] = r.target
	}
}

func resized(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}

func overwritten(data []byte, offset int, p []byte) []byte {
	if end := offset + len(p); end > cap(data) {
		// Append grows a large slice by a quarter only, which copies a log many times over.
		data = append(make([]byte, 0, max(end, 2*cap(data))), data...)
	}
	if offset > len(data) {
		data = resized(data, offset)
	}
	return append(data, p[copy(data[offset:], p):]...)
}
