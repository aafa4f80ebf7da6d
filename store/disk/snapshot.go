package disk

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"slices"

	"github.com/zabotage/zabotage/zk"
)

// A snapshot file is a header and a series of chunks, the last of them empty. A
// chunk is a length, a checksum that runs on from the chunk before, and its bytes.
const (
	snapshotMagic   = "ZABDSNAP"
	chunkHeaderSize = 8
	// Chunks start small, since most snapshots in tests are.
	firstChunkBytes, maxChunkBytes = 4 << 10, 256 << 10
	// snapshotSyncBytes keeps the log's syncs from queueing behind a whole snapshot.
	snapshotSyncBytes = 4 << 20
)

// Snapshot is a snapshot that is begun and not yet written.
type Snapshot struct {
	options Options
	name    snapshotName
	// serial is the newest log file that is known to be durable.
	serial uint32
}

// BeginSnapshot prepares for a snapshot of zxid, which is committed and in the log.
func (d *Disk) BeginSnapshot(zxid zk.Zxid) (*Snapshot, error) {
	err := d.afterSync(func() error {
		if d.entries.lastThrough(zxid) != zxid {
			return fmt.Errorf("cannot snapshot %v: it is not in the log from %v to %v", zxid, d.entries.snapshot, d.entries.last())
		}
		d.entries.advance(zxid)
		if last := d.entries.last(); last != d.log.name.after {
			return d.roll(last)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Snapshot{options: d.options, name: snapshotName{d.log.name.generation, zxid}, serial: d.log.name.serial}, nil
}

// Write stores the snapshot, and then purges what is no longer needed. It may run
// on another goroutine than the Disk's, but only one Write may run at a time.
func (s *Snapshot) Write(snapshot io.Reader) error {
	if err := s.options.writeSnapshot(s.name, snapshot); err != nil {
		return err
	}
	return s.purge()
}

func (o *Options) writeSnapshot(name snapshotName, snapshot io.Reader) error {
	return publish(o.FS, path.Join(o.DataDir, name.String()), func(f File) error {
		header := encodeHeader(snapshotMagic, uint64(name.generation), uint64(name.zxid))
		w := snapshotWriter{file: f, buffer: header}
		for size := firstChunkBytes; !w.ended; size = min(2*size, maxChunkBytes) {
			if err := w.copyChunk(snapshot, size); err != nil {
				return err
			}
		}
		return nil
	})
}

type snapshotWriter struct {
	file           File
	buffer         []byte
	offset, synced int64
	sum            uint32
	ended          bool
}

// copyChunk writes up to size bytes of r as one chunk, and the empty chunk too if r ends.
func (w *snapshotWriter) copyChunk(r io.Reader, size int) error {
	start := len(w.buffer)
	w.buffer = slices.Grow(w.buffer, size+2*chunkHeaderSize)
	data, n := w.buffer[start+chunkHeaderSize:start+chunkHeaderSize+size], 0
	// io.ReadFull would make a source that failed with ErrUnexpectedEOF look complete.
	for n < size && !w.ended {
		read, err := r.Read(data[n:])
		n += read
		if w.ended = errors.Is(err, io.EOF); err != nil && !w.ended {
			return err
		}
	}
	if n > 0 {
		w.appendChunkHeader(data[:n])
		w.buffer = w.buffer[:len(w.buffer)+n]
	}
	if w.ended {
		w.appendChunkHeader(nil)
	}
	written, err := w.file.WriteAt(w.buffer, w.offset)
	w.offset, w.buffer = w.offset+int64(written), w.buffer[:0]
	if err == nil && w.offset-w.synced >= snapshotSyncBytes {
		w.synced, err = w.offset, w.file.Sync()
	}
	return err
}

func (w *snapshotWriter) appendChunkHeader(data []byte) {
	w.buffer = bigEndian.AppendUint32(w.buffer, uint32(len(data)))
	w.sum = chunkSum(w.sum, w.buffer[len(w.buffer)-4:], data)
	w.buffer = bigEndian.AppendUint32(w.buffer, w.sum)
}

func chunkSum(before uint32, length, data []byte) uint32 {
	return crc32.Update(crc32.Update(before, castagnoli, length), castagnoli, data)
}

// restore hands a snapshot's content to recovery.
func (o *Options) restore(name snapshotName, recovery Recovery) error {
	file := path.Join(o.DataDir, name.String())
	f, size, err := openSized(o.FS, file)
	if err != nil {
		return err
	}
	defer f.Close()
	r := &snapshotReader{path: file, source: io.NewSectionReader(f, 0, size), offset: headerSize(2)}
	var generation, zxid uint64
	if _, err := readHeader(r.source, file, snapshotMagic, &generation, &zxid); err != nil {
		return err
	}
	if written := (snapshotName{uint32(generation), zk.Zxid(zxid)}); written != name {
		return &CorruptionError{file, 0, "it was written as " + written.String()}
	}
	restoreErr := recovery.Restore(name.zxid, r)
	if _, err := io.Copy(io.Discard, r); err != nil {
		return err
	}
	if restoreErr != nil {
		return fmt.Errorf("restoring %s: %w", file, restoreErr)
	}
	return nil
}

// snapshotReader gives out only bytes that have passed their checksum.
type snapshotReader struct {
	path          string
	source        *io.SectionReader
	offset        int64
	sum           uint32
	chunk, unread []byte
	err           error
}

func (r *snapshotReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.err = r.nextChunk()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *snapshotReader) nextChunk() error {
	left := r.source.Size() - r.offset - chunkHeaderSize
	if left < 0 {
		return &CorruptionError{r.path, r.offset, "the file is cut short"}
	}
	var header [chunkHeaderSize]byte
	if _, err := io.ReadFull(r.source, header[:]); err != nil {
		return fmt.Errorf("reading %s: %w", r.path, err)
	}
	length := int64(bigEndian.Uint32(header[:]))
	if length > min(left, maxChunkBytes) || length == 0 && left > 0 {
		return &CorruptionError{r.path, r.offset, "a chunk's length does not fit the file"}
	}
	r.chunk = slices.Grow(r.chunk[:0], int(length))[:length]
	if _, err := io.ReadFull(r.source, r.chunk); err != nil {
		return fmt.Errorf("reading %s: %w", r.path, err)
	}
	if r.sum = chunkSum(r.sum, header[:4], r.chunk); r.sum != bigEndian.Uint32(header[4:]) {
		return &CorruptionError{r.path, r.offset, "a chunk fails its checksum"}
	}
	if length == 0 {
		return io.EOF
	}
	r.offset, r.unread = r.offset+chunkHeaderSize+length, r.chunk
	return nil
}
