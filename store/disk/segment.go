package disk

import (
	"errors"
	"path"

	"github.com/zabotage/zabotage/zk"
)

// segment is the log file being appended to.
type segment struct {
	name   logName
	file   File
	marker uint64
	// outdated is set for a file of an earlier format, which takes no more entries.
	outdated bool
	// size is the end of the last frame written, and synced how much of that is durable.
	size, synced int64
	// padded is how long the file was last made, with zeros beyond size.
	padded int64
	// filled is how far those zeros are written out, and so are blocks on the disk, not a hole.
	filled int64
	// unsynced is set while entries written are not durable, and unrecorded while no frame says that they are.
	unsynced, unrecorded bool
	// buffer is empty, or the next frame with its header still blank.
	buffer []byte
	// previous is the zxid before the first in buffer.
	previous zk.Zxid
}

// logHeader is what a log file says of itself.
type logHeader struct {
	name   logName
	marker uint64
	// earlierSize is where the file before this one ends.
	earlierSize int64
	format      uint32
}

func (h logHeader) encode() []byte {
	return encodeHeader(logMagic, uint64(h.name.generation), uint64(h.name.serial), uint64(h.name.after), h.marker, uint64(h.earlierSize))
}

func (o *Options) createSegment(name logName, earlierSize int64) (*segment, error) {
	// The marker differs between files, and with a salt of zero it is still unlike a hole.
	marker := o.Salt ^ (uint64(name.generation)<<32|uint64(name.serial)+1)*0x9e3779b97f4a7c15
	file := path.Join(o.LogDir, name.String())
	if err := publishBytes(o.FS, file, logHeader{name, marker, earlierSize, formatVersion}.encode()); err != nil {
		return nil, err
	}
	f, err := o.FS.Open(file)
	if err != nil {
		return nil, err
	}
	return &segment{name: name, file: f, marker: marker, size: logHeaderSize, synced: logHeaderSize}, nil
}

// begin starts a frame that follows previous, unless one is started.
func (s *segment) begin(previous zk.Zxid) {
	if len(s.buffer) == 0 {
		s.buffer, s.previous = append(s.buffer, make([]byte, frameHeaderSize)...), previous
	}
}

// write writes the frame that was started, if any.
func (s *segment) write(committed zk.Zxid, continued bool) error {
	if len(s.buffer) == 0 {
		return nil
	}
	body := s.buffer[frameHeaderSize:]
	f := frame{
		offset: s.size, synced: s.synced, previous: s.previous, committed: committed,
		length: uint32(len(body)), sum: checksum(body), continued: continued,
	}
	f.put(s.buffer, s.marker)
	if err := s.pad(s.size + int64(len(s.buffer))); err != nil {
		return err
	}
	if _, err := s.file.WriteAt(s.buffer, s.size); err != nil {
		return err
	}
	s.size += int64(len(s.buffer))
	s.unsynced, s.unrecorded = s.unsynced || len(body) > 0, false
	s.buffer = s.buffer[:0]
	return nil
}

func (s *segment) sync() error {
	if s.synced == s.size {
		return nil
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	s.synced, s.unsynced, s.unrecorded = s.size, false, s.unrecorded || s.unsynced
	return nil
}

// vouchForSnapshot gives the first log of an installed snapshot a frame. An empty one whose snapshot
// went missing would pass for an Install cut short, and bring back a generation that was kept.
func (s *segment) vouchForSnapshot() error {
	if s.name.serial > 0 || s.outdated || s.size > logHeaderSize {
		return nil
	}
	s.begin(s.name.after)
	if err := s.write(s.name.after, false); err != nil {
		return err
	}
	return s.sync()
}

// smallFrame is the largest frame for which writing its place twice is cheaper than having its sync find blocks.
const smallFrame = 8 << 10

var zeros [128 << 10]byte

// pad prepares a file for a frame that ends at end, once the file is no longer tiny.
// A sync is quicker when it need not record a new length, or new blocks.
func (s *segment) pad(end int64) error {
	if end < 64<<10 {
		return nil
	}
	if end > s.padded {
		s.padded = end + min(end/4, 4<<20)
		if err := s.file.Truncate(s.padded); err != nil {
			return err
		}
	}
	if end <= s.filled || end-s.size > smallFrame {
		return nil
	}
	s.filled = min(end+int64(len(zeros)), s.padded)
	_, err := s.file.WriteAt(zeros[:s.filled-end], end)
	return err
}

func (s *segment) close() error {
	var err error
	if s.padded > s.size {
		err = s.file.Truncate(s.size)
	}
	return errors.Join(err, s.file.Close())
}
