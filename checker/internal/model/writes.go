package model

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Malformed is the model's code for a request that must be refused whatever the
// tree holds. Which error it gets is a matter of compatibility, not of safety.
const Malformed = zk.ErrBadArguments

// Txn is the transaction that the model is applying.
type Txn struct {
	// Step is the caller's name for it, and marks its changes in the trail.
	Step int32
	Zxid zk.Zxid
	Op   *history.Op // nil for an expiry or a reaping
	// told is the server's answer to the part being applied. It settles permissions that the history cannot.
	told zk.Code
}

// Begin starts a transaction.
func (t *Tree) Begin(txn Txn) {
	t.Txn, t.Consulted, t.Naming = txn, t.Consulted[:0], t.Naming[:0]
}

func (t *Tree) set(n *Node, s State, event zk.EventType) {
	t.Trail = append(t.Trail, Change{Node: n, Before: n.State, Step: t.Txn.Step, Op: t.Txn.Op, Event: event})
	n.assign(s)
}

// present and the other tests of the model note what they look at, for the search to blame.
func (t *Tree) present(n *Node) bool {
	t.Consult(n, Life)
	return n.Exists
}

// Consult notes that the outcome rests on some aspects of a node.
func (t *Tree) Consult(n *Node, a Aspect) { t.Consulted = append(t.Consulted, Cell{n, a}) }

func (t *Tree) allowed(n *Node, wanted zk.Perm) bool {
	t.Consult(n, Access)
	permitted := t.Permits(*n.ACL, wanted, t.Txn.Op)
	return permitted == Yes || permitted == Perhaps && t.Txn.told != zk.ErrNoAuth
}

func (t *Tree) atVersion(n *Node, version int32) bool {
	t.Consult(n, Content)
	return version == zk.AnyVersion || version == n.Version
}

// write applies one request, or one step of a multi, unless it must be refused. It returns the node concerned.
func (t *Tree) write(r *zk.Request, n *Node) (zk.Code, *Node) {
	t.Consulted = t.Consulted[:0]
	switch {
	case r.Op.IsCreate():
		return t.create(r, n)
	case n.Parent == nil && (n != t.Root || r.Op == zk.OpDelete):
		return Malformed, n
	}
	switch r.Op {
	case zk.OpDelete:
		return t.delete(r, n), n
	case zk.OpSetACL:
		return t.setACL(r, n), n
	case zk.OpSetData, zk.OpCheck:
		return t.setOrCheck(r, n), n
	}
	return Malformed, n
}

// Target is the node that a request names: for a sequential create, the parent.
func (t *Tree) Target(r *zk.Request) *Node {
	if r.Op.IsCreate() && r.Mode.IsSequential() && WellFormed(r.Path+"0") {
		dir, _ := SplitPath(r.Path)
		return t.Node(dir)
	}
	return t.Node(r.Path)
}

// Lifetime is the State.TTL that a create asks for. It is false if opcode, mode and TTL do not fit together.
func Lifetime(r *zk.Request, inMulti bool) (int64, bool) {
	timed := r.Mode == zk.PersistentTTL || r.Mode == zk.PersistentSequentialTTL
	switch {
	case r.Mode < zk.Persistent || r.Mode > zk.PersistentSequentialTTL || timed != (r.Op == zk.OpCreateTTL):
		return Forever, false
	case timed:
		return r.TTL, r.TTL > 0 && r.TTL < 1<<40
	case inMulti && r.Mode == zk.Container, !inMulti && r.Op == zk.OpCreateContainer:
		return WhileUsed, true
	}
	return Forever, true
}

