// Package model is the checker's own tree: what a correct server would answer to
// each request in turn. It can undo what it applied, and says which parts of its
// state ruled a reply out. It chooses no order, and shares no logic with the server.
package model

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Change is one entry of the trail: enough to undo it, and to say which event it fires.
type Change struct {
	Node   *Node
	Before State
	Op     *history.Op // nil for an expiry or a reaping
	Step   int32
	Event  zk.EventType // zero if it fires none
}

// Tree is the model: nodes, sessions, and the trail of changes that can still be undone.
type Tree struct {
	Header *history.Header
	Root   *Node
	Trail  []Change
	Txn    Txn
	// Consulted is what the model has looked at, and Naming what its effects depend on.
	Consulted, Naming []Cell
	// Work counts effort, for the search's budget.
	Work int
	// Partial is set once some part of the tree is no longer replayed.
	Partial bool
	// Named, if set, hears of each sequential node, whose name could not be known beforehand.
	Named func(*Node, *zk.Request)
	// EndedBy holds, for each session whose end has left the trail, a zxid by which it had ended.
	EndedBy map[zk.SessionID]zk.Zxid

	nodes    map[string]*Node
	sessions map[zk.SessionID]*Session
	serial   int
	// loose holds every node where nothing exists, and some others.
	loose []*Node
	// judged, if not nil, holds the only top nodes that are.
	judged map[string]bool
	conns  []*history.Conn
	auths  map[int][]*history.Op
	// listings holds the sorted names of a few long ones.
	listings map[*zk.Reply][]string
}

// NewTree is the tree of a new ensemble.
func NewTree(header *history.Header) *Tree {
	t := &Tree{
		Header: header, EndedBy: map[zk.SessionID]zk.Zxid{},
		nodes: map[string]*Node{}, sessions: map[zk.SessionID]*Session{}, auths: map[int][]*history.Op{}, listings: map[*zk.Reply][]string{},
	}
	open := new(zk.OpenACL())
	t.Root = &Node{Path: "/", JudgedUntil: EndOfTime}
	t.Root.Top = t.Root
	t.nodes["/"] = t.Root
	if header.Claimed(history.SharedTree) {
		t.Root.JudgedUntil, t.judged = 0, map[string]bool{}
		for _, workload := range header.Workloads {
			t.judged[TopOf(workload.Root)] = true
		}
	}
	system := t.Node("/" + SystemName)
	t.Root.State = State{Exists: true, ACL: open, NumChildren: 1, Names: system.hash}
	system.assign(State{Exists: true, ACL: open})
	return t
}

// Restore puts in a node that was there before the history began. It reports false unless the node's parent is in.
func (t *Tree) Restore(path string, data []byte, acl []zk.ACL, stat zk.Stat, ttl int64) bool {
	n := t.Node(path)
	if n != t.Root && (n.Parent == nil || !n.Parent.Exists) {
		return false
	}
	if !n.Exists {
		n.Parent.NumChildren, n.Parent.Names = n.Parent.NumChildren+1, n.Parent.Names+n.hash
	}
	s := State{
		Exists: true, Czxid: stat.Czxid, Mzxid: stat.Mzxid, Pzxid: stat.Pzxid, Version: stat.Version, Aversion: stat.Aversion,
		data: &data, ACL: &acl, ACLSet: stat.Czxid, TTL: ttl, Written: longAgo,
		Created: int32((int64(stat.Cversion) + int64(stat.NumChildren)) / 2), NumChildren: n.NumChildren, Names: n.Names,
	}
	if stat.EphemeralOwner != 0 {
		s.Owner = t.Session(stat.EphemeralOwner)
	}
	n.assign(s)
	return true
}

// longAgo is when a restored node counts as written, as the history's clock starts at zero.
const longAgo = -1

// Observe learns who is on each connection.
func (t *Tree) Observe(r history.Record) {
	switch {
	case r.Type == history.ConnectRecord:
		t.conns = append(t.conns, make([]*history.Conn, max(r.Conn.ID+1-len(t.conns), 0))...)
		t.conns[r.Conn.ID] = r.Conn
	case r.Type == history.SendRecord && (r.Op.Request.Op == zk.OpAuth || r.Op.Request.Op == zk.OpSASL):
		t.auths[r.Op.Conn] = append(t.auths[r.Op.Conn], r.Op)
	}
}

