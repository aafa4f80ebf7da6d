package checker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/timing"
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
	// expiry knows how soon a session can have expired, and how far out clocks can be.
	expiry     *timing.Expiry
	unanswered int

	txn txn
	// consulted is what the model has looked at, and naming what its effects depend on.
	consulted, naming []cell

	choices  []*choice
	deadEnds map[int32][]*deadEnds
	// deepest is the furthest mismatch yet, and deepestWork the work done when it was first met.
	deepest           *mismatch
	work, deepestWork int
	// The search passes over unlikely candidates unless it is thorough, which it
	// becomes before it gives up on a mismatch, and until it is past that.
	thorough bool

	// excused ops have been reported, and are left out so that the replay can go on.
	excused   map[int]bool
	abandoned bool
	found     findings
	// undecided says where the search ran out of budget.
	undecided string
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
	w.expiry = timing.NewExpiry(&x.Header, zxidsOf(&x.Header), func(timing.Violation) {})
	for r := range x.Records() {
		w.expiry.Observe(r)
	}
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
		if ok {
			at++
			w.thorough = w.thorough && at <= w.deepest.step
			continue
		}
		w.undoTo(mark)
		spent := w.overBudget()
		if !spent {
			if at, ok = w.backtrack(at, blame); ok {
				continue
			}
		}
		switch {
		case !w.thorough && w.deepest != nil:
			w.thorough, w.deadEnds, w.deepestWork = true, nil, w.work
		case spent:
			w.giveUp()
		default:
			w.report()
		}
	}
}

func (w *witness) overBudget() bool {
	return w.work-w.deepestWork > workPerMismatch+workPerMismatchAndStep*len(w.steps) ||
		w.work > workInAll+workInAllPerStep*len(w.steps)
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
	w.deepest, w.deadEnds, w.deepestWork, w.thorough = nil, nil, w.work, false
	return m
}
