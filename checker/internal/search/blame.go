package search

import (
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// regress turns a conflict about the state after an answered op into one about
// the state before it. What the reply showed drops out: every state that gets
// past the op has the same values there, so no earlier choice is to blame.
func (s *Search) regress(k model.Conflict, at *step) model.Conflict {
	op := at.op
	if op.Request.Op == zk.OpCloseSession {
		owner := s.SessionOf(op)
		if slices.ContainsFunc(k, func(c model.Cell) bool {
			return c.Aspect&model.Children != 0 && slices.Contains(s.logOf(owner).ownsUnder, c.Node)
		}) {
			k.Add(model.Cell{Node: &owner.Node, Aspect: model.Ephemerals})
		}
		return k
	}
	if at.node != nil && !slices.ContainsFunc(k, func(c model.Cell) bool { return c.Node.Top == at.node.Top || at.node == s.Root }) {
		return k
	}
	s.eachSighting(op, at.node, func(n *model.Node, r *zk.Request, reply *zk.Reply) {
		settled := s.settledBy(op, n, r, reply)
		childrenShown := model.IsListing(r.Op) || settled&model.Children != 0 && n.NumChildren == 0 && at.node != nil
		for i := range k {
			switch c := &k[i]; {
			case c.Node == n:
				c.Aspect &^= settled
			case c.Node.Parent == n && childrenShown && !c.Node.Exists:
				c.Aspect = 0
			}
		}
	})
	return slices.DeleteFunc(k, func(c model.Cell) bool { return c.Aspect == 0 })
}

func (s *Search) settledBy(op *history.Op, n *model.Node, r *zk.Request, reply *zk.Reply) model.Aspect {
	switch {
	case reply.Err == zk.ErrNoNode || r.Op == zk.OpDelete || r.Op.IsCreate():
		return model.WholeNode
	case r.Op == zk.OpSetACL, r.Op == zk.OpGetACL && n.Exists && s.Permits(*n.ACL, zk.PermAdmin, op) == model.Yes:
		return model.ShownByStat | model.Access
	case model.StatOf(r, reply) != nil:
		return model.ShownByStat
	}
	return 0
}

// dropFixed drops the cells that no candidate could have changed before a step, which has some zxid.
func (s *Search) dropFixed(k model.Conflict, step int, zxid zk.Zxid) model.Conflict {
	return slices.DeleteFunc(k, func(c model.Cell) bool {
		open := c.Aspect&model.Progress != 0
		eachWriter(c.Node, func(w *writer) { open = open || w.from < zxid && w.aspects&c.Aspect != 0 })
		if !open {
			s.noteGuess(c, step)
		}
		return !open
	})
}

// noteGuess keeps a mismatch from being called a violation, if a cell to blame comes from a guess that can no longer be taken back.
func (s *Search) noteGuess(c model.Cell, step int) {
	notes := notesOf(c.Node)
	if s.deepest != nil && (c.Aspect&model.Children != 0 && notes.countsGuessed && notes.sightingAfter(int32(step)-1) == 0 ||
		c.Aspect&model.Progress != 0 && notes.log != nil && s.guessedEnds[notes.log.session.ID]) {
		s.deepest.guessed = true
	}
}
