package model

import (
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// These apply the transactions that no client was told of. Each reports whether
// it can commit now. If not, the caller must undo the trail, and the last of Consulted says why.

// Commit applies an unanswered write.
func (t *Tree) Commit(op *history.Op) bool {
	// A session's writes commit in the order sent, and none after its end.
	s := t.SessionOf(op)
	if t.Consult(&s.Node, Progress); t.over(s) || s.Version > int32(op.ID) {
		return false
	}
	code := zk.OK
	EachPart(op, func(r *zk.Request, _ *zk.Reply) {
		if code == zk.OK {
			code, _ = t.write(r, t.Target(r))
		}
	})
	t.set(&s.Node, State{Version: int32(op.ID) + 1}, 0)
	return code == zk.OK
}

// Expire ends a session, by a timeout or by an unanswered close. It refuses if that would change no node.
func (t *Tree) Expire(s *Session) bool {
	if t.Consult(&s.Node, Progress); t.over(s) || t.Txn.Op != nil && s.Version > int32(t.Txn.Op.ID) {
		return false
	}
	t.Consulted, t.Naming = t.Consulted[:0], append(t.Naming, Cell{&s.Node, Ephemerals})
	if len(s.Live) == 0 {
		return false
	}
	t.End(s)
	return true
}

// Reap deletes a container or a TTL node that has no children, if it is old enough.
func (t *Tree) Reap(n *Node, oldEnough func(*State) bool) bool {
	if !t.present(n) {
		return false
	}
	if t.Consult(n, Children); n.NumChildren > 0 {
		return false
	}
	if t.Consult(n, Kind); n.TTL == Forever {
		return false
	}
	if t.Consult(n, Kind|Children|Content); !oldEnough(&n.State) {
		return false
	}
	t.remove(n)
	return true
}

// Flicker counts a child that came and went unseen. The tally, a node outside the tree, allows so many at most.
func (t *Tree) Flicker(parent, tally *Node, most int) bool {
	t.Naming = append(t.Naming, Cell{tally, Content})
	if !t.present(parent) || int(tally.Version) >= most {
		return false
	}
	counted := parent.State
	counted.Created++
	t.set(parent, counted, 0)
	t.set(tally, State{Version: tally.Version + 1}, 0)
	return true
}
