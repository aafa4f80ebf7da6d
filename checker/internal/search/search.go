// Package search looks for one order of commits that explains every reply. It
// works in rounds on a window of the history, and after each round lets go of
// what no later reply could put in doubt. docs/search.md explains how.
package search

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Clock is what the search needs to know of time.
type Clock interface {
	// SafeUntil is a time before which a session cannot have expired.
	SafeUntil(zk.SessionID) time.Duration
	// OldEnough reports whether a container or a TTL node may be reaped by some time.
	OldEnough(node *model.State, by time.Duration) bool
}

// Search is the search for one history's order.
//
// The zxids in replies fix the place of each answered op, so the replay is
// linear. What is left open is whether each candidate committed, and in which
// gap. The search supposes that none did, until a reply cannot be explained.
// It then goes back, but tries only candidates that could change the cells to
// blame, and stops going back where a reply has shown those cells. If no cell is
// left to blame, no choice could have helped, and the reply is a violation.
type Search struct {
	*model.Tree
	clock Clock
	window
	round

	// Between rounds the tree is as the past left it, and these are what may yet have happened to it.
	writes            []*candidate
	reapers, flickers []*candidate
	sessions          []*sessionLog
	// guessedEnds are the sessions whose end the past holds, though something else might have explained as much.
	guessedEnds map[zk.SessionID]bool

	// excused ops have been reported, and are left out so that the replay can go on.
	excused map[int]bool
	// undecided says where the search first could not tell.
	undecided string
	// Hindsight is how far checks keep behind the replay, so that they know what clients went on to see.
	Hindsight time.Duration
	// Dropped, if set, is given each write that the search lets go of.
	Dropped func(*history.Op)
}

// round is the state of one pass over the window.
type round struct {
	steps   []step
	gaps    []gap
	touched []*model.Node
	// Every op that was answered before through is in steps, and no write still awaited can come before them.
	// It is some time behind what the order would allow.
	through, behind time.Duration

	choices  []*choice
	deadEnds map[int32][]*deadEnds
	// deepest is the furthest mismatch yet, and deepestWork the work done when it was first met.
	deepest     *mismatch
	deepestWork int
	// The search passes over unlikely candidates unless it is thorough, which it
	// becomes before it gives up on a mismatch, and until it is past that.
	thorough bool

	unexplained []*model.Mismatch
}

// mismatch is a reply that the search is trying to explain.
type mismatch struct {
	*model.Mismatch
	step  int
	tried map[*candidate]bool
	// depth is the most candidates that have been in the order at once since.
	depth int
	// guessed is set if the blame led to something that the past holds only as a guess.
	guessed bool
}

// The search is budgeted in steps, so that a busy machine cannot change a verdict.
const (
	workPerMismatch, workPerMismatchAndStep = 2_000_000, 8
	workInAll, workInAllPerStep             = 10_000_000, 100
	excusesPerTop                           = 8
)

// New starts a search from a tree that holds all commits up to a zxid.
func New(tree *model.Tree, upTo zk.Zxid, clock Clock) *Search {
	s := &Search{Tree: tree, clock: clock, guessedEnds: map[zk.SessionID]bool{}, excused: map[int]bool{}}
	s.began, s.cut, s.links, s.servers = upTo, upTo, map[int]*link{}, map[int]*server{}
	tree.Named = func(n *model.Node, r *zk.Request) { s.foresee(n, r, 0) }
	for queue := []*model.Node{tree.Root}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if queue, n.Guarded = append(queue, n.Live...), !model.ReadableByAll(*n.ACL); n.TTL != model.Forever {
			s.addReaper(n, upTo+1)
		} else if n.Owner != nil {
			s.logOf(n.Owner)
		}
	}
	return s
}

// Extend finds the order for as much of the history as can be, or if it has ended, for all of it.
// The Order is good until LetGo, which must come before the next Extend.
func (s *Search) Extend(ended bool) Order {
	for _, n := range s.touched {
		notesOf(n).reset()
	}
	s.round, s.Work = round{steps: s.steps[:0], gaps: s.gaps[:0], touched: s.touched[:0]}, 0
	replayed := s.advanceWindow(ended)
	s.layOut(replayed)
	s.findCandidates(replayed)
	s.search()
	for i := range s.Trail {
		notes := s.note(s.Trail[i].Node)
		notes.changes = append(notes.changes, int32(i))
	}
	if ended {
		for _, c := range s.choices {
			s.doubtIfSpent(c.current)
		}
	}
	return Order{s}
}

func (s *Search) search() {
	s.Trail = slices.Grow(s.Trail, len(s.steps))
	for at := 0; at < len(s.steps); {
		mark := len(s.Trail)
		blame, ok := s.run(at)
		if ok {
			at++
			s.thorough = s.thorough && at <= s.deepest.step
			continue
		}
		s.UndoTo(mark)
		spent := s.overBudget()
		if !spent {
			if at, ok = s.backtrack(at, blame); ok {
				continue
			}
		}
		switch {
		case !s.thorough && s.deepest != nil:
			s.thorough, s.deadEnds, s.deepestWork = true, nil, s.Work
		case s.deepest == nil:
			s.forget()
		case spent:
			s.giveUp("the search ran out of steps among " + s.deepest.tangle())
		case s.deepest.guessed:
			s.giveUp("the search had long since let go of the evidence for one of its guesses")
		default:
			s.report()
		}
	}
}

