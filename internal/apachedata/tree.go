package apachedata

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// Node is a znode. Data and ACL may be shared, and must not be modified.
type Node struct {
	Data     []byte
	ACL      []zk.ACL
	Children map[string]*Node

	Czxid, Mzxid, Pzxid zk.Zxid
	Ctime, Mtime        int64
	Version, Aversion   int32
	// Creates counts the children ever created. Clients see twice that, less the children, as cversion.
	Creates int32

	// At most one of these is set.
	Container bool
	Owner     zk.SessionID
	TTLMillis int64
}

// Find returns the node at a path below this one, or nil.
func (n *Node) Find(path string) *Node {
	for name := range strings.SplitSeq(path, "/") {
		if name != "" && n != nil {
			n = n.Children[name]
		}
	}
	return n
}

// Adopt adds a child.
func (n *Node) Adopt(name string, child *Node) {
	if n.Children == nil {
		n.Children = map[string]*Node{}
	}
	n.Children[name] = child
}

// All yields this node and each one below it, parents first and otherwise in no set order.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for stack := []*Node{n}; len(stack) > 0; {
			next := stack[len(stack)-1]
			if !yield(next) {
				return
			}
			stack = slices.AppendSeq(stack[:len(stack)-1], maps.Values(next.Children))
		}
	}
}

// setLifetime decodes the field in which ZooKeeper keeps a session, a TTL or the mark of a container.
func (n *Node) setLifetime(owner int64, sessions map[zk.SessionID]time.Duration) {
	const ttlBits, ttlMark, ttlMarkOf353 = 40, 0xff0000, 0x800000
	_, isSession := sessions[zk.SessionID(owner)]
	switch mark := uint64(owner) >> ttlBits; {
	case owner == math.MinInt64:
		n.Container = true
	case !isSession && (mark == ttlMark || mark == ttlMarkOf353):
		n.TTLMillis = owner & (1<<ttlBits - 1)
	default:
		n.Owner = zk.SessionID(owner)
	}
}

// recovery is a State on its way from a snapshot to the end of the logs.
//
// A snapshot is fuzzy: each node is as it was at some moment after the snapshot
// began. So a transaction may find its work done, or its node gone or made anew.
// Each sets what it can, and those after it put the rest right.
type recovery struct {
	State
	// horizon is the latest zxid that the snapshot is known to show.
	horizon zk.Zxid
	skipped []skippedSnapshot
	// owned has the paths of each session's ephemerals, and some that have since gone with a parent.
	owned map[zk.SessionID]map[string]bool
	// unknownACLs locates the nodes whose list was made after the snapshot wrote its table of them.
	unknownACLs map[*Node]*Damage
}

func (r *recovery) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *recovery) reach(zxid zk.Zxid) {
	r.Zxid = max(r.Zxid, zxid)
	for i := range r.skipped {
		r.skipped[i].bridged = r.skipped[i].bridged || r.skipped[i].zxid == zxid
	}
}

func (r *recovery) own(session zk.SessionID, path string) {
	if r.owned[session] == nil {
		r.owned[session] = map[string]bool{}
	}
	r.owned[session][path] = true
}

func (r *recovery) parentOf(path string) (parent *Node, name string) {
	slash := strings.LastIndexByte(path, '/')
	if slash < 0 {
		return nil, ""
	}
	return r.Root.Find(path[:slash]), path[slash+1:]
}

// create takes the parent's count of creates, this one included.
func (r *recovery) create(path string, n *Node, creates int32) {
	parent, name := r.parentOf(path)
	if parent == nil {
		return
	}
	// The difference stays right when the count passes 2^31.
	if creates-parent.Creates > 0 {
		parent.Creates, parent.Pzxid = creates, n.Czxid
	}
	if existing := parent.Children[name]; existing != nil {
		existing.ACL = n.ACL
		return
	}
	if parent.Adopt(name, n); n.Owner != 0 {
		r.own(n.Owner, path)
	}
}

func (r *recovery) delete(path string, zxid zk.Zxid) {
	parent, name := r.parentOf(path)
	if parent == nil {
		return
	}
	if n := parent.Children[name]; n != nil {
		delete(r.owned[n.Owner], path)
		delete(parent.Children, name)
	}
	parent.Pzxid = max(parent.Pzxid, zxid)
}

// closeSession returns how many ephemerals it deleted.
func (r *recovery) closeSession(session zk.SessionID, zxid zk.Zxid) (deleted int) {
	for path := range r.owned[session] {
		if n := r.Root.Find(path); n != nil && n.Owner == session {
			r.delete(path, zxid)
			deleted++
		}
	}
	delete(r.owned, session)
	delete(r.Sessions, session)
	return deleted
}

// finish does what a server does before it serves.
func (r *recovery) finish() error {
	for _, session := range slices.Sorted(maps.Keys(r.owned)) {
		if _, open := r.Sessions[session]; !open && r.closeSession(session, r.Zxid) > 0 {
			r.note("the ephemeral nodes of session %v are left out, as it is closed", session)
		}
	}
	if len(r.unknownACLs) > 0 {
		for n := range r.Root.All() {
			if n.ACL == nil {
				return r.unknownACLs[n]
			}
		}
	}
	if quotas := r.Root.Find("/zookeeper/quota"); quotas != nil {
		recountQuotas(quotas, r.Root)
	}
	return nil
}

// recountQuotas fills in the usage of each quota, which no transaction records.
// The tree under /zookeeper/quota mirrors the paths that it limits.
func recountQuotas(mirror, subject *Node) {
	for name, child := range mirror.Children {
		if name != "zookeeper_stats" {
			recountQuotas(child, subject.Find(name))
			continue
		}
		count, bytes := 0, 0
		if subject != nil {
			for n := range subject.All() {
				count, bytes = count+1, bytes+len(n.Data)
			}
		}
		child.Data = fmt.Appendf(nil, "count=%d,bytes=%d", count, bytes)
	}
}
