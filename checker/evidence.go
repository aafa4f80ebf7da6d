package checker

import (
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
}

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
func (e *Evidence) Explained(path string) bool { return false }

// Last is the zxid of the last commit.
func (e *Evidence) Last() zk.Zxid { return 0 }

// Node returns a node as it was at a zxid, and whether it existed.
func (e *Evidence) Node(path string, at zk.Zxid) (Node, bool) { return Node{}, false }

// Children returns the sorted names of a node's children at a zxid.
func (e *Evidence) Children(path string, at zk.Zxid) []string { return nil }

// EverChildren returns the sorted names of all the children that a node ever had.
func (e *Evidence) EverChildren(path string) []string { return nil }

// Versions returns every change to a path, in order.
func (e *Evidence) Versions(path string) []Version { return nil }

// SessionEnd returns the zxid at which a session was closed or expired. An
// expiry is known only if it deleted a node that a client later missed.
func (e *Evidence) SessionEnd(session zk.SessionID) (zk.Zxid, bool) { return 0, false }
