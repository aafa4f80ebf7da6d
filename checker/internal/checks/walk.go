package checks

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// walk is one final client's reading of the whole tree, behind a write of its own.
type walk struct {
	session zk.SessionID
	server  int
	barrier *history.Op
	ops     []*history.Op
	// These are filled by index.
	data, listings map[string]*history.Op
	listed         map[string]bool
}

func (d *Durability) walkOf(c *history.Conn) *walk {
	for _, k := range slices.Backward(d.walks) {
		if k.session == c.Session && k.server == c.Node {
			return k
		}
	}
	d.walks = append(d.walks, &walk{session: c.Session, server: c.Node})
	return d.walks[len(d.walks)-1]
}

// begin finds the barrier, and keeps the reads behind it. It reports whether there is one.
func (k *walk) begin() bool {
	i := slices.IndexFunc(k.ops, func(op *history.Op) bool { return op.Request.Op.IsWrite() && model.SpeaksOfTree(op) })
	if i >= 0 {
		k.barrier = k.ops[i]
		k.ops = slices.DeleteFunc(k.ops[i+1:], func(op *history.Op) bool { return !model.IsRead(op.Request.Op) })
	}
	return i >= 0
}

// complete reports whether the walk began at the root, read every node that it heard of, and listed every parent.
func (k *walk) complete() bool {
	unread, unlisted, rooted := 0, 0, false
	for _, op := range k.ops {
		atRoot := op.Request.Path == "/"
		switch {
		case !model.SpeaksOfTree(op):
			return false
		case model.IsListing(op.Request.Op) && atRoot:
			rooted, unread = op.Outcome == history.OK, unread+len(op.Reply.Children)
			if slices.Contains(op.Reply.Children, model.SystemName) {
				unread--
			}
		case model.IsListing(op.Request.Op):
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

func (k *walk) index() {
	k.data, k.listings, k.listed = map[string]*history.Op{}, map[string]*history.Op{}, map[string]bool{}
	for _, op := range k.ops {
		switch path := op.Request.Path; {
		case op.Request.Op == zk.OpGetData && (op.Outcome == history.OK || op.Reply.Err == zk.ErrNoNode):
			k.data[path] = op
		case model.IsListing(op.Request.Op) && op.Outcome == history.OK:
			k.listings[path] = op
			for _, name := range op.Reply.Children {
				k.listed[model.JoinPath(path, name)] = true
			}
		}
	}
}

// witness is the read that says what became of a path, or nil. It is of an ancestor if the node is absent.
func (k *walk) witness(path string) *history.Op {
	if op := k.data[path]; op != nil || !model.WellFormed(path) {
		return op
	}
	for path != "/" && !k.listed[path] {
		path, _ = model.SplitPath(path)
		if op := k.listings[path]; op != nil {
			return op
		}
		if op := k.data[path]; op != nil {
			if op.Reply.Stat.NumChildren > 0 {
				return nil
			}
			return op
		}
	}
	return nil
}

// entry is what the walk found of a node, and false if it cannot say.
func (k *walk) entry(path string) (entry, bool) {
	op := k.witness(path)
	if op == nil {
		return entry{}, false
	}
	e := entry{citation: cite(op), at: k.barrier.Call, absent: op.Request.Path != path || op.Outcome != history.OK}
	if !e.absent {
		e.version, e.data = op.Reply.Stat.Version, op.Reply.Data
	}
	return e, true
}

// compareWalks looks for servers that end with different trees. Walks are not
// simultaneous, so a node is compared only if it has not changed since before the other's read.
func (d *Durability) compareWalks() {
	for _, one := range d.walks {
		for _, op := range one.ops {
			path, stat := op.Request.Path, &op.Reply.Stat
			if op.Request.Op != zk.OpGetData || op.Outcome != history.OK || d.tree.Node(path).Top.JudgedUntil == 0 {
				continue
			}
			for _, other := range d.walks {
				e, known := other.entry(path)
				if !known || other.server == one.server || !e.absent && e.version == stat.Version && bytes.Equal(e.data, op.Reply.Data) {
					continue
				}
				if at := other.witness(path).Reply.Zxid; at < stat.Mzxid || at > op.Reply.Zxid {
					continue
				}
				d.found.Add(Diverged, func() Violation {
					return d.citing("", path, fmt.Sprintf("At the end, node %d had %s as %.40q, version %d, while node %d %s.",
						one.server, path, op.Reply.Data, stat.Version, other.server, e.describe()), cite(op), e.citation)
				})
				break
			}
		}
	}
}
