package host

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/zabotage/zabotage/internal/zabd/server"
)

// peerProtocol must rise with any change to the hello or to the messages that follow it.
const peerProtocol = 1

var helloMagic = [4]byte{'Z', 'A', 'B', 'D'}

// hello is the first thing that each end of a link sends, the dialler first.
type hello struct {
	Magic    [4]byte
	Protocol uint16
	From, To uint8
	// Membership is a checksum of who votes and who observes.
	Membership uint32
}

func newHello(cfg *server.Config, to int) hello {
	membership := crc32.ChecksumIEEE(fmt.Append(nil, cfg.Voters, cfg.Observers))
	return hello{Magic: helloMagic, Protocol: peerProtocol, From: uint8(cfg.ID), To: uint8(to), Membership: membership}
}

func (h hello) write(w io.Writer) error { return binary.Write(w, binary.BigEndian, h) }

// readHello reads no further than the hello, which must be addressed to self.
func readHello(r io.Reader, self int) (h hello, err error) {
	switch err := binary.Read(r, binary.BigEndian, &h); {
	case err != nil:
		return h, fmt.Errorf("no hello came: %w", err)
	case h.Magic != helloMagic:
		return h, errors.New("the other end is not zabd, or disagrees about sslQuorum")
	case h.Protocol != peerProtocol:
		return h, fmt.Errorf("server %d speaks peer protocol %d, and this one %d", h.From, h.Protocol, peerProtocol)
	case int(h.To) != self:
		return h, fmt.Errorf("server %d expects server %d at this address, and this is server %d", h.From, h.To, self)
	}
	return h, nil
}
