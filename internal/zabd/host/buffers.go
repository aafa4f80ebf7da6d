package host

import (
	"github.com/zabotage/zabotage/internal/wire"
)

const (
	largestSpare = 2 << 20
	// spareBytes bounds the memory that waits to be used again.
	spareBytes = 4 << 20
)

// spareBuffers lends buffers to the sockets that need one just now.
type spareBuffers struct {
	free  [][]byte
	bytes int
}

// take returns an empty slice that is not nil.
func (p *spareBuffers) take() []byte {
	last := len(p.free) - 1
	if last < 0 {
		return []byte{}
	}
	b := p.free[last]
	p.free[last], p.free, p.bytes = nil, p.free[:last], p.bytes-cap(b)
	return b
}

func (p *spareBuffers) give(b []byte) {
	if size := cap(b); size > 0 && size <= largestSpare && p.bytes+size <= spareBytes {
		p.free, p.bytes = append(p.free, b[:0]), p.bytes+size
	}
}

// framer cuts a stream into frames. It copies only a frame that spans reads,
// and holds memory for the bytes that came, whatever the length promised.
type framer struct {
	partial []byte
}

// next returns the first whole frame, or nil once data is used up. The frame is
// valid until the next call, and rest is the data for that call.
func (f *framer) next(data []byte, limit int, spare *spareBuffers) (frame, rest []byte, err error) {
	if f.partial != nil && len(f.partial) == 0 {
		spare.give(f.partial)
		f.partial = nil
	}
	if len(data) == 0 {
		return nil, nil, nil
	}
	if f.partial == nil {
		if len(data) >= wire.LengthSize {
			n, err := wire.FrameLength(data, limit)
			if err != nil {
				return nil, nil, err
			}
			if end := wire.LengthSize + n; end <= len(data) {
				return data[wire.LengthSize:end], data[end:], nil
			}
		}
		f.partial = append(spare.take(), data...)
		return nil, nil, nil
	}

	if data = f.fill(data, wire.LengthSize); len(f.partial) < wire.LengthSize {
		return nil, nil, nil
	}
	n, err := wire.FrameLength(f.partial, limit)
	if err != nil {
		return nil, nil, err
	}
	if data = f.fill(data, wire.LengthSize+n); len(f.partial) < wire.LengthSize+n {
		return nil, nil, nil
	}
	frame, f.partial = f.partial[wire.LengthSize:], f.partial[:0]
	return frame, data, nil
}

// fill moves bytes from data until partial is size long, and returns what is left.
func (f *framer) fill(data []byte, size int) []byte {
	n := min(max(size-len(f.partial), 0), len(data))
	f.partial = append(f.partial, data[:n]...)
	return data[n:]
}
