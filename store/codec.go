package store

import (
	"time"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zk"
)

// Transactions and snapshots are made of the signed varints and the fields of package codec.

// appendData keeps the difference between null and empty.
func appendData(dst, data []byte) []byte {
	if data == nil {
		return codec.AppendInts(dst, -1)
	}
	return codec.AppendField(dst, data)
}

func appendSession(dst []byte, s *Session) []byte {
	return codec.AppendField(codec.AppendInts(dst, int64(s.ID), int64(s.Timeout)), s.Secret[:])
}

type decoder struct{ codec.Reader }

func (d *decoder) kind() kind {
	value := d.Int()
	if value < 0 || value > int64(expiring) {
		d.Fail()
	}
	return kind(value)
}

func (d *decoder) session() Session {
	s := Session{ID: zk.SessionID(d.Int()), Timeout: time.Duration(d.Int())}
	if copy(s.Secret[:], d.Field()) != len(s.Secret) {
		d.Fail()
	}
	return s
}
