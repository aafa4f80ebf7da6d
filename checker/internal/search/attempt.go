package search

import (
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/zk"
)

// attempt applies a candidate in a gap. If it cannot go there, the model is left as it was, and blame says why.
func (s *Search) attempt(c *candidate, g *gap) (applied bool, blame model.Conflict) {
	mark := len(s.Trail)
	applied = s.apply(c, g) && s.foreseeable(mark, g)
	blame.Merge(s.Naming)
	if !applied {
		s.UndoTo(mark)
		if len(s.Consulted) > 0 {
			blame.Add(s.Consulted[len(s.Consulted)-1])
		}
	}
	return applied, blame
}

func (s *Search) apply(c *candidate, g *gap) bool {
	s.Begin(model.Txn{Step: g.step, Zxid: g.Zxid, Op: c.op})
	switch {
	case c.reaps != nil:
		return s.Reap(c.reaps, func(node *model.State) bool { return s.clock.OldEnough(node, g.until) })
	case c.flicker != nil:
		return s.Flicker(c.flicker.parent, c.flicker.tally, len(c.flicker.creates))
	case c.endsSession():
		return s.Expire(c.session)
	}
	return s.Commit(c.op)
}

// foreseeable reports whether the next Stat of each node changed since mark
// leaves room for that change. It only prunes: the replay would fail there anyway.
func (s *Search) foreseeable(mark int, g *gap) bool {
	s.Consulted = s.Consulted[:0]
	for i := mark; i < len(s.Trail); i++ {
		n := s.Trail[i].Node
		if s.Trail[i].Event == zk.NodeDeleted && s.listedLater(n, g) {
			return false
		}
		next := s.nextStat(n, g.step, g.Zxid)
		if next == nil {
			continue
		}
		if rulesOut(next, s.Trail[i].Event, g.Zxid) {
			return false
		}
		now := n.Stat()
		switch {
		case now.Czxid != next.Czxid:
		case now.Version > next.Version:
			s.Consult(n, model.Life|model.Content)
		case now.Cversion > next.Cversion:
			s.Consult(n, model.Life|model.Children)
		case now.Aversion > next.Aversion:
			s.Consult(n, model.Life|model.ACLVersion)
		}
		if len(s.Consulted) > 0 {
			return false
		}
	}
	return true
}

// listedLater reports whether the next listing after a gap has a node that nothing could have made again.
func (s *Search) listedLater(n *model.Node, g *gap) bool {
	notes, listings := notesOf(n), notesOf(n.Parent).listings
	i, _ := slices.BinarySearch(listings, g.step)
	if i == len(listings) || s.steps[listings[i]].node == nil || !s.trusted(n, listings[i]) {
		return false
	}
	next := notes.sightingAfter(g.step)
	made := n.Exists || next < len(notes.sightings) && notes.sightings[next].step < listings[i]
	eachWriter(n, func(w *writer) { made = made || w.event == zk.NodeCreated })
	return !made && s.Lists(&s.steps[listings[i]].op.Reply, n)
}

// shortfall is the most changes to any one node's children that a gap's needs still call for, and that node.
func (s *Search) shortfall(g *gap) (most int, of *model.Node) {
	for _, need := range g.needs {
		if !s.binds(need, g) || need.node == s.Root {
			continue
		}
		now := need.node.Stat()
		if short := int(need.reply.Stat.Cversion - now.Cversion); need.aspect == model.Children && now.Czxid == need.reply.Stat.Czxid && short > most {
			most, of = short, need.node
		}
	}
	return most, of
}

// fallsShort reports whether a candidate cannot make so many changes to children.
func (c *candidate) fallsShort(changes int) bool {
	return len(c.effects) < changes && c.flicker == nil && !slices.ContainsFunc(c.effects, func(e effect) bool { return e.prefix != "" })
}

// nextStat is the first Stat of a node after a step, if that is of a node as old as the step's zxid.
func (s *Search) nextStat(n *model.Node, step int32, zxid zk.Zxid) *zk.Stat {
	notes := notesOf(n)
	i := notes.sightingAfter(step)
	if i == len(notes.sightings) {
		return nil
	}
	next := notes.sightings[i]
	if next.stat == nil || next.stat.Czxid > zxid || !s.trusted(n, next.step) {
		return nil
	}
	return next.stat
}

// trusted reports whether the replay holds a step's reply to what it says of a node.
func (s *Search) trusted(n *model.Node, step int32) bool {
	at := &s.steps[step]
	return at.zxid < n.Top.JudgedUntil && !s.excused[at.op.ID]
}

// rulesOut reports whether a later Stat shows that a node had no such change at a zxid, nor any since.
func rulesOut(later *zk.Stat, event zk.EventType, zxid zk.Zxid) bool {
	switch event {
	case zk.NodeCreated, zk.NodeDeleted:
		return later.Czxid < zxid
	case zk.NodeDataChanged:
		return later.Mzxid < zxid
	case zk.NodeChildrenChanged:
		return later.Pzxid < zxid
	}
	return false
}
