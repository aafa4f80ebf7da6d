package faultfs

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/zabotage/zabotage/cluster"
)

// writeBackAge is when a change becomes durable without a sync, as an operating system would see to.
const writeBackAge = 5 * time.Second

// journal knows how to undo each change that is not yet durable.
//
// Renames and removals are durable at once. A new file's name becomes durable
// with the file's first sync or rename, or its directory's sync, as on ext4.
type journal struct {
	files  map[uint64]*dirtyFile // by inode, which an open file keeps from being reused
	opened int
	random *rand.Rand
	now    func() time.Time
}

type dirtyFile struct {
	file  *os.File
	order int
	// newName is the file's path for as long as that is not durable.
	newName string
	born    time.Time
	changes []change
}

// change is a write of data at offset or, without data, a truncation to offset.
type change struct {
	at     time.Time
	offset int64
	data   []byte
	// replaced was at offset before, in a file of oldSize.
	replaced []byte
	oldSize  int64
}

func identify(path string) (inode uint64, size int64, err error) {
	var stat syscall.Stat_t
	err = syscall.Stat(path, &stat)
	return stat.Ino, stat.Size, err
}

func (j *journal) open(path string) (dirty *dirtyFile, size int64, err error) {
	j.age()
	inode, size, err := identify(path)
	if err != nil {
		return nil, 0, err
	}
	if j.files[inode] == nil {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return nil, 0, err
		}
		j.opened++
		j.files[inode] = &dirtyFile{file: file, order: j.opened}
	}
	return j.files[inode], size, nil
}

func (j *journal) created(path string) error {
	dirty, _, err := j.open(path)
	if err == nil {
		dirty.newName, dirty.born = path, j.now()
	}
	return err
}

func (j *journal) write(path string, offset int64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	return j.apply(path, change{offset: offset, data: bytes.Clone(data)})
}

func (j *journal) truncate(path string, size int64) error { return j.apply(path, change{offset: size}) }

func (j *journal) apply(path string, c change) error {
	dirty, size, err := j.open(path)
	if err != nil {
		return err
	}
	end := size
	if c.data != nil {
		end = min(size, c.offset+int64(len(c.data)))
	}
	c.at, c.oldSize, c.replaced = j.now(), size, make([]byte, max(end-c.offset, 0))
	if _, err := dirty.file.ReadAt(c.replaced, c.offset); err != nil {
		return err
	}
	dirty.changes = append(dirty.changes, c)
	return c.redo(dirty.file)
}

func (c change) redo(file *os.File) error {
	if c.data == nil {
		return file.Truncate(c.offset)
	}
	_, err := file.WriteAt(c.data, c.offset)
	return err
}

func (c change) undo(file *os.File) error {
	_, err := file.WriteAt(c.replaced, c.offset)
	return errors.Join(err, file.Truncate(c.oldSize))
}

func (j *journal) synced(path string) {
	if inode, _, err := identify(path); err == nil {
		j.forget(inode)
	}
}

func (j *journal) syncedDirectory(dir string) {
	j.keepNames(func(path string) bool { return filepath.Dir(path) == dir })
}

func (j *journal) renamed(oldPath string) {
	j.keepNames(func(path string) bool { return path == oldPath })
}

func (j *journal) keepNames(matches func(path string) bool) {
	for _, dirty := range j.files {
		if dirty.newName != "" && matches(dirty.newName) {
			dirty.newName = ""
		}
	}
}

func (j *journal) forget(inode uint64) {
	if dirty := j.files[inode]; dirty != nil {
		dirty.file.Close()
		delete(j.files, inode)
	}
}

func (j *journal) writeBack() {
	for inode := range j.files {
		j.forget(inode)
	}
}

// age forgets what the operating system would have written back by now.
func (j *journal) age() {
	limit := j.now().Add(-writeBackAge)
	for inode, dirty := range j.files {
		if dirty.born.Before(limit) {
			dirty.newName = ""
		}
		for len(dirty.changes) > 0 && dirty.changes[0].at.Before(limit) {
			dirty.changes[0] = change{}
			dirty.changes = dirty.changes[1:]
		}
		if dirty.newName == "" && len(dirty.changes) == 0 {
			j.forget(inode)
		}
	}
}

func (j *journal) losePower(fate cluster.Unsynced) (lost int, err error) {
	j.age()
	defer j.writeBack()
	inOrder := func(a, b uint64) int { return cmp.Compare(j.files[a].order, j.files[b].order) }
	for _, inode := range slices.SortedFunc(maps.Keys(j.files), inOrder) {
		dirty := j.files[inode]
		for _, c := range slices.Backward(dirty.changes) {
			err = errors.Join(err, c.undo(dirty.file))
		}
		survived := false
		for _, c := range dirty.changes {
			left, kept := j.remains(c, fate)
			if !kept || len(left.data) < len(c.data) {
				lost++
			}
			if kept {
				survived = true
				err = errors.Join(err, left.redo(dirty.file))
			}
		}
		// The name may have been removed since, and given to another file.
		if holder, _, missing := identify(dirty.newName); missing == nil && holder == inode && !survived {
			err = errors.Join(err, os.Remove(dirty.newName))
		}
	}
	return lost, err
}

// remains is what a loss of power leaves of a change, if anything.
func (j *journal) remains(c change, fate cluster.Unsynced) (left change, kept bool) {
	if fate != cluster.TearUnsynced {
		return c, false
	}
	switch j.random.IntN(3) {
	case 0:
		return c, false
	case 1:
		if len(c.data) > 1 {
			c.data = c.data[:1+j.random.IntN(len(c.data)-1)]
		}
	}
	return c, true
}
