package memfs

import (
	"bytes"
	"cmp"
	"os"
	"runtime"
	"slices"
)

// Spill is a temporary file for synced data, so that memory does not grow with
// a long run's logs. Where none can be written, the data just stays in memory.
type Spill struct {
	// Every is how many bytes may be written between two moves to the file.
	Every int

	file    *os.File
	size    int64
	written int
}

// extent is a part of a file that lies in a Spill.
type extent struct {
	spill          *Spill
	at             int64
	offset, length int
}

// WithSpill returns another view of the same disk, whose synced data is moved to the spill.
func (f *FS) WithSpill(s *Spill) *FS { return &FS{root: f.root, hooks: f.hooks, spill: s} }

// synced moves each file up to its first unsynced edit, if enough has been written.
func (s *Spill) synced(root *inode) {
	if s == nil || s.written < s.Every {
		return
	}
	if s.written = 0; s.file == nil {
		file, err := os.CreateTemp("", "zabotage-disk-")
		if err != nil {
			return
		}
		// Unnamed, it cannot outlive the process. Some systems allow that only once it is closed.
		if s.file = file; os.Remove(file.Name()) != nil {
			runtime.AddCleanup(s, func(file *os.File) { _, _ = file.Close(), os.Remove(file.Name()) }, file)
		}
	}
	s.take(root)
}

func (s *Spill) take(n *inode) {
	for _, child := range n.entries {
		s.take(child)
	}
	settled := len(n.data)
	for _, e := range n.edits {
		settled = min(settled, e.offset, e.oldSize)
	}
	// A log's preallocated end is about to be written, unless nothing was since the last time.
	size := cmp.Or(len(bytes.TrimRight(n.data[:settled], "\x00")), settled)
	if size == 0 {
		return
	}
	if _, err := s.file.WriteAt(n.data[:size], s.size); err == nil {
		n.spilled = append(n.spilled, extent{s, s.size, n.base, size})
		n.rebase(n.base+size, append([]byte(nil), n.data[size:]...))
		n.edits = append([]edit(nil), n.edits...) // without its spare room, and what that points to
		s.size += int64(size)
	}
}

func (n *inode) rebase(base int, data []byte) {
	for i := range n.edits {
		n.edits[i].offset += n.base - base
		n.edits[i].oldSize += n.base - base
	}
	n.base, n.data = base, data
}

// readAt copies as much of the file as p and the file allow.
func (n *inode) readAt(p []byte, offset int) (read int, err error) {
	for _, e := range n.spilled {
		if skip := offset + read - e.offset; skip < e.length && read < len(p) {
			part := p[read:min(len(p), read+e.length-skip)]
			if _, err := e.spill.file.ReadAt(part, e.at+int64(skip)); err != nil {
				return read, err
			}
			read += len(part)
		}
	}
	if skip := offset + read - n.base; read < len(p) && skip < len(n.data) {
		read += copy(p[read:], n.data[skip:])
	}
	return read, nil
}

// from returns a copy of the file, from an offset to its end.
func (n *inode) from(offset int) ([]byte, error) {
	rest := make([]byte, n.base+len(n.data)-offset)
	_, err := n.readAt(rest, offset)
	return rest, err
}

// recall brings back into memory what a change at the offset needs.
func (n *inode) recall(offset int) error {
	if offset >= n.base {
		return nil
	}
	first := slices.IndexFunc(n.spilled, func(e extent) bool { return offset < e.offset+e.length })
	base := n.spilled[first].offset
	data, err := n.from(base)
	if err == nil {
		n.spilled = n.spilled[:first]
		n.rebase(base, data)
	}
	return err
}