// Conn is the connection with an ID.
func (t *Tree) Conn(id int) *history.Conn { return t.conns[id] }

// AuthAfter reports whether an op's connection went on to claim another identity.
func (t *Tree) AuthAfter(op *history.Op) bool {
	auths := t.auths[op.Conn]
	return len(auths) > 0 && auths[len(auths)-1].ID > op.ID
}

// Covers reports whether a path names a node, other than the root, in a part of the tree that is judged.
func (t *Tree) Covers(path string) bool {
	return len(path) <= LongestPath && WellFormed(path) && t.judges(TopOf(path))
}

func (t *Tree) judges(top string) bool {
	return top != SystemName && (t.judged == nil || t.judged[top])
}

// Node returns the model's node for a path, making an empty one if need be.
func (t *Tree) Node(path string) *Node {
	if n := t.nodes[path]; n != nil {
		return n
	}
	n := t.Outside()
	n.Path, n.Top, n.JudgedUntil = path, n, EndOfTime
	t.nodes[path] = n
	switch {
	case path == "" || len(path) > LongestPath:
		n.JudgedUntil = 0
	case WellFormed(path):
		var dir string
		dir, n.Name = SplitPath(path)
		n.Parent, n.hash = t.Node(dir), xxhash.Sum64String(n.Name)
		n.placeInKnown, n.Parent.Known = int32(len(n.Parent.Known)), append(n.Parent.Known, n)
		if n.Parent != t.Root {
			n.Top = n.Parent.Top
		} else if !t.judges(n.Name) {
			n.JudgedUntil = 0
		}
	}
	t.loosen(n)
	return n
}

// Outside makes a node that is not in the tree.
func (t *Tree) Outside() *Node {
	t.serial++
	return &Node{Serial: t.serial, Top: t.Root}
}

// Session returns the model's session for an id.
func (t *Tree) Session(id zk.SessionID) *Session {
	s := t.sessions[id]
	if s == nil {
		s = &Session{ID: id, Node: *t.Outside()}
		t.sessions[id] = s
	}
	return s
}

// SessionOf is the session that sent an op.
func (t *Tree) SessionOf(op *history.Op) *Session { return t.Session(t.conns[op.Conn].Session) }

// over reports whether a session had ended before the present transaction.
func (t *Tree) over(s *Session) bool {
	by, ended := t.EndedBy[s.ID]
	return s.Version == Ended || ended && t.Txn.Zxid > by
}

// UndoTo takes back changes until the trail has the given length.
func (t *Tree) UndoTo(length int) {
	for i := len(t.Trail) - 1; i >= length; i-- {
		t.Trail[i].Node.assign(t.Trail[i].Before)
	}
	t.Trail = t.Trail[:length]
}

// Keep makes the changes in the trail final, and empties it. How far each session had got is the caller's to remember.
func (t *Tree) Keep() {
	for i := range t.Trail {
		if n := t.Trail[i].Node; n.Path == "" {
			n.Version = 0
		} else if !n.Exists {
			t.loosen(n)
		}
	}
	clear(t.Trail[:cap(t.Trail)])
	t.Trail = t.Trail[:0]
}

func (t *Tree) loosen(n *Node) {
	if !n.loose {
		n.loose, t.loose = true, append(t.loose, n)
	}
}

// Sweep drops the nodes where nothing exists, but for those still wanted. The trail must be empty.
func (t *Tree) Sweep(wanted func(*Node) bool) {
	for _, n := range slices.Backward(t.loose) {
		abandoned := n.Excuses > 0 || n.JudgedUntil != EndOfTime && n.JudgedUntil != 0
		if n.loose = !n.Exists; n.Exists || abandoned || n.Guarded || len(n.Known) > 0 || wanted(n) {
			continue
		}
		if n.Parent != nil {
			removeAt(&n.Parent.Known, n.placeInKnown).placeInKnown = n.placeInKnown
		}
		delete(t.nodes, n.Path)
		n.loose = false
	}
	t.loose = slices.DeleteFunc(t.loose, func(n *Node) bool { return !n.loose })
}

// Drop forgets a session that owns nothing.
func (t *Tree) Drop(s *Session) { delete(t.sessions, s.ID) }
