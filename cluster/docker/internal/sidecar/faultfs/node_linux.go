package faultfs

import (
	"context"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zabotage/zabotage/cluster"
)

// node is a file or directory. What it does not override goes to the real one.
type node struct {
	*fs.LoopbackNode
	disk *Disk
}

var (
	_ fs.NodeWrapChilder = (*node)(nil)
	_ fs.NodeWriter      = (*node)(nil)
	_ fs.NodeFsyncer     = (*node)(nil)
	_ fs.NodeAllocater   = (*node)(nil)
	_ fs.FileFsyncdirer  = directory{}
)

// file is an open file without the means to change it, which belong to node.
type file struct{ readable }

// realPath still leads to the file after it is renamed or removed.
func (f file) realPath() string {
	descriptor, _ := f.readable.(fs.FilePassthroughFder).PassthroughFd()
	return "/proc/self/fd/" + strconv.Itoa(descriptor)
}

type readable interface {
	fs.FileReader
	fs.FileReleaser
	fs.FileGetattrer
	fs.FileLseeker
}

// directory is an open directory.
type directory struct {
	listable
	node *node
}

type listable interface {
	fs.FileReaddirenter
	fs.FileSeekdirer
	fs.FileReleasedirer
}

func (n *node) WrapChild(_ context.Context, child fs.InodeEmbedder) fs.InodeEmbedder {
	return &node{LoopbackNode: child.(*fs.LoopbackNode), disk: n.disk}
}

func (n *node) realPath() string { return filepath.Join(n.RootData.Path, n.Path(nil)) }

func (n *node) Create(ctx context.Context, name string, flags, mode uint32, out *fuse.EntryOut) (child *fs.Inode, handle fs.FileHandle, _ uint32, errno syscall.Errno) {
	errno = n.disk.change(true, func(j *journal) error {
		var opened fs.FileHandle
		if child, opened, _, errno = n.LoopbackNode.Create(ctx, name, flags, mode, out); errno != fs.OK {
			return errno
		}
		handle = file{opened.(readable)}
		return j.created(filepath.Join(n.realPath(), name))
	})
	if errno == fs.OK {
		n.disk.touched(cluster.FileCreated, name)
	}
	return child, handle, 0, errno
}

func (n *node) Open(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	opened, _, errno := n.LoopbackNode.Open(ctx, flags)
	if errno != fs.OK {
		return nil, 0, errno
	}
	return file{opened.(readable)}, 0, fs.OK
}

func (n *node) OpendirHandle(ctx context.Context, flags uint32) (fs.FileHandle, uint32, syscall.Errno) {
	opened, _, errno := n.LoopbackNode.OpendirHandle(ctx, flags)
	if errno != fs.OK {
		return nil, 0, errno
	}
	return directory{listable: opened.(listable), node: n}, 0, fs.OK
}

func (d directory) Fsyncdir(context.Context, uint32) syscall.Errno {
	return d.node.disk.sync(func(j *journal) { j.syncedDirectory(d.node.realPath()) })
}

func (n *node) Write(_ context.Context, handle fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	if errno := n.disk.change(true, func(j *journal) error { return j.write(handle.(file).realPath(), offset, data) }); errno != fs.OK {
		return 0, errno
	}
	n.disk.touched(cluster.FileWritten, filepath.Base(n.Path(nil)))
	return uint32(len(data)), fs.OK
}

func (n *node) Fsync(_ context.Context, handle fs.FileHandle, _ uint32) syscall.Errno {
	errno := n.disk.sync(func(j *journal) { j.synced(handle.(file).realPath()) })
	if errno == fs.OK {
		n.disk.touched(cluster.FileSynced, filepath.Base(n.Path(nil)))
	}
	return errno
}

func (n *node) Setattr(ctx context.Context, handle fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	if size, ok := in.GetSize(); ok {
		target := n.realPath()
		if open, ok := handle.(file); ok {
			target = open.realPath()
		}
		if errno := n.disk.change(false, func(j *journal) error { return j.truncate(target, int64(size)) }); errno != fs.OK {
			return errno
		}
		in.Valid &^= fuse.FATTR_SIZE
	}
	return n.LoopbackNode.Setattr(ctx, nil, in, out)
}

func (n *node) Rename(ctx context.Context, name string, parent fs.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	errno := n.LoopbackNode.Rename(ctx, name, parent, newName, flags)
	if errno == fs.OK {
		n.disk.note(func(j *journal) { j.renamed(filepath.Join(n.realPath(), name)) })
		n.disk.touched(cluster.FileRenamed, newName)
	}
	return errno
}

// Allocate and CopyFileRange would change a file behind the journal. Callers fall back on writing.

func (*node) Allocate(context.Context, fs.FileHandle, uint64, uint64, uint32) syscall.Errno {
	return syscall.ENOTSUP
}

func (*node) CopyFileRange(context.Context, fs.FileHandle, uint64, *fs.Inode, fs.FileHandle, uint64, uint64, uint64) (uint32, syscall.Errno) {
	return 0, syscall.ENOTSUP
}
