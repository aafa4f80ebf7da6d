package checker

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// walk is one final client's reading of the whole tree, behind a write of its own.
type walk struct {
	server  int
	barrier *history.Op
	ops     []*history.Op
	// These are filled by index.
	data, listings map[*node]*history.Op
	listed         map[*node]bool
}

func (w *witness) finalWalks() (walks []*walk) {
	type reader struct {
		session zk.SessionID
		server  int
	}
	byReader := map[reader]*walk{}
	for id, c := range w.Conns {
		if !c.Client.Final {
			continue
		}
		next := byReader[reader{c.Session, c.Node}]
		if next == nil {
			next = &walk{server: c.Node}
			byReader[reader{c.Session, c.Node}], walks = next, append(walks, next)
		}
		for _, i := range w.conns[id].ops {
			switch op := &w.Ops[i]; {
			case next.barrier != nil && isRead(op.Request.Op):
				next.ops = append(next.ops, op)
			case next.barrier == nil && op.Request.Op.IsWrite() && speaksOfTree(op):
				next.barrier = op
			}
		}
	}
	return slices.DeleteFunc(walks, func(k *walk) bool { return k.barrier == nil })
}

// complete reports whether the walk began at the root, read every node that it heard of, and listed every parent.
func (k *walk) complete() bool {
	unread, unlisted, rooted := 0, 0, false
	for _, op := range k.ops {
		atRoot := op.Request.Path == "/"
		switch {
		case !speaksOfTree(op):
			return false
		case isListing(op.Request.Op) && atRoot:
			rooted, unread = op.Outcome == history.OK, unread+len(op.Reply.Children)
			if slices.Contains(op.Reply.Children, systemName) {
				unread--
			}
		case isListing(op.Request.Op):
			unlisted, unread = unlisted-1, unread+len(op.Reply.Children)
		case op.Request.Op == zk.OpGetData && !atRoot:
			unread--
			if op.Reply.Stat.NumChildren > 0 {
				unlisted++
			}
		}
	}
	return rooted && unread <= 0 && unlisted <= 0
}

func (k *walk) index(w *witness) {
	k.data, k.listings, k.listed = map[*node]*history.Op{}, map[*node]*history.Op{}, map[*node]bool{}
	for _, op := range k.ops {
		n := w.node(op.Request.Path)
		switch {
		case op.Request.Op == zk.OpGetData && (op.Outcome == history.OK || op.Reply.Err == zk.ErrNoNode):
			k.data[n] = op
		case isListing(op.Request.Op) && op.Outcome == history.OK:
			k.listings[n] = op
			for _, name := range op.Reply.Children {
				k.listed[w.node(joinPath(n.path, name))] = true
			}
		}
	}
}

// entry is what the walk found of a node, and false if it cannot say.
func (k *walk) entry(n *node) (entry, bool) {
	e := entry{at: k.barrier.Call}
	if e.op = k.data[n]; e.op != nil {
		e.absent, e.version, e.data = e.op.Outcome != history.OK, e.op.Reply.Stat.Version, e.op.Reply.Data
		return e, true
	}
	e.absent = true
	for ; n.parent != nil && !k.listed[n]; n = n.parent {
		if e.op = k.listings[n.parent]; e.op != nil {
			return e, true
		}
		if e.op = k.data[n.parent]; e.op != nil {
			return e, e.op.Reply.Stat.NumChildren == 0
		}
	}
	return e, false
}

// compareWalks looks for servers that end with different trees. Walks are not
// simultaneous, so a node is compared only if it has not changed since before the other's read.
func (w *witness) compareWalks(walks []*walk, found *findings) {
	for _, one := range walks {
		for _, op := range one.ops {
			if op.Request.Op != zk.OpGetData || op.Outcome != history.OK || w.unusable != "" {
				continue
			}
			n := w.node(op.Request.Path)
			for _, other := range walks {
				e, known := other.entry(n)
				if !known || n.top.horizon == 0 || other.server == one.server || !unlikeEarlier(op, e) {
					continue
				}
				found.add(diverged, func() Violation {
					return w.violation("", n.path, fmt.Sprintf("At the end, node %d had %s as %.40q, version %d, while node %d %s.",
						one.server, n.path, op.Reply.Data, op.Reply.Stat.Version, other.server, e.describe()), op.ID, e.op.ID)
				})
				break
			}
		}
	}
}

// unlikeEarlier reports whether an entry is from while a node was as a read shows it, and yet differs.
func unlikeEarlier(read *history.Op, e entry) bool {
	stat, at := &read.Reply.Stat, e.op.Reply.Zxid
	if at < stat.Mzxid || at > read.Reply.Zxid {
		return false
	}
	return e.absent || e.version != stat.Version || !bytes.Equal(e.data, read.Reply.Data)
}
