package wire

import "github.com/zabotage/zabotage/zk"

// IsCutShort reports whether a frame holds a single write that ends before its last field.
// ZooKeeper refuses that without a zxid, unlike any other bad write. It allocates nothing.
func IsCutShort(op zk.Op, frame []byte) bool {
	d := decoder{rest: frame}
	d.long() // the xid and the opcode
	switch {
	case op.IsCreate(), op == zk.OpSetACL:
		if d.buffer(); op != zk.OpSetACL {
			d.buffer()
		}
		for range d.count(12) {
			d.int()
			d.buffer()
			d.buffer()
		}
		if op == zk.OpCreateTTL {
			d.long()
		}
	case op == zk.OpSetData:
		d.buffer()
		d.buffer()
	case op == zk.OpDelete:
		d.buffer()
	case op == zk.OpReconfig:
		d.buffer()
		d.buffer()
		d.buffer()
		d.int() // half of the version
	default:
		return false
	}
	d.int() // the mode or the version
	return d.bad
}
