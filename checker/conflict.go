package checker

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// aspect is a set of the parts of a node's state that change apart from each other.
type aspect uint8

const (
	life       aspect = 1 << iota // whether it exists, since when, and whose it is
	content                       // its data and version
	brood                         // the counts of its children, and pzxid
	aclVersion                    // aversion
	access                        // the ACL itself
	kind                          // whether it is a container or a TTL node
	holdings                      // of a session: which ephemerals it has
	progress                      // of a session: which of its unanswered writes can still commit

	settledByStat = life | content | brood | aclVersion
	wholeNode     = settledByStat | access | kind
)

// cell is some aspects of one node.
type cell struct {
	node   *node
	aspect aspect
}

// conflict is the reason for a failure: from any state that has the same values
// in these cells, the rest of the history cannot be replayed either.
type conflict []cell

func (k *conflict) add(c cell) {
	if c.aspect == 0 {
		return
	}
	for i := range *k {
		if (*k)[i].node == c.node {
			(*k)[i].aspect |= c.aspect
			return
		}
	}
	*k = append(*k, c)
}

func (k *conflict) merge(other []cell) {
	for _, c := range other {
		k.add(c)
	}
}

func mix(h, value uint64) uint64 {
	h = (h ^ value) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

// shape identifies the cells, in whatever order.
func (k conflict) shape() (sum uint64) {
	for _, c := range k {
		sum += mix(mix(1, uint64(c.node.id)), uint64(c.aspect))
	}
	return sum
}

// values identifies what the cells hold now.
func (k conflict) values() (sum uint64) {
	for _, c := range k {
		sum += c.value()
	}
	return sum
}

func (c cell) value() uint64 {
	n, h := c.node, mix(1, uint64(c.node.id))
	stat := n.stat()
	if c.aspect&life != 0 {
		h = mix(mix(h, uint64(stat.Czxid)), uint64(stat.EphemeralOwner))
	}
	if c.aspect&(content|progress) != 0 {
		h = mix(mix(mix(h, uint64(stat.Mzxid)), uint64(stat.Version)), uint64(n.written))
		h = mix(h, xxhash.Sum64(n.data()))
	}
	if c.aspect&brood != 0 {
		h = mix(mix(mix(h, uint64(stat.Pzxid)), uint64(stat.Cversion)), uint64(stat.NumChildren))
	}
	if c.aspect&aclVersion != 0 {
		h = mix(h, uint64(stat.Aversion))
	}
	if c.aspect&access != 0 && n.exists {
		for _, entry := range *n.acl {
			h = mix(mix(h, uint64(entry.Perms)), xxhash.Sum64String(entry.ID))
		}
	}
	if c.aspect&kind != 0 {
		h = mix(h, uint64(n.ttl))
	}
	if c.aspect&holdings != 0 {
		for _, owned := range n.live {
			h += mix(1, uint64(owned.id))
		}
	}
	return mix(h, 0)
}

// regress turns a conflict about the state after an answered op into one about
// the state before it. What the reply showed drops out: every state that gets
// past the op has the same values there, so no earlier choice is to blame.
func (w *witness) regress(k conflict, s *step) conflict {
	op := &w.Ops[s.ref]
	if op.Request.Op == zk.OpCloseSession {
		owner := w.sessionOf(op)
		if slices.ContainsFunc(k, func(c cell) bool { return c.aspect&brood != 0 && slices.Contains(w.ownsUnder[owner], c.node) }) {
			k.add(cell{&owner.node, holdings})
		}
		return k
	}
	if s.node != nil && !slices.ContainsFunc(k, func(c cell) bool { return c.node.top == s.node.top || s.node == w.root }) {
		return k
	}
	w.eachSighting(op, s.node, func(n *node, r *zk.Request, reply *zk.Reply) {
		settled := w.settledBy(op, n, r, reply)
		childrenShown := isListing(r.Op) || settled&brood != 0 && n.children == 0 && s.node != nil
		for i := range k {
			switch c := &k[i]; {
			case c.node == n:
				c.aspect &^= settled
			case c.node.parent == n && childrenShown && !c.node.exists:
				c.aspect = 0
			}
		}
	})
	return slices.DeleteFunc(k, func(c cell) bool { return c.aspect == 0 })
}

func (w *witness) settledBy(op *history.Op, n *node, r *zk.Request, reply *zk.Reply) aspect {
	switch {
	case reply.Err == zk.ErrNoNode || r.Op == zk.OpDelete || r.Op.IsCreate():
		return wholeNode
	case r.Op == zk.OpSetACL, r.Op == zk.OpGetACL && n.exists && w.permits(*n.acl, zk.PermAdmin, op) == yes:
		return settledByStat | access
	case statOf(r, reply) != nil:
		return settledByStat
	}
	return 0
}

// dropFixed drops the cells that no candidate could have changed before a zxid.
func dropFixed(k conflict, zxid zk.Zxid) conflict {
	return slices.DeleteFunc(k, func(c cell) bool {
		open := false
		c.node.eachWriter(func(w *writer) { open = open || w.from < zxid && w.aspects&c.aspect != 0 })
		return !open && c.aspect&progress == 0
	})
}