func (t *Tree) create(r *zk.Request, n *Node) (zk.Code, *Node) {
	op, parent := t.Txn.Op, n.Parent
	if r.Mode.IsSequential() {
		if !WellFormed(r.Path + "0") {
			return Malformed, n
		}
		parent = n
	}
	ttl, fits := Lifetime(r, op.Request.Op == zk.OpMulti)
	acl, valid := t.storedACL(r, op)
	switch {
	case !fits || !valid || parent == nil:
		return Malformed, n
	case !t.present(parent):
		return zk.ErrNoNode, parent
	case !t.allowed(parent, zk.PermCreate):
		return zk.ErrNoAuth, parent
	}
	if r.Mode.IsSequential() {
		t.Naming = append(t.Naming, Cell{parent, Children})
		n = t.Node(fmt.Sprintf("%s%010d", r.Path, parent.Created))
	}
	if t.present(n) {
		return zk.ErrNodeExists, n
	}
	if t.present(parent) && parent.Owner != nil {
		return zk.ErrNoChildrenForEphemerals, parent
	}
	z := t.Txn.Zxid
	s := State{Exists: true, Czxid: z, Mzxid: z, Pzxid: z, data: &r.Data, Written: op.Call, ACL: acl, ACLSet: z, TTL: ttl}
	if r.Mode.IsEphemeral() {
		s.Owner = t.SessionOf(op)
	}
	if r.Mode.IsSequential() && t.Named != nil {
		t.Named(n, r)
	}
	t.set(n, s, zk.NodeCreated)
	p := parent.State
	p.Created, p.NumChildren, p.Names, p.Pzxid = p.Created+1, p.NumChildren+1, p.Names+n.hash, max(p.Pzxid, z)
	t.set(parent, p, zk.NodeChildrenChanged)
	return zk.OK, n
}

func (t *Tree) delete(r *zk.Request, n *Node) zk.Code {
	switch {
	case !t.present(n.Parent):
		return zk.ErrNoNode
	case !t.allowed(n.Parent, zk.PermDelete):
		return zk.ErrNoAuth
	case !t.present(n):
		return zk.ErrNoNode
	case !t.atVersion(n, r.Version):
		return zk.ErrBadVersion
	}
	if t.Consult(n, Children); n.NumChildren > 0 {
		return zk.ErrNotEmpty
	}
	t.remove(n)
	return zk.OK
}

// remove, like create, only ever raises pzxid, so that changes to different children can be applied in any order.
func (t *Tree) remove(n *Node) {
	t.set(n, State{}, zk.NodeDeleted)
	p := n.Parent.State
	p.NumChildren, p.Names, p.Pzxid = p.NumChildren-1, p.Names-n.hash, max(p.Pzxid, t.Txn.Zxid)
	t.set(n.Parent, p, zk.NodeChildrenChanged)
}

func (t *Tree) setOrCheck(r *zk.Request, n *Node) zk.Code {
	wanted := zk.PermWrite
	if r.Op == zk.OpCheck {
		wanted = zk.PermRead
	}
	switch {
	case !t.present(n):
		return zk.ErrNoNode
	case !t.allowed(n, wanted):
		return zk.ErrNoAuth
	case !t.atVersion(n, r.Version):
		return zk.ErrBadVersion
	}
	if r.Op == zk.OpSetData {
		s := n.State
		s.data, s.Written, s.Mzxid, s.Version = &r.Data, t.Txn.Op.Call, t.Txn.Zxid, s.Version+1
		t.set(n, s, zk.NodeDataChanged)
	}
	return zk.OK
}

func (t *Tree) setACL(r *zk.Request, n *Node) zk.Code {
	acl, valid := t.storedACL(r, t.Txn.Op)
	switch {
	case !valid:
		return Malformed
	case !t.present(n):
		return zk.ErrNoNode
	case !t.allowed(n, zk.PermAdmin):
		return zk.ErrNoAuth
	}
	if t.Consult(n, ACLVersion); r.Version != zk.AnyVersion && r.Version != n.Aversion {
		return zk.ErrBadVersion
	}
	s := n.State
	s.ACL, s.ACLSet, s.Aversion = acl, t.Txn.Zxid, s.Aversion+1
	t.set(n, s, 0)
	return zk.OK
}

// End closes a session and deletes its ephemerals.
func (t *Tree) End(s *Session) {
	owned := slices.Clone(s.Live)
	slices.SortFunc(owned, func(a, b *Node) int { return a.Serial - b.Serial })
	for _, n := range owned {
		t.remove(n)
	}
	t.set(&s.Node, State{Version: Ended}, 0)
}
