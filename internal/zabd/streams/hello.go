package streams

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/zabotage/zabotage/internal/zabd/server"
)

// Hello is the first thing that each end of a link sends, the dialler first. It
// only says who is who: package zab then negotiates the protocol on the link.
type Hello struct {
	From, To int
	// Membership is a checksum of who votes and who observes.
	Membership uint32
}

// The forms of a hello. The short one is used wherever the ids fit, as the first release reads no other.
const (
	shortHello = 1
	longHello  = 2 // two 64-bit ids follow
)

var helloMagic = [4]byte{'Z', 'A', 'B', 'D'}

type helloHead struct {
	Magic      [4]byte
	Form       uint16
	From, To   uint8
	Membership uint32
}

// NewHello is what a server says to a peer.
func NewHello(cfg *server.Config, to int) Hello {
	return Hello{From: cfg.ID, To: to, Membership: crc32.ChecksumIEEE(fmt.Append(nil, cfg.Voters, cfg.Observers))}
}

// Send writes the hello in one call.
func (h Hello) Send(w io.Writer) error {
	head := helloHead{helloMagic, shortHello, uint8(h.From), uint8(h.To), h.Membership}
	if min(h.From, h.To) >= 1 && max(h.From, h.To) <= math.MaxUint8 {
		return binary.Write(w, binary.BigEndian, head)
	}
	head.Form = longHello
	return binary.Write(w, binary.BigEndian, struct {
		Head     helloHead
		From, To int64
	}{head, int64(h.From), int64(h.To)})
}

// ReadHello reads no further than the hello, which must be addressed to self.
func ReadHello(r io.Reader, self int) (Hello, error) {
	var head helloHead
	err := binary.Read(r, binary.BigEndian, &head)
	ids := [2]int64{int64(head.From), int64(head.To)}
	if head.Magic == helloMagic && head.Form == longHello {
		err = binary.Read(r, binary.BigEndian, &ids)
	}
	h := Hello{int(ids[0]), int(ids[1]), head.Membership}
	switch {
	case err != nil:
		return h, fmt.Errorf("no hello came: %w", err)
	case head.Magic != helloMagic:
		return h, errors.New("the other end is not zabd, or disagrees about sslQuorum")
	case head.Form != shortHello && head.Form != longHello:
		return h, fmt.Errorf("server %d greets in form %d, which only a later zabd reads", h.From, head.Form)
	case h.To != self:
		return h, fmt.Errorf("server %d expects server %d at this address, and this is server %d", h.From, h.To, self)
	}
	return h, nil
}
