package search

import (
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
)

// choice is a state within a gap, from which more than one way on has been tried.
type choice struct {
	gap  *gap
	mark int // the length of the trail in that state
	// base is why applying nothing more fails, and failed why applying each candidate does.
	base    model.Conflict
	failed  map[*candidate]model.Conflict
	current *candidate
	// naming is what the effects of current depend on.
	naming model.Conflict
	// skipped is set if unlikely candidates were passed over, so that some of these reasons may not hold with them.
	skipped bool
}

// deadEnds are values of the same cells from which one gap is known to lead nowhere.
type deadEnds struct {
	cells  model.Conflict
	shape  uint64
	values map[uint64]bool
}

// backtrack goes back from a step that failed to the last gap with something
// new to try, and tries it. It returns the step to go on from, and false if there was no such gap.
func (s *Search) backtrack(failed int, k model.Conflict) (int, bool) {
	k = s.dropFixed(k, failed, s.steps[failed].zxid+1)
	for at := failed - 1; at >= 0; at-- {
		if len(k) == 0 {
			return at + 1, false
		}
		s.Work++
		switch passed := &s.steps[at]; passed.kind {
		case opStep:
			if !s.skips(passed) {
				k = s.regress(k, passed)
			}
			mark := len(s.Trail)
			for mark > 0 && s.Trail[mark-1].Step == int32(at) {
				mark--
			}
			s.UndoTo(mark)
		case gapStep:
			var ok bool
			if k, ok = s.rechoose(&s.gaps[passed.gap], k); ok {
				return at + 1, true
			}
			k = s.dropFixed(k, at, passed.zxid)
		}
	}
	for _, c := range k {
		s.noteGuess(c, 0)
	}
	return 0, false
}

// rechoose changes what is applied in a gap, after what followed has failed.
// If every way is spent, it empties the gap and says why.
func (s *Search) rechoose(g *gap, k model.Conflict) (model.Conflict, bool) {
	if !g.single || !s.choosingIn(g) {
		c := &choice{gap: g, mark: len(s.Trail), base: k}
		var ok bool
		if k, ok = s.advance(c); ok {
			return nil, true
		}
	}
	for s.choosingIn(g) {
		c := s.choices[len(s.choices)-1]
		s.choices = s.choices[:len(s.choices)-1]
		switch innocent := s.retract(c, k); {
		case innocent && !g.single:
			continue // the state before it is a dead end for the same reason
		case innocent:
			c.base = k
			if c.skipped && s.thorough {
				c.failed, c.skipped = map[*candidate]model.Conflict{c.current: c.failed[c.current]}, false
			}
		case c.skipped && s.thorough:
			return nil, true // go on from here afresh, with nothing more applied
		}
		var ok bool
		if k, ok = s.advance(c); ok {
			return nil, true
		}
	}
	return k, false
}

func (s *Search) choosingIn(g *gap) bool {
	return len(s.choices) > 0 && s.choices[len(s.choices)-1].gap == g
}

// retract undoes a choice's candidate, and reports whether that left the cells to blame as they were.
func (s *Search) retract(c *choice, k model.Conflict) (innocent bool) {
	after := k.Values()
	s.UndoTo(c.mark)
	reason := slices.Clone(k)
	if session := c.current.session; session != nil {
		for i := range reason {
			if reason[i].Node == &session.Node {
				reason[i].Aspect &^= model.Progress // the candidate set it, whatever it was before
			}
		}
	}
	reason.Merge(c.naming)
	c.failed[c.current] = reason
	return k.Values() == after
}

// advance applies the next candidate that could mend a choice's failures. If none is left, it returns their joint reason.
func (s *Search) advance(c *choice) (model.Conflict, bool) {
	c.skipped = c.skipped || !s.thorough
	var queue []*candidate
	for {
		if len(queue) == 0 {
			var k model.Conflict
			if k, queue = s.untried(c); len(queue) == 0 {
				if c.failed != nil {
					s.noteDeadEnd(c.gap.step, k)
				}
				return k, false
			}
		}
		next := queue[0]
		queue = queue[1:]
		if _, tried := c.failed[next]; tried {
			continue
		}
		s.Work++
		if c.failed == nil {
			c.failed = map[*candidate]model.Conflict{}
		}
		if s.deepest != nil {
			s.deepest.tried[next] = true
		}
		applied, blame := s.attempt(next, c.gap)
		if !applied {
			c.failed[next] = blame
			continue
		}
		c.current, c.naming = next, blame
		if known, dead := s.deadEnd(c.gap.step); dead && !c.gap.single {
			s.retract(c, known)
			continue
		}
		if s.choices = append(s.choices, c); s.deepest != nil && len(s.choices) > s.deepest.depth {
			s.deepest.depth, s.deepestWork = len(s.choices), s.Work // a mismatch that calls for many gets a budget for each
		}
		return nil, true
	}
}

// untried joins the reasons why a choice has failed so far. It also returns what to try next, of the candidates that could
// change one of those cells: the first write to be sent or, if no write is left, every expiry and reaping.
func (s *Search) untried(c *choice) (k model.Conflict, next []*candidate) {
	k = slices.Clone(c.base)
	merged := map[*candidate]bool{}
	short, of := s.shortfall(c.gap)
	for grew := true; grew && next == nil; {
		grew = false
		for i := 0; i < len(k); i++ {
			blamed := k[i]
			eachWriter(blamed.Node, func(wr *writer) {
				// Moving a session on can only rule more of its writes out.
				if wr.aspects&blamed.Aspect&^model.Progress == 0 || !wr.fits(c.gap) || !s.thorough && wr.unlikely(c.gap) {
					return
				}
				if s.Work++; short > 1 && blamed.Node == of && wr.fallsShort(short) {
					// The gap has room for one transaction, so the rest must come before it.
					k.Add(model.Cell{Node: of, Aspect: model.Life | model.Children})
					return
				}
				if wr.aspects == model.WholeNode && wr.endsSession() && blamed.Node.Owner != wr.session {
					grew = grew || k[i].Aspect&model.Life == 0
					k[i].Aspect |= model.Life // it is for this that the session's end would leave the node alone
					return
				}
				if reason, tried := c.failed[wr.candidate]; !tried {
					next = prefer(next, wr.candidate)
				} else if !merged[wr.candidate] {
					merged[wr.candidate], grew = true, true
					k.Merge(reason)
				}
			})
		}
	}
	return k, next
}

// prefer orders candidates as they most often commit: writes as they were sent, then expiries and reapings.
func prefer(next []*candidate, c *candidate) []*candidate {
	switch {
	case len(next) > 0 && next[0].op != nil && (c.op == nil || c.op.ID >= next[0].op.ID):
		return next
	case c.op != nil:
		return append(next[:0], c)
	}
	return append(next, c)
}

func (s *Search) noteDeadEnd(at int32, k model.Conflict) {
	if s.deadEnds == nil {
		s.deadEnds = map[int32][]*deadEnds{}
	}
	shape := k.Shape()
	i := slices.IndexFunc(s.deadEnds[at], func(d *deadEnds) bool { return d.shape == shape })
	if i < 0 {
		i = len(s.deadEnds[at])
		s.deadEnds[at] = append(s.deadEnds[at], &deadEnds{slices.Clone(k), shape, map[uint64]bool{}})
	}
	s.deadEnds[at][i].values[k.Values()] = true
}

func (s *Search) deadEnd(at int32) (model.Conflict, bool) {
	for _, d := range s.deadEnds[at] {
		if s.Work++; d.values[d.cells.Values()] {
			return slices.Clone(d.cells), true
		}
	}
	return nil, false
}
