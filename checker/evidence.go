package checker

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Evidence is a history, and an order of commits that explains it.
//
// That order holds every acknowledged write, and of the unanswered writes,
// expiries and reapings only those that some reply calls for. Where replies
// leave their zxid open, they are placed about as late as they can be. So what
// Evidence says of a node is certain at a zxid where a client read it, and one
// possibility elsewhere.
type Evidence struct {
	History *history.History
	w       *witness
}

// Through is the time up to which the history has been replayed. What a client
// had been told by then is in the order. At the end of a history it is the greatest Duration.
func (e *Evidence) Through() time.Duration { return math.MaxInt64 }

// Node is a node at one point in the order of commits. Its Stat has no times.
type Node struct {
	Data []byte
	Stat zk.Stat
}

// Version is a path just after it was created, written or deleted, or its children changed.
type Version struct {
	Zxid zk.Zxid
	// Exact is false if replies only bound the zxid.
	Exact  bool
	Change zk.EventType
	// Op is the request that made the change, or -1 for an expiry or a reaping.
	Op int
	// Node is zero after a deletion.
	Node Node
}

// Explained reports whether the order of commits accounts for every reply about
// the top-level node above path, and all below it. If not, a built-in check has
// said why, and the other methods cannot be trusted there.
func (e *Evidence) Explained(path string) bool {
	top := e.w.node(path).top
	return top.horizon == endOfTime && top.excuses == 0 && e.w.unusable == ""
}

// Last is the zxid of the last commit.
func (e *Evidence) Last() zk.Zxid { return e.w.gaps[len(e.w.gaps)-1].zxid - 1 }

// Node returns a node as it was at a zxid, and whether it existed.
func (e *Evidence) Node(path string, at zk.Zxid) (Node, bool) {
	s := e.w.stateAt(e.w.node(path), at)
	return s.public(), s.exists
}

func (s *state) public() Node { return Node{Data: s.data(), Stat: s.stat()} }

// Children returns the sorted names of a node's children at a zxid.
func (e *Evidence) Children(path string, at zk.Zxid) []string {
	return e.children(path, func(n *node) bool { return e.w.stateAt(n, at).exists })
}

// EverChildren returns the sorted names of all the children that a node ever had.
func (e *Evidence) EverChildren(path string) []string {
	return e.children(path, func(n *node) bool { return n.exists || len(n.changes) > 0 })
}

func (e *Evidence) children(path string, wanted func(*node) bool) []string {
	var names []string
	for _, child := range e.w.node(path).everChildren {
		if wanted(child) {
			names = append(names, child.name)
		}
	}
	slices.Sort(names)
	return names
}

// Versions returns every change to a path, in order.
func (e *Evidence) Versions(path string) []Version {
	n := e.w.node(path)
	var versions []Version
	for i, at := range n.changes {
		if c := &e.w.trail[at]; c.event != 0 {
			versions = append(versions, Version{
				Zxid: e.w.zxidOf(c), Exact: e.w.certain(at), Change: c.event, Op: int(c.op), Node: e.w.stateAfter(n, i+1).public(),
			})
		}
	}
	return versions
}

// SessionEnd returns the zxid at which a session was closed or expired. An
// expiry is known only if it deleted a node that a client later missed.
func (e *Evidence) SessionEnd(session zk.SessionID) (zk.Zxid, bool) {
	if s := e.w.sessions[session]; s != nil {
		for i, at := range s.changes {
			if e.w.stateAfter(&s.node, i+1).version == ended {
				return e.w.zxidOf(&e.w.trail[at]), true
			}
		}
	}
	return 0, false
}

func (w *witness) zxidOf(c *change) zk.Zxid { return w.steps[c.step].zxid }

// changesThrough counts a node's changes up to and including a zxid.
func (w *witness) changesThrough(n *node, zxid zk.Zxid) int {
	return sort.Search(len(n.changes), func(i int) bool { return w.zxidOf(&w.trail[n.changes[i]]) > zxid })
}

// stateAfter is a node's state after so many of its changes.
func (w *witness) stateAfter(n *node, changes int) *state {
	if changes == len(n.changes) {
		return &n.state
	}
	return &w.trail[n.changes[changes]].before
}

func (w *witness) stateAt(n *node, zxid zk.Zxid) *state {
	return w.stateAfter(n, w.changesThrough(n, zxid))
}

// certain reports whether replies prove that a change of the trail happened at its zxid.
func (w *witness) certain(at int32) bool {
	c := &w.trail[at]
	s := &w.steps[c.step]
	if s.kind == opStep {
		if !w.closesInDoubt(s) {
			return true
		}
		if c.event == zk.NodeChildrenChanged {
			c = &w.trail[at-1] // a parent changes only if the session did own the child
		}
		return !w.inDoubt(c.node, w.lastSighting(c.node, s.zxid-1), s.zxid)
	}
	return slices.ContainsFunc(w.gaps[s.ref].needs, func(need need) bool {
		if need.node != c.node {
			return false
		}
		if need.reply.Stat.Czxid == s.zxid {
			return c.event == zk.NodeCreated
		}
		return need.aspect == content && c.event == zk.NodeDataChanged || need.aspect == brood && c.event == zk.NodeChildrenChanged
	})
}

// closesInDoubt reports whether a step closes a session of which unanswered writes leave open what it held.
func (w *witness) closesInDoubt(s *step) bool {
	if s.kind != opStep || s.node != nil {
		return false
	}
	op := &w.Ops[s.ref]
	return op.Request.Op == zk.OpCloseSession && len(w.sessionOf(op).writers) > 0
}
