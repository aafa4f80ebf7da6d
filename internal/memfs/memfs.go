// Package memfs is a disk.FS in memory that knows what has been synced, so that
// a loss of power can drop, keep or tear the rest. It promises no more than
// POSIX does: a file's data is durable once the file is synced, and a name,
// a directory's included, once the directory that holds it is.
//
// It is not safe for concurrent use.
package memfs

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/store/disk"
)

// Op names a method of disk.FS or disk.File.
type Op string

// The calls that hooks see.
const (
	MkdirAll Op = "mkdir"
	ReadDir  Op = "readdir"
	Create   Op = "create"
	Open     Op = "open"
	Rename   Op = "rename"
	Remove   Op = "remove"
	SyncDir  Op = "syncdir"
	Read     Op = "read"
	Write    Op = "write"
	Truncate Op = "truncate"
	Sync     Op = "sync"
)

// Mutates reports whether the call can change what a later boot finds.
func (op Op) Mutates() bool { return op != ReadDir && op != Open && op != Read }

// Call is one use of the file system.
type Call struct {
	Op Op
	// Path is the new name for Rename, and the name that a file was opened by for its methods.
	Path string
}

// Hooks surround each call. Either may be nil, and may block.
type Hooks struct {
	// Before can refuse the call, which then has no effect and returns that error.
	Before func(Call) error
	// After hears of each call that succeeded.
	After func(Call)
}

// FS is one process's view of a disk. Relative paths start at the root.
type FS struct {
	root  *inode
	hooks Hooks
	spill *Spill
	// frozen ignores changes, and refuses to create a file.
	frozen bool
}

var _ disk.FS = (*FS)(nil)

// New returns an empty disk.
func New() *FS { return &FS{root: newDirectory()} }

// WithHooks returns another view of the same disk, which has these hooks only.
// To cut a process off, have its Before refuse every call from some point on.
func (f *FS) WithHooks(hooks Hooks) *FS { return &FS{root: f.root, hooks: hooks, spill: f.spill} }

func (f *FS) call(op Op, name string, effect func() error) error {
	var err error
	if f.frozen && op == Create {
		err = fs.ErrPermission
	} else if f.frozen && op.Mutates() {
		return nil
	}
	if f.hooks.Before != nil {
		err = f.hooks.Before(Call{op, name})
	}
	if err == nil {
		err = effect()
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: name, Err: err}
	}
	if f.hooks.After != nil {
		f.hooks.After(Call{op, name})
	}
	return nil
}

// directory finds a directory, and makes what is missing of it if create is set.
func (f *FS) directory(name string, create bool) (*inode, error) {
	dir := f.root
	for step := range strings.SplitSeq(path.Clean(name), "/") {
		if step == "" || step == "." {
			continue
		}
		next := dir.entries[step]
		if next == nil && create {
			next = newDirectory()
			dir.relink(relink{to: step, target: next})
		}
		if next == nil {
			return nil, fs.ErrNotExist
		}
		if !next.isDirectory() {
			return nil, fs.ErrInvalid
		}
		dir = next
	}
	return dir, nil
}

// find returns an existing entry and the directory that holds it.
func (f *FS) find(name string) (dir, target *inode, err error) {
	if dir, err = f.directory(path.Dir(name), false); err != nil {
		return nil, nil, err
	}
	if target = dir.entries[path.Base(name)]; target == nil {
		return nil, nil, fs.ErrNotExist
	}
	return dir, target, nil
}

// MkdirAll makes a directory and its parents.
func (f *FS) MkdirAll(name string) error {
	return f.call(MkdirAll, name, func() error {
		_, err := f.directory(name, true)
		return err
	})
}

// ReadDir lists the names in a directory, sorted.
func (f *FS) ReadDir(name string) (names []string, err error) {
	err = f.call(ReadDir, name, func() error {
		dir, err := f.directory(name, false)
		if err == nil {
			names = sortedNames(dir.entries)
		}
		return err
	})
	return names, err
}

func sortedNames(entries map[string]*inode) []string {
	names := slices.AppendSeq(make([]string, 0, len(entries)), maps.Keys(entries))
	slices.Sort(names)
	return names
}

// Create makes an empty file. One that exists is truncated in place, as by O_TRUNC.
func (f *FS) Create(name string) (opened disk.File, err error) {
	err = f.call(Create, name, func() error {
		dir, err := f.directory(path.Dir(name), false)
		if err != nil {
			return err
		}
		target := dir.entries[path.Base(name)]
		switch {
		case target == nil:
			target = new(inode)
			dir.relink(relink{to: path.Base(name), target: target})
		case target.isDirectory():
			return fs.ErrInvalid
		default:
			err = target.resize(0)
		}
		opened = &file{fs: f, name: name, inode: target}
		return err
	})
	return opened, err
}

// Open opens an existing file for reading and writing.
func (f *FS) Open(name string) (opened disk.File, err error) {
	err = f.call(Open, name, func() error {
		_, target, err := f.find(name)
		if err != nil {
			return err
		}
		if target.isDirectory() {
			return fs.ErrInvalid
		}
		opened = &file{fs: f, name: name, inode: target}
		return nil
	})
	return opened, err
}

// Rename moves a file or a directory. It is atomic within one directory.
func (f *FS) Rename(from, to string) error {
	return f.call(Rename, to, func() error {
		source, target, err := f.find(from)
		if err != nil {
			return err
		}
		destination, err := f.directory(path.Dir(to), false)
		if err != nil {
			return err
		}
		change := relink{from: path.Base(from), to: path.Base(to), target: target}
		if source != destination {
			source.relink(relink{from: change.from, target: target})
			change.from = ""
		}
		destination.relink(change)
		return nil
	})
}

// Remove unlinks a file or an empty directory.
func (f *FS) Remove(name string) error {
	return f.call(Remove, name, func() error {
		dir, target, err := f.find(name)
		if err != nil {
			return err
		}
		if len(target.entries) > 0 {
			return fs.ErrExist
		}
		dir.relink(relink{from: path.Base(name), target: target})
		return nil
	})
}

// SyncDir makes a directory's entries durable.
func (f *FS) SyncDir(name string) error {
	return f.call(SyncDir, name, func() error {
		dir, err := f.directory(name, false)
		if err == nil {
			dir.sync()
		}
		return err
	})
}

// Files lists the absolute path of every file, sorted by directory and name. It calls no hook.
func (f *FS) Files() []string { return appendFiles(nil, "", f.root) }

// ReadFile returns a copy of a file's content. No hook hears of it.
func (f *FS) ReadFile(name string) ([]byte, error) {
	_, file, err := f.find(name)
	if file == nil {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	return file.from(0)
}

// Overwrite durably replaces the content of a file that exists. No hook hears of it.
func (f *FS) Overwrite(name string, content []byte) error {
	_, file, err := f.find(name)
	if file == nil {
		return cmp.Or(err, fs.ErrNotExist)
	}
	file.data, file.spilled, file.base = content, nil, 0
	file.sync()
	return nil
}

func appendFiles(files []string, name string, n *inode) []string {
	if !n.isDirectory() {
		return append(files, name)
	}
	for _, child := range sortedNames(n.entries) {
		files = appendFiles(files, name+"/"+child, n.entries[child])
	}
	return files
}
