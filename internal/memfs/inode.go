package memfs

// inode is a file or a directory. What a process sees is always what is
// durable with the unsynced changes applied in order.
type inode struct {
	data, durableData []byte
	edits             []edit
	// written holds the bytes of the edits, one after another.
	written []byte

	// The entries are nil for a file.
	entries, durableEntries map[string]*inode
	relinks                 []relink
}

// edit is a write of length bytes at offset or, if length is zero, a resize to offset.
type edit struct{ offset, length int }

// relink takes one name from target and gives it another, in one step. Either may be empty.
type relink struct {
	from, to string
	target   *inode
}

func newDirectory() *inode {
	return &inode{entries: map[string]*inode{}, durableEntries: map[string]*inode{}}
}

func (n *inode) isDirectory() bool { return n.entries != nil }

func (n *inode) write(offset int, p []byte) {
	if len(p) == 0 {
		return
	}
	n.data = overwritten(n.data, offset, p)
	n.edits = append(n.edits, edit{offset, len(p)})
	n.written = append(n.written, p...)
}

func (n *inode) resize(size int) {
	n.data = resized(n.data, size)
	n.edits = append(n.edits, edit{offset: size})
}

func (n *inode) relink(change relink) {
	change.apply(n.entries)
	n.relinks = append(n.relinks, change)
}

func (n *inode) sync() {
	written := n.written
	for _, e := range n.edits {
		n.durableData = e.applied(n.durableData, written[:e.length])
		written = written[e.length:]
	}
	for _, change := range n.relinks {
		change.apply(n.durableEntries)
	}
	n.forgetUnsynced()
}

func (n *inode) forgetUnsynced() {
	n.edits, n.written, n.relinks = n.edits[:0], n.written[:0], nil
}

func (e edit) applied(data, written []byte) []byte {
	if e.length == 0 {
		return resized(data, e.offset)
	}
	return overwritten(data, e.offset, written)
}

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
	if offset > len(data) {
		data = resized(data, offset)
	}
	return append(data, p[copy(data[offset:], p):]...)
}
