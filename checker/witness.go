package checker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// witness looks for one order of commits that explains every reply.
//
// The zxids in replies fix the place of each answered op, so the replay is
// linear. What is left open is whether each candidate committed, and in which
// gap. The search supposes that none did, until a reply cannot be explained.
// It then goes back, but tries only candidates that could change the cells to
// blame, and stops going back where a reply has shown those cells. If no cell is
// left to blame, no choice could have helped, and the reply is a violation.
type witness struct {
	*index
	tree
	steps        []step
	gaps         []gap
	connSessions []*session
	ownsUnder    map[*session][]*node
	// safeUntil is the time before which each session cannot have expired.
	safeUntil map[zk.SessionID]time.Duration
	// skewed is set if a server's clock was ever tampered with.
	skewed     bool
	unanswered int

	txn txn
	// consulted is what the model has looked at, and naming what its effects depend on.
	consulted, naming []cell

	choices  []*choice
	deadEnds map[int32][]*deadEnds
	// deepest is the furthest mismatch yet, and deepestWork the work done when it was first met.
	deepest           *mismatch
	work, deepestWork int

	// excused ops have been reported, and are left out so that the replay can go on.
	excused   map[int]bool
	abandoned bool
	found     findings
	// undecided says where the search ran out of budget.
	undecided string
}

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
}

// deadEnds are values of the same cells from which one gap is known to lead nowhere.
type deadEnds struct {
	cells  conflict
	shape  uint64
	values map[uint64]bool
}

// The search is budgeted in steps, so that a busy machine cannot change a verdict.
const (
	workPerMismatch, workPerMismatchAndStep = 2_000_000, 8
	workInAll, workInAllPerStep             = 10_000_000, 100
	excusesPerTop                           = 8
)

func newWitness(x *index) *witness {
	w := &witness{index: x, tree: newTree(&x.Header), ownsUnder: map[*session][]*node{}, excused: map[int]bool{}}
	for _, c := range x.Conns {
		w.connSessions = append(w.connSessions, w.session(c.Session))
	}
	w.skewed = slices.ContainsFunc(x.Faults, func(f history.Fault) bool { return f.Kind == clockFault })
	w.safeUntil = x.safeUntil()
	w.layOut()
	w.findCandidates()
	w.search()
	for i := range w.trail {
		n := w.trail[i].node
		n.changes = append(n.changes, int32(i))
	}
	return w
}

func (w *witness) search() {
	changes := 0
	for i := range w.steps {
		if s := &w.steps[i]; s.kind == opStep && w.Ops[s.ref].Request.Op.IsWrite() {
			changes++
		}
	}
	w.trail = make([]change, 0, changes+changes/2)
	for at := 0; at < len(w.steps); {
		mark := len(w.trail)
		blame, ok := w.run(at)
		switch {
		case ok:
			at++
			continue
		case w.work-w.deepestWork > workPerMismatch+workPerMismatchAndStep*len(w.steps),
			w.work > workInAll+workInAllPerStep*len(w.steps):
			w.undoTo(mark)
			w.giveUp()
			continue
		}
		w.undoTo(mark)
		if at, ok = w.backtrack(at, blame); !ok {
			w.report()
		}
	}
}

// run replays one step, applying nothing in a gap.
func (w *witness) run(at int) (blame conflict, ok bool) {
	w.work++
	s := &w.steps[at]
	w.txn = txn{step: int32(at), zxid: s.zxid}
	var m *mismatch
	switch s.kind {
	case gapStep:
		blame, dead := w.deadEnd(int32(at))
		return blame, !dead
	case needStep:
		m = w.meet(w.gaps[s.ref].needs)
	case opStep:
		if w.skips(s) {
			return nil, true
		}
		w.txn.op = &w.Ops[s.ref]
		m = w.replay(w.txn.op, s.node)
	}
	if m == nil {
		return nil, true
	}
	if m.step = at; m.op == nil {
		m.op = w.txn.op
	}
	if w.deepest == nil || at > w.deepest.step {
		w.deepest, w.deepestWork = m, w.work
	}
	return slices.Clone(m.blame), false
}

// skips reports whether an op is left out. Leaving out a write gives up on all that it changed.
func (w *witness) skips(s *step) bool {
	if !w.abandoned && len(w.excused) == 0 && s.node != nil && s.node.top.horizon == endOfTime {
		return false
	}
	op := &w.Ops[s.ref]
	if op.Request.Op == zk.OpCloseSession || op.Request.Op == zk.OpGetEphemerals {
		return w.excused[op.ID]
	}
	skip := w.excused[op.ID]
	eachPart(op, func(r *zk.Request, _ *zk.Reply) { skip = skip || s.zxid >= w.target(r).top.horizon })
	if skip && op.Outcome == history.OK && op.Request.Op.IsWrite() {
		eachPart(op, func(r *zk.Request, _ *zk.Reply) {
			n := w.target(r)
			w.abandon(n, s.zxid)
			if n.parent == w.root && (r.Op == zk.OpDelete || r.Op.IsCreate()) {
				w.abandon(w.root, s.zxid)
			}
		})
	}
	return skip
}

func (w *witness) abandon(n *node, from zk.Zxid) {
	if from < n.top.horizon {
		n.top.horizon, w.abandoned = max(from, 1), true
	}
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
		if innocent := w.retract(c, k); innocent {
			if !g.single {
				continue // the state before it is a dead end for the same reason
			}
			c.base = k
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
				if wr.aspects&blamed.aspect&^progress == 0 || !wr.fits(c.gap) {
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

// report records the mismatch that nothing could mend, and arranges for the replay to get past it.
func (w *witness) report() {
	m := w.forget()
	if m == nil {
		return
	}
	w.found.addNow(w.explain(m))
	w.excused[m.op.ID] = true
	if m.node.top.excuses++; m.node.top.excuses >= excusesPerTop {
		w.abandonAt(m)
	}
}

func (w *witness) giveUp() {
	m := w.forget()
	if m == nil {
		return
	}
	w.undecided = cmp.Or(w.undecided, fmt.Sprintf(
		"too many unanswered writes are tangled under %s to tell whether they explain operation %d (%v)", m.node.top.path, m.op.ID, m.op))
	w.excused[m.op.ID] = true
	w.abandonAt(m)
}

func (w *witness) abandonAt(m *mismatch) {
	zxid := w.steps[m.step].zxid
	w.abandon(m.node, zxid)
	eachPart(m.op, func(r *zk.Request, _ *zk.Reply) { w.abandon(w.target(r), zxid) })
}

// forget drops what the search has learnt, which held only while the deepest mismatch was to be mended.
func (w *witness) forget() *mismatch {
	m := w.deepest
	w.deepest, w.deadEnds, w.deepestWork = nil, nil, w.work
	return m
}
