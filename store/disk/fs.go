package disk

import "io"

// FS is the file system under a data directory. Nothing written is durable
// until its file is synced, and no name until its directory is.
// Paths use forward slashes, and a missing file gives fs.ErrNotExist.
type FS interface {
	MkdirAll(dir string) error
	// ReadDir lists the names in dir, sorted.
	ReadDir(dir string) ([]string, error)
	// Create makes an empty file, replacing any of that name.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	SyncDir(dir string) error
}

// File is an open file of an FS.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}
