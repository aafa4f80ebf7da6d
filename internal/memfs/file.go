package memfs

import (
	"io"
	"io/fs"
)

// file is an open file. It follows its inode through renames and removal.
type file struct {
	fs     *FS
	name   string
	inode  *inode
	closed bool
}

func (f *file) call(op Op, offset int64, effect func() error) error {
	return f.fs.call(op, f.name, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		if offset < 0 {
			return fs.ErrInvalid
		}
		return effect()
	})
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.call(Read, offset, func() (err error) {
		n, err = f.inode.readAt(p, int(offset))
		return err
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.call(Write, offset, func() error { return f.inode.write(int(offset), p) }); err != nil {
		return 0, err
	}
	if f.fs.spill != nil {
		f.fs.spill.written += len(p)
	}
	return len(p), nil
}

func (f *file) Truncate(size int64) error {
	return f.call(Truncate, size, func() error { return f.inode.resize(int(size)) })
}

func (f *file) Sync() error {
	return f.call(Sync, 0, func() error {
		f.inode.sync()
		f.fs.spill.synced(f.fs.root)
		return nil
	})
}

func (f *file) Size() (int64, error) {
	if f.closed {
		return 0, fs.ErrClosed
	}
	return int64(f.inode.base + len(f.inode.data)), nil
}

func (f *file) Close() error {
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	return nil
}
