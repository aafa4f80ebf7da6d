package host

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/zabotage/zabotage/internal/zabd/server"
)

// hello is the first thing that each end of a link sends, the dialler first. It
// only says who is who: package zab then negotiates the protocol on the link.
type hello struct {
	from, to int
	// membership is a checksum of who votes and who observes.
	membership uint32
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

func newHello(cfg *server.Config, to int) hello {
	return hello{from: cfg.ID, to: to, membership: crc32.ChecksumIEEE(fmt.Append(nil, cfg.Voters, cfg.Observers))}
}

func (h hello) write(w io.Writer) error {
	head := helloHead{helloMagic, shortHello, uint8(h.from), uint8(h.to), h.membership}
	if min(h.from, h.to) >= 1 && max(h.from, h.to) <= math.MaxUint8 {
		return binary.Write(w, binary.BigEndian, head)
	}
	head.Form = longHello
	return binary.Write(w, binary.BigEndian, struct {
		Head     helloHead
		From, To int64
	}{head, int64(h.from), int64(h.to)})
}

// readHello reads no further than the hello, which must be addressed to self.
func readHello(r io.Reader, self int) (hello, error) {
	var head helloHead
	err := binary.Read(r, binary.BigEndian, &head)
	ids := [2]int64{int64(head.From), int64(head.To)}
	if head.Magic == helloMagic && head.Form == longHello {
		err = binary.Read(r, binary.BigEndian, &ids)
	}
	h := hello{int(ids[0]), int(ids[1]), head.Membership}
	switch {
	case err != nil:
		return h, fmt.Errorf("no hello came: %w", err)
	case head.Magic != helloMagic:
		return h, errors.New("the other end is not zabd, or disagrees about sslQuorum")
	case head.Form != shortHello && head.Form != longHello:
		return h, fmt.Errorf("server %d greets in form %d, which only a later zabd reads", h.from, head.Form)
	case h.to != self:
		return h, fmt.Errorf("server %d expects server %d at this address, and this is server %d", h.from, h.to, self)
	}
	return h, nil
}
