package store

import (
	"encoding/binary"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// Transactions and snapshots are made of signed varints, and of fields: a length
// as a signed varint, where -1 is null, and that many bytes.

func appendInts(dst []byte, values ...int64) []byte {
	for _, value := range values {
		dst = binary.AppendVarint(dst, value)
	}
	return dst
}

func appendField[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendVarint(dst, int64(len(value))), value...)
}

// appendData keeps the difference between null and empty.
func appendData(dst, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(dst, -1)
	}
	return appendField(dst, data)
}

func appendSession(dst []byte, s *Session) []byte {
	return appendField(appendInts(dst, int64(s.ID), int64(s.Timeout)), s.Secret[:])
}

// decoder reads values until one fails, and zeros from then on.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) fail() { d.rest, d.failed = nil, true }

func (d *decoder) int() int64 {
	value, n := binary.Varint(d.rest)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return value
}

// field returns a part of the input.
func (d *decoder) field() []byte {
	length := d.int()
	if length == -1 {
		return nil
	}
	if length < 0 || length > int64(len(d.rest)) {
		d.fail()
		return nil
	}
	value := d.rest[:length]
	d.rest = d.rest[length:]
	return value
}

func (d *decoder) kind() kind {
	value := d.int()
	if value < 0 || value > int64(expiring) {
		d.fail()
	}
	return kind(value)
}

func (d *decoder) session() Session {
	s := Session{ID: zk.SessionID(d.int()), Timeout: time.Duration(d.int())}
	if copy(s.Secret[:], d.field()) != len(s.Secret) {
		d.fail()
	}
	return s
}
