package checker

import "slices"

// choice is a state within a gap, from which more than one way on has been tried.
type choice struct {
	gap  *gap
	mark int // the length of the trail in that state
	// base is why applying nothing more fails, and failed why applying each candidate does.
	base    conflict
	failed  map[*candidate]conflict
	current *candidate
	// naming is what the effects of current depend on.
	naming conflict
	// hasty is set if some of these reasons hold only without the unlikely candidates.
	hasty bool
}

// deadEnds are values of the same cells from which one gap is known to lead nowhere.
type deadEnds struct {
	cells  conflict
	shape  uint64
	values map[uint64]bool
}

// backtrack goes back from a step that failed to the last gap with something
// new to try, and tries it. It returns the step to go on from, and false if there was no such gap.
func (w *witness) backtrack(failed int, k conflict) (int, bool) {
	k = dropFixed(k, w.steps[failed].zxid+1)
	for at := failed - 1; at >= 0; at-- {
		if len(k) == 0 {
			return at + 1, false
		}
		w.work++
		switch s := &w.steps[at]; s.kind {
		case opStep:
			if !w.skips(s) {
				k = w.regress(k, s)
			}
			mark := len(w.trail)
			for mark > 0 && w.trail[mark-1].step == int32(at) {
				mark--
			}
			w.undoTo(mark)
		case gapStep:
			var ok bool
			if k, ok = w.rechoose(&w.gaps[s.ref], k); ok {
				return at + 1, true
			}
			k = dropFixed(k, s.zxid)
		}
	}
	return 0, false
}

// rechoose changes what is applied in a gap, after what followed has failed.
// If every way is spent, it empties the gap and says why.
func (w *witness) rechoose(g *gap, k conflict) (conflict, bool) {
	if !g.single || !w.choosingIn(g) {
		c := &choice{gap: g, mark: len(w.trail), base: k}
		var ok bool
		if k, ok = w.advance(c); ok {
			return nil, true
		}
	}
	for w.choosingIn(g) {
		c := w.choices[len(w.choices)-1]
		w.choices = w.choices[:len(w.choices)-1]
		switch innocent := w.retract(c, k); {
		case innocent && !g.single:
			continue // the state before it is a dead end for the same reason
		case innocent:
			c.base = k
			if c.hasty && w.thorough {
				c.failed, c.hasty = map[*candidate]conflict{c.current: c.failed[c.current]}, false
			}
		case c.hasty && w.thorough:
			return nil, true // go on from here afresh, with nothing more applied
		}
		var ok bool
		if k, ok = w.advance(c); ok {
			return nil, true
		}
	}
	return k, false
}

func (w *witness) choosingIn(g *gap) bool {
	return len(w.choices) > 0 && w.choices[len(w.choices)-1].gap == g
}

// retract undoes a choice's candidate, and reports whether that left the cells to blame as they were.
func (w *witness) retract(c *choice, k conflict) (innocent bool) {
	after := k.values()
	w.undoTo(c.mark)
	reason := slices.Clone(k)
	if s := c.current.session; s != nil {
		for i := range reason {
			if reason[i].node == &s.node {
				reason[i].aspect &^= progress // the candidate set it, whatever it was before
			}
		}
	}
	reason.merge(c.naming)
	c.failed[c.current] = reason
	return k.values() == after
}

// advance applies the next candidate that could mend a choice's failures. If none is left, it returns their joint reason.
func (w *witness) advance(c *choice) (conflict, bool) {
	c.hasty = c.hasty || !w.thorough
	for {
		k, next := w.untried(c)
		if next == nil {
			if c.failed != nil {
				w.noteDeadEnd(c.gap.step, k)
			}
			return k, false
		}
		if c.failed == nil {
			c.failed = map[*candidate]conflict{}
		}
		applied, blame := w.attempt(next, c.gap)
		if !applied {
			c.failed[next] = blame
			continue
		}
		c.current, c.naming = next, blame
		if known, dead := w.deadEnd(c.gap.step); dead && !c.gap.single {
			w.retract(c, known)
			continue
		}
		w.choices = append(w.choices, c)
		return nil, true
	}
}

// untried joins the reasons why a choice has failed so far. It also returns the
// most promising candidate that could change one of those cells, if any is yet to be tried.
func (w *witness) untried(c *choice) (k conflict, next *candidate) {
	k = slices.Clone(c.base)
	var merged []*candidate
	for grew := true; grew && next == nil; {
		grew = false
		for i := 0; i < len(k); i++ {
			blamed := k[i]
			blamed.node.eachWriter(func(wr *writer) {
				// Moving a session on can only rule more of its writes out.
				if wr.aspects&blamed.aspect&^progress == 0 || !wr.fits(c.gap) || !w.thorough && wr.unlikely(c.gap) {
					return
				}
				w.work++
				if wr.aspects == wholeNode && wr.endsSession() && blamed.node.owner != wr.session {
					grew = grew || k[i].aspect&life == 0
					k[i].aspect |= life // it is for this that the session's end would leave the node alone
					return
				}
				if reason, tried := c.failed[wr.candidate]; !tried {
					if next == nil || likelier(wr.candidate, next) {
						next = wr.candidate
					}
				} else if !slices.Contains(merged, wr.candidate) {
					merged, grew = append(merged, wr.candidate), true
					k.merge(reason)
				}
			})
		}
	}
	return k, next
}

// likelier orders candidates as they most often commit: writes as they were sent, then expiries and reapings.
func likelier(a, b *candidate) bool {
	if a.op != nil && b.op != nil {
		return a.op.ID < b.op.ID
	}
	return a.op != nil
}

func (w *witness) noteDeadEnd(at int32, k conflict) {
	if w.deadEnds == nil {
		w.deadEnds = map[int32][]*deadEnds{}
	}
	shape := k.shape()
	i := slices.IndexFunc(w.deadEnds[at], func(d *deadEnds) bool { return d.shape == shape })
	if i < 0 {
		i = len(w.deadEnds[at])
		w.deadEnds[at] = append(w.deadEnds[at], &deadEnds{slices.Clone(k), shape, map[uint64]bool{}})
	}
	w.deadEnds[at][i].values[k.values()] = true
}

func (w *witness) deadEnd(at int32) (conflict, bool) {
	for _, d := range w.deadEnds[at] {
		if w.work++; d.values[d.cells.values()] {
			return slices.Clone(d.cells), true
		}
	}
	return nil, false
}
