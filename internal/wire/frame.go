// Package wire encodes and decodes ZooKeeper's client protocol.
//
// The Append functions write a whole frame, its length included. The Decode
// functions take a frame without the length. Decoded byte slices alias the
// frame, and decoded strings are copies. Surplus bytes at the end of a frame
// are ignored, as ZooKeeper ignores them.
package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/zabotage/zabotage/internal/codec"
)

// The xids that mark a frame as something other than an ordinary request or its reply.
const (
	XidEvent      = -1
	XidPing       = -2
	XidAuth       = -4
	XidSetWatches = -8
)

// LengthSize is the size of the length that precedes every frame.
const LengthSize = codec.LengthSize

// ErrMalformed reports a frame that ends early or holds an impossible value.
var ErrMalformed = codec.ErrMalformed

// trustedLength is the most that ReadFrame allocates on a length's word alone.
const trustedLength = 64 << 10

// ReadFrame reads one frame of at most limit bytes into a new slice.
func ReadFrame(r *bufio.Reader, limit int) ([]byte, error) {
	head, err := r.Peek(LengthSize)
	if err != nil {
		if len(head) > 0 {
			err = midFrame(err)
		}
		return nil, err
	}
	n, err := codec.FrameLength(head, limit)
	if err != nil {
		return nil, err
	}
	_, _ = r.Discard(LengthSize) // cannot fail after Peek
	if n > trustedLength {
		var frame bytes.Buffer
		if _, err := io.CopyN(&frame, r, int64(n)); err != nil {
			return nil, midFrame(err)
		}
		return frame.Bytes(), nil
	}
	frame := make([]byte, n)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, midFrame(err)
	}
	return frame, nil
}

func midFrame(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