func (s *Search) overBudget() bool {
	return s.Work-s.deepestWork > workPerMismatch+workPerMismatchAndStep*len(s.steps) ||
		s.Work > workInAll+workInAllPerStep*len(s.steps)
}

// run replays one step, applying nothing in a gap.
func (s *Search) run(at int) (blame model.Conflict, ok bool) {
	s.Work++
	next := &s.steps[at]
	s.Begin(model.Txn{Step: int32(at), Zxid: next.zxid, Op: next.op})
	var m *model.Mismatch
	switch next.kind {
	case gapStep:
		blame, dead := s.deadEnd(int32(at))
		return blame, !dead
	case needStep:
		m = s.meet(&s.gaps[next.gap])
	case opStep:
		if s.skips(next) {
			return nil, true
		}
		m = s.Replay(next.op, next.node)
	}
	if m == nil {
		return nil, true
	}
	m.Op = cmp.Or(m.Op, next.op)
	if s.deepest == nil || at > s.deepest.step {
		s.deepest, s.deepestWork = &mismatch{Mismatch: m, step: at, tried: map[*candidate]bool{}}, s.Work
	}
	return slices.Clone(m.Blame), false
}

// meet checks what later replies demand of the transaction in a gap.
func (s *Search) meet(g *gap) *model.Mismatch {
	for _, need := range g.needs {
		if !s.binds(need, g) {
			continue
		}
		if m := s.Foreshadows(need.node, need.aspect, need.request, need.reply); m != nil {
			m.Op = need.op
			return m
		}
	}
	return nil
}

func (s *Search) binds(n need, g *gap) bool {
	return !s.excused[n.op.ID] && g.Zxid < n.node.Top.JudgedUntil
}

// skips reports whether an op is left out. Leaving out a write gives up on all that it changed.
func (s *Search) skips(at *step) bool {
	if !s.Partial && len(s.excused) == 0 && at.node != nil && at.node.Top.JudgedUntil == model.EndOfTime {
		return false
	}
	op := at.op
	skip := s.excused[op.ID]
	if op.Request.Op == zk.OpCloseSession || op.Request.Op == zk.OpGetEphemerals {
		return skip
	}
	model.EachPart(op, func(r *zk.Request, _ *zk.Reply) { skip = skip || at.zxid >= s.Target(r).Top.JudgedUntil })
	if skip && op.Outcome == history.OK && op.Request.Op.IsWrite() {
		model.EachPart(op, func(r *zk.Request, _ *zk.Reply) {
			n := s.Target(r)
			s.abandon(n, at.zxid)
			if n.Parent == s.Root && (r.Op == zk.OpDelete || r.Op.IsCreate()) {
				s.abandon(s.Root, at.zxid)
			}
		})
	}
	return skip
}

func (s *Search) abandon(n *model.Node, from zk.Zxid) {
	if from < n.Top.JudgedUntil {
		n.Top.JudgedUntil, s.Partial = max(from, 1), true
	}
}

// report records the mismatch that nothing could mend, and arranges for the replay to get past it.
func (s *Search) report() {
	m := s.forget()
	s.unexplained, s.excused[m.Op.ID] = append(s.unexplained, m.Mismatch), true
	if m.Node.Top.Excuses++; m.Node.Top.Excuses >= excusesPerTop {
		s.abandonAt(m)
	}
}

func (s *Search) giveUp(why string) {
	m := s.forget()
	s.doubt("it is not known whether anything explains operation %d (%v) under %s, as %s", m.Op.ID, m.Op, m.Node.Top.Path, why)
	s.excused[m.Op.ID] = true
	s.abandonAt(m)
}

func (s *Search) doubt(format string, args ...any) {
	if s.undecided == "" {
		s.undecided = fmt.Sprintf(format, args...)
	}
}

// tangle counts the candidates that were tried for a mismatch, by kind.
func (m *mismatch) tangle() string {
	var writes, expiries, reapings int
	for c := range m.tried {
		switch {
		case c.reaps != nil:
			reapings++
		case c.op == nil && c.session != nil:
			expiries++
		default:
			writes++
		}
	}
	var kinds []string
	name := func(count int, one, many string) {
		if count > 0 {
			kinds = append(kinds, english.Plural(count, one, many))
		}
	}
	name(writes, "unanswered write", "")
	name(expiries, "session that may have expired", "sessions that may have expired")
	name(reapings, "node that may have been reaped", "nodes that may have been reaped")
	return cmp.Or(strings.Join(kinds, " and "), "the replies before it")
}

func (s *Search) abandonAt(m *mismatch) {
	zxid := s.steps[m.step].zxid
	s.abandon(m.Node, zxid)
	model.EachPart(m.Op, func(r *zk.Request, _ *zk.Reply) { s.abandon(s.Target(r), zxid) })
}

// forget drops what the search has learnt, which held only while the deepest mismatch was to be mended.
func (s *Search) forget() *mismatch {
	m := s.deepest
	s.deepest, s.deadEnds, s.deepestWork, s.thorough = nil, nil, s.Work, false
	return m
}
