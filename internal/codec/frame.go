// Package codec has the two encodings that clients' connections, peer links,
// transactions and snapshots share: frames, and varints.
//
// A frame is a 4-byte big-endian length and that many bytes.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// LengthSize is the size of the length that precedes every frame.
const LengthSize = 4

// ErrMalformed reports a frame that ends early or holds an impossible value.
var ErrMalformed = errors.New("malformed frame")

// BeginFrame leaves room for a length, which EndFrame fills in.
func BeginFrame(dst []byte) (out []byte, start int) { return append(dst, 0, 0, 0, 0), len(dst) }

// EndFrame ends the frame that began at start.
func EndFrame(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-LengthSize))
	return dst
}

// FrameLength reads the length at the start of b, which must not be above limit.
func FrameLength(b []byte, limit int) (int, error) {
	n := int(int32(binary.BigEndian.Uint32(b)))
	if n < 0 || n > limit {
		return 0, fmt.Errorf("%w: its length is %d, and the limit is %d", ErrMalformed, n, limit)
	}
	return n, nil
}

// CutFrame returns the first frame of data, without its length. It is nil unless all of it is there.
func CutFrame(data []byte, limit int) (frame, rest []byte, err error) {
	if len(data) < LengthSize {
		return nil, data, nil
	}
	n, err := FrameLength(data, limit)
	if end := LengthSize + n; err == nil && end <= len(data) {
		return data[LengthSize:end:end], data[end:], nil
	}
	return nil, data, err
}

// Framer cuts a stream into frames. It copies only a frame that spans reads,
// and holds memory for the bytes that came, whatever the length promised.
type Framer struct {
	// Partial is the start of a frame whose end has not come.
	Partial []byte
}

// Next returns the first whole frame, or nil once data is used up. The frame is
// valid until the next call, and rest is the data for that call.
func (f *Framer) Next(data []byte, limit int, spares *Spares) (frame, rest []byte, err error) {
	if len(f.Partial) == 0 {
		spares.Give(f.Partial)
		f.Partial = nil
		if frame, rest, err = CutFrame(data, limit); frame == nil && err == nil && len(data) > 0 {
			f.Partial, rest = append(spares.Take(), data...), nil
		}
		return frame, rest, err
	}
	if data = f.fill(data, LengthSize); len(f.Partial) < LengthSize {
		return nil, nil, nil
	}
	n, err := FrameLength(f.Partial, limit)
	if err != nil {
		return nil, nil, err
	}
	if data = f.fill(data, LengthSize+n); len(f.Partial) == LengthSize+n {
		frame, f.Partial = f.Partial[LengthSize:], f.Partial[:0]
	}
	return frame, data, nil
}

// fill moves bytes from data until Partial is size long, and returns what is left.
func (f *Framer) fill(data []byte, size int) []byte {
	n := min(max(size-len(f.Partial), 0), len(data))
	f.Partial = append(f.Partial, data[:n]...)
	return data[n:]
}

const (
	largestSpare = 2 << 20
	// spareBytes bounds the memory that waits to be used again.
	spareBytes = 4 << 20
)

// Spares lends buffers to the streams that need one just now.
type Spares struct {
	free  [][]byte
	bytes int
}

// Take returns an empty slice that is not nil.
func (p *Spares) Take() []byte {
	last := len(p.free) - 1
	if last < 0 {
		return []byte{}
	}
	b := p.free[last]
	p.free[last], p.free, p.bytes = nil, p.free[:last], p.bytes-cap(b)
	return b
}

// Give takes a buffer that its user has done with.
func (p *Spares) Give(b []byte) {
	if size := cap(b); size > 0 && size <= largestSpare && p.bytes+size <= spareBytes {
		p.free, p.bytes = append(p.free, b[:0]), p.bytes+size
	}
}
