package client

import (
	"bufio"
	"encoding/binary"
	"errors"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// RejectionTap is a Tap that is also shown what the client could not accept.
type RejectionTap interface {
	Tap
	// Rejected comes before Disconnected or, for a handshake, in place of Connected.
	Rejected(r Rejection)
}

// Rejection is a frame for which the client left a server.
type Rejection struct {
	// Server indexes Options.Addresses.
	Server int
	// Session is the client's, or zero if it has none yet.
	Session zk.SessionID
	Kind    zk.RejectionKind
	Err     error
	// Frame is nil for a handshake, which holds a password.
	Frame []byte
}

// reject shows the tap a frame that cannot be accepted, and returns why. The caller holds c.mu.
func (c *Client) reject(l *link, kind zk.RejectionKind, frame []byte, why error) error {
	if tap, ok := c.opts.Tap.(RejectionTap); ok && c.ended == nil && l.failure == nil {
		tap.Rejected(Rejection{Server: l.server, Session: c.session.ID, Kind: kind, Err: why, Frame: frame})
	}
	return why
}

// rejectLength is for a frame that was not read for its length. Any other error is the connection's, and is passed on.
func (c *Client) rejectLength(l *link, reader *bufio.Reader, err error) error {
	if !errors.Is(err, wire.ErrMalformed) {
		return err
	}
	head, _ := reader.Peek(wire.LengthSize) // it has been read already
	c.mu.Lock()
	defer c.mu.Unlock()
	if length := int32(binary.BigEndian.Uint32(head)); l == c.link && length > 0 && length <= largestReply {
		return c.reject(l, zk.FrameTooLarge, head, err)
	}
	return c.reject(l, zk.FrameMalformed, head, err)
}

// largestReply is above what any server is set up to send. Text in place of a length reads as more.
const largestReply = 1 << 29
