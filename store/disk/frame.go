package disk

import (
	"slices"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

// A log file is a header and a series of frames, one for each write.
const (
	logMagic        = "ZABD-LOG"
	logHeaderSize   = 56 // headerSize of the five fields in segment.header
	frameHeaderSize = 56
)

// frame is the header of a batch of entries.
type frame struct {
	// offset is the frame's own place in its file.
	offset int64
	// synced is how much of the file was durable when the frame was written.
	synced int64
	// previous is the zxid of the entry before the frame's first.
	previous  zk.Zxid
	committed zk.Zxid
	length    uint32
	sum       uint32
	// continued says that the next file exists.
	continued bool
}

// put writes the header, which starts with the file's marker.
func (f *frame) put(header []byte, marker uint64) {
	var flags uint32
	if f.continued {
		flags = 1
	}
	b := header[:0]
	for _, field := range [...]uint64{marker, uint64(f.offset), uint64(f.synced), uint64(f.previous), uint64(f.committed)} {
		b = bigEndian.AppendUint64(b, field)
	}
	for _, field := range [...]uint32{f.length, f.sum, flags} {
		b = bigEndian.AppendUint32(b, field)
	}
	bigEndian.PutUint32(header[len(b):], checksum(b))
}

// parseFrame reads a header that is intact and was written at offset.
func parseFrame(header []byte, marker uint64, offset int64) (frame, bool) {
	if len(header) < frameHeaderSize || bigEndian.Uint64(header) != marker ||
		checksum(header[:52]) != bigEndian.Uint32(header[52:]) {
		return frame{}, false
	}
	f := frame{
		offset:    int64(bigEndian.Uint64(header[8:])),
		synced:    int64(bigEndian.Uint64(header[16:])),
		previous:  zk.Zxid(bigEndian.Uint64(header[24:])),
		committed: zk.Zxid(bigEndian.Uint64(header[32:])),
		length:    bigEndian.Uint32(header[40:]),
		sum:       bigEndian.Uint32(header[44:]),
		continued: bigEndian.Uint32(header[48:]) == 1,
	}
	return f, f.offset == offset
}

func appendEntry(dst []byte, previous zk.Zxid, entry zk.Proposal) []byte {
	return codec.AppendBytes(codec.AppendUints(dst, uint64(entry.Zxid-previous)), entry.Payload)
}

func cutEntry(body []byte, previous zk.Zxid) (entry zk.Proposal, rest []byte, ok bool) {
	r := codec.Reader{Rest: body}
	entry = zk.Proposal{Zxid: previous + zk.Zxid(r.Uint()), Payload: slices.Clip(r.Bytes())}
	return entry, r.Rest, !r.Failed
}

// follows reports whether next can come straight after previous. An epoch may start at any counter.
func follows(previous, next zk.Zxid) bool {
	return next > previous && (next == previous+1 || next.Epoch() > previous.Epoch() || previous.Counter() == 0)
}
