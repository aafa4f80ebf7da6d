package checker

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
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
	order   search.Order
	// void is set if there is no order.
	void bool
}

// Through is the time up to which the history has been replayed. What a client
// had been told by then is in the order. At the end of a history it is the greatest Duration.
func (e *Evidence) Through() time.Duration { return e.order.Through() }

// Since is the zxid from which the order is known. Of any before it, the methods
// tell as of Since. For a Check's Run it is the zxid that the history began at.
func (e *Evidence) Since() zk.Zxid { return e.order.Cut() }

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
	top := e.order.Node(path).Top
	return top.JudgedUntil == model.EndOfTime && top.Excuses == 0 && !e.void
}

// Last is the zxid of the last commit.
func (e *Evidence) Last() zk.Zxid { return e.order.Last() }

// Node returns a node as it was at a zxid, and whether it existed.
func (e *Evidence) Node(path string, at zk.Zxid) (Node, bool) {
	s := e.order.StateAt(e.order.Node(path), max(at, e.Since()))
	return public(s), s.Exists
}

func public(s *model.State) Node { return Node{Data: s.Data(), Stat: s.Stat()} }

// Children returns the sorted names of a node's children at a zxid.
func (e *Evidence) Children(path string, at zk.Zxid) []string {
	return e.children(path, func(n *model.Node) bool { return e.order.StateAt(n, max(at, e.Since())).Exists })
}

// EverChildren returns the sorted names of all the children that a node ever had.
func (e *Evidence) EverChildren(path string) []string {
	return e.children(path, func(n *model.Node) bool {
		for range e.order.CommitsAfter(n, e.Since()) {
			return true
		}
		return n.Exists
	})
}

func (e *Evidence) children(path string, wanted func(*model.Node) bool) []string {
	var names []string
	for _, child := range e.order.Node(path).Known {
		if wanted(child) {
			names = append(names, child.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Versions returns every change to a path, in order.
func (e *Evidence) Versions(path string) []Version {
	var versions []Version
	for c := range e.order.CommitsAfter(e.order.Node(path), e.Since()) {
		if c.Event == 0 {
			continue
		}
		v := Version{Zxid: c.Zxid, Exact: c.Certain, Change: c.Event, Op: noOp, Node: public(e.order.After(&c))}
		if c.Op != nil {
			v.Op = c.Op.ID
		}
		versions = append(versions, v)
	}
	return versions
}

// SessionEnd returns the zxid at which a session was closed or expired. An
// expiry is known only if it deleted a node that a client later missed.
func (e *Evidence) SessionEnd(session zk.SessionID) (zk.Zxid, bool) {
	return e.order.SessionEnd(session)
}
