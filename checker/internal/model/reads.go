package model

import (
	"bytes"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

func (t *Tree) read(r *zk.Request, reply *zk.Reply, n *Node) *Mismatch {
	if r.Op == zk.OpGetEphemerals {
		return t.compareEphemerals(r, reply)
	}
	t.Consulted, t.Txn.told = t.Consulted[:0], reply.Err
	code := zk.OK
	switch {
	case !t.present(n):
		code = zk.ErrNoNode
	case r.Op == zk.OpExists && reply.Err == zk.OK && !t.Header.Claimed(history.ExistsNeedsRead):
	case r.Op == zk.OpGetACL && t.allowed(n, zk.PermAdmin):
	case !t.allowed(n, zk.PermRead):
		code = zk.ErrNoAuth
	}
	if code != reply.Err {
		return t.wrongCode(r, reply, n, code)
	}
	if code != zk.OK {
		return nil
	}
	if IsListing(r.Op) {
		if m := t.compareChildren(r, reply, n); m != nil {
			return m
		}
	}
	if m := t.compareStat(r, reply, n); m != nil {
		return m
	}
	switch r.Op {
	case zk.OpGetData:
		if !bytes.Equal(reply.Data, n.Data()) {
			return t.differs(r, reply, n, Content)
		}
	case zk.OpGetACL:
		admin := t.Permits(*n.ACL, zk.PermAdmin, t.Txn.Op)
		if (admin == No || !sameACL(*n.ACL, reply.ACL, false)) && (admin == Yes || !sameACL(*n.ACL, reply.ACL, true)) {
			return t.differs(r, reply, n, Access)
		}
	case zk.OpGetAllChildrenNumber:
		return t.compareDescendants(r, reply, n)
	}
	return nil
}

func (t *Tree) compareStat(r *zk.Request, reply *zk.Reply, n *Node) *Mismatch {
	if shown := StatOf(r, reply); shown != nil {
		if a := t.unlike(n, shown, ShownByStat); a != 0 {
			return t.differs(r, reply, n, a)
		}
	}
	return nil
}

// mayLackSystemNode reports whether a node is the root of a server that need not have /zookeeper.
func (t *Tree) mayLackSystemNode(n *Node) bool {
	return n == t.Root && !t.Header.Claimed(history.ExactZxids)
}

// unlike returns the first of the given aspects in which a node is not as a Stat shows it, or zero.
func (t *Tree) unlike(n *Node, shown *zk.Stat, among Aspect) Aspect {
	model := n.Stat()
	if t.mayLackSystemNode(n) {
		if shown.NumChildren == model.NumChildren-1 {
			model.NumChildren--
		}
		if shown.Cversion == model.Cversion+1 {
			model.Cversion++ // Apache's root starts at -1, for the child that it was not given by a create
		}
	}
	switch {
	case !n.Exists, among&Life != 0 && (shown.Czxid != model.Czxid || shown.EphemeralOwner != model.EphemeralOwner):
		return Life
	case among&Content != 0 && (shown.Mzxid != model.Mzxid || shown.Version != model.Version || shown.DataLength != model.DataLength):
		return Content
	case among&Children != 0 && (shown.Pzxid != model.Pzxid || shown.Cversion != model.Cversion || shown.NumChildren != model.NumChildren):
		return Children
	case among&ACLVersion != 0 && shown.Aversion != model.Aversion:
		return ACLVersion
	}
	return 0
}

func (t *Tree) compareChildren(r *zk.Request, reply *zk.Reply, n *Node) *Mismatch {
	listed := reply.Children
	if t.mayLackSystemNode(n) && !slices.Contains(listed, SystemName) {
		listed = append(slices.Clip(listed), SystemName)
	}
	if len(listed) < int(n.NumChildren) {
		// After a mass expiry this is asked once for each node that went, so it must not look at them all.
		for _, child := range slices.Backward(n.Live) {
			if t.Work++; !t.Lists(reply, child) && child.Path != "/"+SystemName {
				return t.differs(r, reply, child, Life)
			}
		}
	}
	var names uint64
	for _, name := range listed {
		names += xxhash.Sum64String(name)
	}
	if names == n.Names && len(listed) == int(n.NumChildren) {
		return nil
	}
	paths := make([]string, len(listed))
	for i, name := range listed {
		paths[i] = JoinPath(n.Path, name)
	}
	if odd := t.oddOneOut(n.Live, paths); odd != nil {
		return t.differs(r, reply, odd, Life)
	}
	return t.differs(r, reply, n, 0) // a name is repeated
}

// Lists reports whether a listing of a node's parent has it.
func (t *Tree) Lists(listing *zk.Reply, child *Node) bool {
	const few = 16
	if len(listing.Children) <= few {
		return slices.Contains(listing.Children, child.Name)
	}
	if t.listings[listing] == nil {
		if len(t.listings) >= few {
			clear(t.listings)
		}
		t.Work += len(listing.Children)
		t.listings[listing] = slices.Sorted(slices.Values(listing.Children))
	}
	_, found := slices.BinarySearch(t.listings[listing], child.Name)
	return found
}

// oddOneOut returns a node that is in only one of two lists, or nil.
func (t *Tree) oddOneOut(nodes []*Node, paths []string) *Node {
	t.Work += len(nodes) + len(paths)
	unlisted := make(map[*Node]bool, len(nodes))
	for _, n := range nodes {
		unlisted[n] = true
	}
	for _, path := range paths {
		n := t.Node(path)
		if _, known := unlisted[n]; !known {
			return n
		}
		unlisted[n] = false
	}
	var odd *Node
	for _, n := range nodes {
		if unlisted[n] && (odd == nil || n.Serial < odd.Serial) {
			odd = n
		}
	}
	return odd
}

func (t *Tree) compareEphemerals(r *zk.Request, reply *zk.Reply) *Mismatch {
	if reply.Err != zk.OK || t.Partial {
		return nil
	}
	owned := slices.DeleteFunc(slices.Clone(t.SessionOf(t.Txn.Op).Live), func(n *Node) bool {
		return !strings.HasPrefix(n.Path, r.Path)
	})
	if odd := t.oddOneOut(owned, reply.Children); odd != nil {
		return t.differs(r, reply, odd, Life)
	}
	return nil
}

func (t *Tree) compareDescendants(r *zk.Request, reply *zk.Reply, n *Node) *Mismatch {
	below := []*Node{n}
	for i := 0; i < len(below); i++ {
		below = append(below, below[i].Live...)
	}
	if n == t.Root || int(reply.Count) == len(below)-1 {
		return nil // the root's count includes the server's own nodes
	}
	m := t.differs(r, reply, n, Children)
	for _, descendant := range below[1:] {
		m.Blame = append(m.Blame, Cell{descendant, Life | Children})
	}
	return m
}

// Foreshadows compares one aspect of a node with a later reply, whose Stat says that the aspect last changed now.
func (t *Tree) Foreshadows(n *Node, a Aspect, r *zk.Request, reply *zk.Reply) *Mismatch {
	if a == Children && IsListing(r.Op) && n.Exists {
		// The names say which child is to blame, where the counts would leave every choice of children to be tried.
		if m := t.compareChildren(r, reply, n); m != nil {
			return m
		}
	}
	unlike := t.unlike(n, &reply.Stat, a|Life)
	if unlike == 0 && a == Content && r.Op == zk.OpGetData && !bytes.Equal(reply.Data, n.Data()) {
		unlike = Content
	}
	if unlike != 0 {
		return t.differs(r, reply, n, unlike)
	}
	return nil
}
