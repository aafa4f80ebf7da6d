package search

import (
	"slices"
	"sort"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// flicker stands for the children of one parent that may have been created and deleted with no
// client the wiser. Only the parent's cversion could tell, and nobody may read that for hours.
type flicker struct {
	parent, tally *model.Node
	creates       map[*candidate]bool
}

// LetGo ends a round. It keeps the last few ops and all from a zxid on, and of the rest only what open questions hold.
// It reports whether the past grew.
func (s *Search) LetGo(last int, from zk.Zxid) bool {
	end := s.chooseCut(last, min(from, s.oldestToCome()))
	if end == 0 {
		s.UndoTo(0)
		return false
	}
	h := holding{Search: s, end: end, applied: s.applications(), guesses: map[*model.Node][]*model.Change{}, exact: map[int32]bool{}}
	for _, a := range h.applied {
		for i := range a.changes {
			if c := &a.changes[i]; a.exact {
				h.exact[int32(a.mark+i)] = true
			} else {
				h.guesses[c.Node] = append(h.guesses[c.Node], c)
			}
		}
	}
	candidates := slices.Concat(s.writes, s.reapers)
	for _, log := range s.sessions {
		if log.expiry != nil {
			candidates = append(candidates, log.expiry)
		}
	}
	h.hold(candidates)

	h.ageFlickers()
	h.remember()
	for _, c := range candidates {
		h.passOver(c)
	}
	for i := range h.applied {
		if a := &h.applied[i]; !a.held {
			h.takeIn(a)
		}
	}
	h.keepChanges()
	h.shrinkWindow()
	h.dropCandidates()
	return true
}

// chooseCut returns the first step that stays in the window whatever is settled, or zero if the past cannot grow.
func (s *Search) chooseCut(last int, from zk.Zxid) int32 {
	for i, p := range s.ops {
		if !p.replayed || i >= len(s.ops)-last || p.op.Return >= s.through-s.behind {
			from = min(from, p.zxid)
			break
		}
	}
	end := sort.Search(len(s.steps), func(i int) bool { return s.steps[i].zxid >= from })
	for end > 0 && s.steps[end-1].kind != opStep {
		end--
	}
	if end == 0 || s.steps[end-1].zxid <= s.cut {
		return 0
	}
	return int32(end)
}

func (h *holding) newCut() zk.Zxid { return h.steps[h.end-1].zxid }

// remember keeps of each node what checks will ask about its past.
func (h *holding) remember() {
	for _, n := range h.touched {
		notes := notesOf(n)
		first := min(h.end, notes.held.self)
		if i := notes.sightingAfter(first-1) - 1; i >= 0 {
			notes.lastSighting, notes.countsGuessed = h.sighting(notes.sightings[i]), false
		}
		for i := h.changesBefore(n, h.end) - 1; i >= 0; i-- {
			if at := &h.steps[h.Trail[notes.changes[i]].Step]; at.kind == opStep && !at.held && at.op.Request.Op != zk.OpCloseSession {
				notes.lastWrite = at.op
				break
			}
		}
	}
}

// passOver gives up the gaps in which it no longer matters whether a candidate committed.
func (h *holding) passOver(c *candidate) {
	if c.pinned || c.settled == noStep {
		return
	}
	from := h.steps[c.settled].zxid + 1
	if at := &h.steps[c.settled]; at.kind != opStep {
		from = h.gaps[at.gap].End
	}
	last := min(from, c.before) - 1
	if i, _ := h.pastSpan(c.from); c.from <= last && (i < len(h.past) && h.past[i].Zxid <= last || h.fitsBy(c, noStep, c.settled)) {
		for _, e := range c.effects {
			h.noteDoubt(c, e, last)
		}
	}
	c.from = max(c.from, from)
}

// fitsBy reports whether a candidate fits a gap after one step and by another.
func (s *Search) fitsBy(c *candidate, after, through int32) bool {
	g := s.firstGap(c, after)
	return g != nil && g.step <= through
}

func (h *holding) noteDoubt(c *candidate, e effect, last zk.Zxid) {
	notes := h.note(e.node)
	if notes.doubted = max(notes.doubted, last); e.prefix != "" {
		notes.sequentialsDoubted = max(notes.sequentialsDoubted, last)
	}
	if e.event != zk.NodeCreated && e.event != zk.NodeDeleted {
		return
	}
	parent := e.parent()
	notes = h.note(parent)
	notes.doubted = max(notes.doubted, last)
	if e.event == zk.NodeCreated && h.mayGoUnseen(e) && !h.takesIn(c) && h.fitsBy(c, h.lastCounted(parent, h.end), c.settled) {
		if notes.flicker == nil {
			notes.flicker = &candidate{flicker: &flicker{parent, h.Outside(), map[*candidate]bool{}}, from: c.from}
			h.flickers = append(h.flickers, notes.flicker)
		}
		f := notes.flicker
		f.flicker.creates[c], f.from, f.before, notes.countsGuessed = true, min(f.from, c.from), max(f.before, last+1), true
		if counted := h.lastCounted(parent, h.end); counted != noStep {
			f.from = max(f.from, h.steps[counted].zxid+1)
		}
	}
}

func (h *holding) takesIn(c *candidate) bool {
	return slices.ContainsFunc(h.applied, func(a application) bool { return a.candidate == c && !a.held })
}

// mayGoUnseen reports whether the node that an effect creates could be deleted with no client being told.
func (h *holding) mayGoUnseen(e effect) bool {
	if e.prefix != "" {
		return true
	}
	_, deleted := h.lifeInDoubt(e.node)
	return deleted
}

// ageFlickers drops the flickers that a parent's count has confirmed or refuted.
func (h *holding) ageFlickers() {
	for i := range h.applied {
		if a := &h.applied[i]; a.flicker != nil {
			a.held = a.gap.step > h.lastCounted(a.flicker.parent, h.end)
		}
	}
	h.flickers = slices.DeleteFunc(h.flickers, func(c *candidate) bool {
		if counted := h.lastCounted(c.flicker.parent, h.end); counted != noStep {
			c.from = max(c.from, h.steps[counted].zxid+1)
		}
		if c.from >= c.before {
			h.note(c.flicker.parent).flicker = nil
		}
		return c.from >= c.before
	})
}

// takeIn makes a hidden transaction part of the past.
func (h *holding) takeIn(a *application) {
	h.doubtIfSpent(a.candidate)
	for _, c := range a.changes {
		if c.Event == zk.NodeChildrenChanged && !a.exact && h.lastSeen(c.Node, h.end) < c.Step {
			h.note(c.Node).countsGuessed = true
		}
	}
	switch {
	case a.endsSession():
		h.noteEnd(h.logOf(a.session), h.newCut(), h.endIsProved(a))
	case a.exact:
		a.before = 0
	case a.op != nil:
		a.spent = true
	}
}

// doubtIfSpent is for a candidate that the order needs. If the past has it too, one of the two places is wrong.
func (s *Search) doubtIfSpent(c *candidate) {
	if c.spent {
		s.doubt("the search had taken operation %d (%v) to explain one reply, and let go of the evidence before another called for it", c.op.ID, c.op)
	}
}

// endIsProved reports whether the end of a session deleted a node that is known to have been there, and that nothing else could have deleted.
func (h *holding) endIsProved(a *application) bool {
	return slices.ContainsFunc(a.changes, func(c model.Change) bool {
		alone := c.Event == zk.NodeDeleted && h.firstGuessOf(c.Node, zk.NodeCreated) == nowhere
		eachWriter(c.Node, func(w *writer) {
			alone = alone && (w.event != zk.NodeDeleted || w.session == a.session && w.endsSession() || w.prefix != "")
		})
		return alone
	})
}

func (h *holding) noteEnd(log *sessionLog, by zk.Zxid, proved bool) {
	id := log.session.ID
	if earlier, ended := h.EndedBy[id]; !ended || by < earlier {
		h.EndedBy[id] = by
	}
	if log.expiry = nil; !proved && log.closed == model.EndOfTime {
		h.guessedEnds[id] = true
		return
	}
	for _, c := range log.writes {
		if c.before = min(c.before, by+1); c.endsSession() {
			c.before = 0
		}
	}
}

// keepChanges leaves the tree as the past alone would. What is held is undone, and so must be all after it, to be applied again.
func (h *holding) keepChanges() {
	var again []func() bool
	applied, first := h.applied, len(h.Trail)
	for i := 0; i < len(h.Trail); i++ {
		c := &h.Trail[i]
		at := &h.steps[c.Step]
		var held bool
		var redo func() bool
		switch {
		case len(applied) > 0 && applied[0].mark == i:
			a := &applied[0]
			held, redo, applied = a.held, func() bool { return h.apply(a.candidate, a.gap) }, applied[1:]
		case at.kind != opStep || i > 0 && h.Trail[i-1].Step == c.Step:
			continue
		case i < first && c.Step < h.end && !at.held:
			continue
		default:
			held, redo = at.held || c.Step >= h.end, func() bool {
				h.Begin(model.Txn{Zxid: at.zxid, Op: at.op})
				return h.Replay(at.op, at.node) == nil
			}
		}
		if held {
			if first = min(first, i); c.Step >= h.end {
				break
			}
		} else if i > first {
			again = append(again, redo)
		}
	}
	h.UndoTo(first)
	for _, redo := range again {
		if !redo() && !h.Partial {
			panic("a step that was let go of depends on one that was held")
		}
	}
	h.Keep()
}

// shrinkWindow moves the cut, and drops the ops before it that are not held.
func (h *holding) shrinkWindow() {
	kept, passed := h.ops[:0], 0
	for i := range h.steps[:h.end] {
		at := &h.steps[i]
		if at.kind == gapStep && at.zxid > h.cut {
			h.past = append(h.past, h.gaps[at.gap].Span)
		}
		if at.kind != opStep {
			continue
		}
		if at.op.Request.Op.IsWrite() {
			h.sent = max(h.sent, at.op.Call)
		}
		if passed++; at.held {
			kept = append(kept, h.ops[passed-1])
			continue
		}
		if at.op.Request.Op == zk.OpCloseSession && !h.excused[at.op.ID] {
			h.noteEnd(h.logOf(h.SessionOf(at.op)), at.zxid, true)
		}
		h.drop(at.op)
	}
	kept = append(kept, h.ops[passed:]...)
	clear(h.ops[len(kept):])
	h.ops, h.sorted, h.cut = kept, len(kept), h.newCut()
	for _, a := range h.applied {
		if i, free := h.pastSpan(a.gap.Zxid); free && !a.held && len(a.gap.needs) > 0 {
			h.past = slices.Delete(h.past, i, i+1) // the zxid is now as good as an answered write's
		}
	}
	h.trim(h.cut)
	heard := h.now
	for _, server := range h.servers {
		if server.trim(h.cut); server.shown >= h.cut {
			heard = min(heard, server.at)
		}
	}
	h.faults = slices.DeleteFunc(h.faults, func(f *history.Fault) bool { return f.End != 0 && f.End < heard })
}

func (s *Search) drop(op *history.Op) {
	if len(s.excused) > 0 {
		delete(s.excused, op.ID)
	}
	if s.Dropped != nil && op.Request.Op.IsWrite() {
		s.Dropped(op)
	}
}

// dropCandidates forgets what can no longer have happened, and then the gaps, sessions and nodes that nothing needs.
func (h *holding) dropCandidates() {
	over := func(c *candidate) bool {
		abandoned := !slices.ContainsFunc(c.effects, func(e effect) bool { return e.node.Top.JudgedUntil > h.cut })
		i, _ := h.pastSpan(c.from)
		return c.from >= c.before || c.before <= h.cut+1 && (i == len(h.past) || h.past[i].Zxid >= c.before) || abandoned && c.link.Closed != 0 && c.from == h.cut+1
	}
	h.writes = slices.DeleteFunc(h.writes, func(c *candidate) bool {
		if over(c) {
			h.drop(c.op)
		}
		return over(c)
	})
	h.reapers = slices.DeleteFunc(h.reapers, func(c *candidate) bool {
		notes := notesOf(c.reaps)
		made, _ := h.lifeInDoubt(c.reaps)
		idle := c.reaps.TTL == model.Forever && !made && len(notes.changes)+len(notes.sightings) == 0
		if idle {
			notes.reaper = nil
		}
		return idle
	})
	oldest := h.cut + 1
	for _, c := range slices.Concat(h.writes, h.reapers, h.flickers) {
		oldest = min(oldest, c.from)
	}
	h.sessions = slices.DeleteFunc(h.sessions, func(log *sessionLog) bool {
		if log.writes = slices.DeleteFunc(log.writes, over); log.expiry != nil {
			oldest = min(oldest, log.expiry.from)
		}
		idle := len(log.links)+len(log.writes)+len(log.owns)+len(log.session.Live) == 0 && log.newest <= h.cut
		if idle {
			h.Drop(log.session)
		}
		return idle
	})
	i, _ := h.pastSpan(oldest)
	h.past = h.past[i:]
	h.Sweep(func(n *model.Node) bool {
		notes := notesOf(n)
		return notes.touched || notes.reaper != nil || notes.flicker != nil
	})
}
