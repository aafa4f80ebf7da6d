package wire

import (
	"encoding/binary"
	"slices"

	"github.com/zabotage/zabotage/zk"
)

const (
	// null is the length of an absent buffer, string or vector.
	null     = -1
	statSize = 68
)

// openACL is shared by every request that carries it, which is nearly every create.
var openACL = slices.Clip(zk.OpenACL())

const openACLBytes = "\x00\x00\x00\x01" + "\x00\x00\x00\x1f" + "\x00\x00\x00\x05world" + "\x00\x00\x00\x06anyone"

func appendInt[T ~int32 | ~int](dst []byte, v T) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(v))
}

func appendLong[T ~int64](dst []byte, v T) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(v))
}

func appendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func appendBuffer(dst, b []byte) []byte {
	if b == nil {
		return appendInt(dst, null)
	}
	return append(appendInt(dst, len(b)), b...)
}

func appendString(dst []byte, s string) []byte { return append(appendInt(dst, len(s)), s...) }

func appendStrings(dst []byte, list []string) []byte {
	dst = appendInt(dst, len(list))
	for _, s := range list {
		dst = appendString(dst, s)
	}
	return dst
}

func appendACL(dst []byte, acl []zk.ACL) []byte {
	dst = appendInt(dst, len(acl))
	for _, entry := range acl {
		dst = appendString(appendString(appendInt(dst, entry.Perms), entry.Scheme), entry.ID)
	}
	return dst
}

func appendStat(dst []byte, s *zk.Stat) []byte {
	start := len(dst)
	dst = slices.Grow(dst, statSize)[:start+statSize]
	b, order := (*[statSize]byte)(dst[start:]), binary.BigEndian
	order.PutUint64(b[0:], uint64(s.Czxid))
	order.PutUint64(b[8:], uint64(s.Mzxid))
	order.PutUint64(b[16:], uint64(s.Ctime))
	order.PutUint64(b[24:], uint64(s.Mtime))
	order.PutUint32(b[32:], uint32(s.Version))
	order.PutUint32(b[36:], uint32(s.Cversion))
	order.PutUint32(b[40:], uint32(s.Aversion))
	order.PutUint64(b[44:], uint64(s.EphemeralOwner))
	order.PutUint32(b[52:], uint32(s.DataLength))
	order.PutUint32(b[56:], uint32(s.NumChildren))
	order.PutUint64(b[60:], uint64(s.Pzxid))
	return dst
}

// appendStep writes the header that precedes each step of a multi.
func appendStep(dst []byte, op zk.Op, code zk.Code) []byte {
	return appendInt(appendBool(appendInt(dst, op), false), code)
}

func appendLastStep(dst []byte) []byte { return appendInt(appendBool(appendInt(dst, -1), true), -1) }

// decoder reads fields in turn. After the first fault every field is zero, so
// callers check bad once, at the end.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) fail() { d.rest, d.bad = nil, true }

func (d *decoder) err() error {
	if d.bad {
		return ErrMalformed
	}
	return nil
}

func (d *decoder) int() int32 {
	if len(d.rest) < 4 {
		d.fail()
		return 0
	}
	v := binary.BigEndian.Uint32(d.rest)
	d.rest = d.rest[4:]
	return int32(v)
}

func (d *decoder) long() int64 {
	if len(d.rest) < 8 {
		d.fail()
		return 0
	}
	v := binary.BigEndian.Uint64(d.rest)
	d.rest = d.rest[8:]
	return int64(v)
}

func (d *decoder) bool() bool {
	if len(d.rest) == 0 {
		d.fail()
		return false
	}
	v := d.rest[0] != 0
	d.rest = d.rest[1:]
	return v
}

func (d *decoder) buffer() []byte {
	n := int(d.int())
	if n == null {
		return nil
	}
	if n < 0 || n > len(d.rest) {
		d.fail()
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

// string reads null as empty, because kazoo writes empty as null.
func (d *decoder) string() string { return string(d.buffer()) }

// presentString reads a string in a place where ZooKeeper refuses null.
func (d *decoder) presentString() string {
	d.refuseNull()
	return d.string()
}

func (d *decoder) refuseNull() {
	if len(d.rest) >= 4 && int32(binary.BigEndian.Uint32(d.rest)) == null {
		d.fail()
	}
}

// count reads a vector's length, and refuses one that the rest of the frame could not hold.
func (d *decoder) count(leastItemSize int) int {
	n := int(d.int())
	if n > len(d.rest)/leastItemSize {
		d.fail()
		return 0
	}
	return max(n, 0)
}

func (d *decoder) strings() []string {
	n := d.count(4)
	if n == 0 {
		return nil
	}
	list := make([]string, n)
	for i := range list {
		list[i] = d.string()
	}
	return list
}

func (d *decoder) presentStrings() []string {
	d.refuseNull()
	return d.strings()
}

func (d *decoder) acl() []zk.ACL {
	n := d.count(12)
	if n == 0 {
		return nil
	}
	acl := make([]zk.ACL, n)
	for i := range acl {
		acl[i] = zk.ACL{Perms: zk.Perm(d.int()), Scheme: d.string(), ID: d.string()}
	}
	return acl
}

// sharedACL is acl for a caller that will not modify the result.
func (d *decoder) sharedACL() []zk.ACL {
	if n := len(openACLBytes); len(d.rest) >= n && string(d.rest[:n]) == openACLBytes {
		d.rest = d.rest[n:]
		return openACL
	}
	return d.acl()
}

func (d *decoder) stat(s *zk.Stat) {
	if len(d.rest) < statSize {
		d.fail()
		return
	}
	b, order := (*[statSize]byte)(d.rest), binary.BigEndian
	d.rest = d.rest[statSize:]
	s.Czxid = zk.Zxid(order.Uint64(b[0:]))
	s.Mzxid = zk.Zxid(order.Uint64(b[8:]))
	s.Ctime = int64(order.Uint64(b[16:]))
	s.Mtime = int64(order.Uint64(b[24:]))
	s.Version = int32(order.Uint32(b[32:]))
	s.Cversion = int32(order.Uint32(b[36:]))
	s.Aversion = int32(order.Uint32(b[40:]))
	s.EphemeralOwner = zk.SessionID(order.Uint64(b[44:]))
	s.DataLength = int32(order.Uint32(b[52:]))
	s.NumChildren = int32(order.Uint32(b[56:]))
	s.Pzxid = zk.Zxid(order.Uint64(b[60:]))
}

// step reads the header of a multi's next step, and reports whether there is one.
func (d *decoder) step() (op zk.Op, ok bool) {
	op, done := zk.Op(d.int()), d.bool()
	d.int() // an error code, which a failed step repeats in its body
	return op, !done && !d.bad
}
