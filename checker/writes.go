package checker

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// malformed is the model's code for a request that must be refused whatever the
// tree holds. Which error it gets is a matter of compatibility, not of safety.
const malformed = zk.ErrBadArguments

// txn is the transaction that the model is applying.
type txn struct {
	step int32
	zxid zk.Zxid
	op   *history.Op // nil for an expiry or a reaping
	// told is the server's answer to the part being applied. It settles permissions that the history cannot.
	told zk.Code
}

func (w *witness) set(n *node, s state, event zk.EventType) {
	op := int32(noOp)
	if w.txn.op != nil {
		op = int32(w.txn.op.ID)
	}
	w.trail = append(w.trail, change{node: n, before: n.state, step: w.txn.step, op: op, event: event})
	n.assign(s)
}

// present and the other tests of the model note what they look at, for the search to blame.
func (w *witness) present(n *node) bool {
	w.consult(n, life)
	return n.exists
}

func (w *witness) consult(n *node, a aspect) { w.consulted = append(w.consulted, cell{n, a}) }

func (w *witness) allowed(n *node, wanted zk.Perm) bool {
	w.consult(n, access)
	permitted := w.permits(*n.acl, wanted, w.txn.op)
	return permitted == yes || permitted == perhaps && w.txn.told != zk.ErrNoAuth
}

func (w *witness) atVersion(n *node, version int32) bool {
	w.consult(n, content)
	return version == zk.AnyVersion || version == n.version
}

// write applies one request, or one step of a multi, unless it must be refused. It returns the node concerned.
func (w *witness) write(r *zk.Request, n *node) (zk.Code, *node) {
	w.consulted = w.consulted[:0]
	switch {
	case r.Op.IsCreate():
		return w.create(r, n)
	case n.parent == nil && (n != w.root || r.Op == zk.OpDelete):
		return malformed, n
	}
	switch r.Op {
	case zk.OpDelete:
		return w.delete(r, n), n
	case zk.OpSetACL:
		return w.setACL(r, n), n
	case zk.OpSetData, zk.OpCheck:
		return w.setOrCheck(r, n), n
	}
	return malformed, n
}

// target is the node that a request names: for a sequential create, the parent.
func (w *witness) target(r *zk.Request) *node {
	if r.Op.IsCreate() && r.Mode.IsSequential() && wellFormed(r.Path+"0") {
		dir, _ := splitPath(r.Path)
		return w.node(dir)
	}
	return w.node(r.Path)
}

// lifetime is the state.ttl that a create asks for. It is false if opcode, mode and TTL do not fit together.
func lifetime(r *zk.Request, inMulti bool) (int64, bool) {
	timed := r.Mode == zk.PersistentTTL || r.Mode == zk.PersistentSequentialTTL
	switch {
	case r.Mode < zk.Persistent || r.Mode > zk.PersistentSequentialTTL || timed != (r.Op == zk.OpCreateTTL):
		return forever, false
	case timed:
		return r.TTL, r.TTL > 0 && r.TTL < 1<<40
	case inMulti && r.Mode == zk.Container, !inMulti && r.Op == zk.OpCreateContainer:
		return whileUsed, true
	}
	return forever, true
}

func (w *witness) create(r *zk.Request, n *node) (zk.Code, *node) {
	op, parent := w.txn.op, n.parent
	if r.Mode.IsSequential() {
		if !wellFormed(r.Path + "0") {
			return malformed, n
		}
		parent = n
	}
	ttl, fits := lifetime(r, op.Request.Op == zk.OpMulti)
	acl, valid := w.storedACL(r, op)
	switch {
	case !fits || !valid || parent == nil:
		return malformed, n
	case !w.present(parent):
		return zk.ErrNoNode, parent
	case !w.allowed(parent, zk.PermCreate):
		return zk.ErrNoAuth, parent
	}
	if r.Mode.IsSequential() {
		w.naming = append(w.naming, cell{parent, brood})
		n = w.node(fmt.Sprintf("%s%010d", r.Path, parent.created))
	}
	if w.present(n) {
		return zk.ErrNodeExists, n
	}
	if w.present(parent) && parent.owner != nil {
		return zk.ErrNoChildrenForEphemerals, parent
	}
	z := w.txn.zxid
	s := state{exists: true, czxid: z, mzxid: z, pzxid: z, writer: r, written: op.Call, acl: acl, aclSet: z, ttl: ttl}
	if r.Mode.IsEphemeral() {
		s.owner = w.sessionOf(op)
	}
	if r.Mode.IsSequential() {
		w.foresee(n, r) // its name could not be known beforehand
	}
	w.set(n, s, zk.NodeCreated)
	p := parent.state
	p.created, p.children, p.names, p.pzxid = p.created+1, p.children+1, p.names+n.hash, z
	w.set(parent, p, zk.NodeChildrenChanged)
	return zk.OK, n
}

func (w *witness) delete(r *zk.Request, n *node) zk.Code {
	switch {
	case !w.present(n.parent):
		return zk.ErrNoNode
	case !w.allowed(n.parent, zk.PermDelete):
		return zk.ErrNoAuth
	case !w.present(n):
		return zk.ErrNoNode
	case !w.atVersion(n, r.Version):
		return zk.ErrBadVersion
	}
	if w.consult(n, brood); n.children > 0 {
		return zk.ErrNotEmpty
	}
	w.remove(n)
	return zk.OK
}

func (w *witness) remove(n *node) {
	w.set(n, state{}, zk.NodeDeleted)
	p := n.parent.state
	p.children, p.names, p.pzxid = p.children-1, p.names-n.hash, w.txn.zxid
	w.set(n.parent, p, zk.NodeChildrenChanged)
}

func (w *witness) setOrCheck(r *zk.Request, n *node) zk.Code {
	wanted := zk.PermWrite
	if r.Op == zk.OpCheck {
		wanted = zk.PermRead
	}
	switch {
	case !w.present(n):
		return zk.ErrNoNode
	case !w.allowed(n, wanted):
		return zk.ErrNoAuth
	case !w.atVersion(n, r.Version):
		return zk.ErrBadVersion
	}
	if r.Op == zk.OpSetData {
		s := n.state
		s.writer, s.written, s.mzxid, s.version = r, w.txn.op.Call, w.txn.zxid, s.version+1
		w.set(n, s, zk.NodeDataChanged)
	}
	return zk.OK
}

func (w *witness) setACL(r *zk.Request, n *node) zk.Code {
	acl, valid := w.storedACL(r, w.txn.op)
	switch {
	case !valid:
		return malformed
	case !w.present(n):
		return zk.ErrNoNode
	case !w.allowed(n, zk.PermAdmin):
		return zk.ErrNoAuth
	}
	if w.consult(n, aclVersion); r.Version != zk.AnyVersion && r.Version != n.aversion {
		return zk.ErrBadVersion
	}
	s := n.state
	s.acl, s.aclSet, s.aversion = acl, w.txn.zxid, s.aversion+1
	w.set(n, s, 0)
	return zk.OK
}

// end closes a session and deletes its ephemerals.
func (w *witness) end(s *session) {
	owned := slices.Clone(s.live)
	slices.SortFunc(owned, func(a, b *node) int { return a.id - b.id })
	for _, n := range owned {
		w.remove(n)
	}
	w.set(&s.node, state{version: ended}, 0)
}

func (w *witness) sessionOf(op *history.Op) *session { return w.connSessions[op.Conn] }
