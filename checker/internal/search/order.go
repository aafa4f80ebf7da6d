package search

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Order is what a round established, for checks to read. It holds every answered write, and of the
// candidates only those that some reply calls for. It knows each node's states from the Cut on.
type Order struct{ s *Search }

// Commit is one change to one node.
type Commit struct {
	Node  *model.Node
	Zxid  zk.Zxid
	Event zk.EventType // zero for a change of ACL
	Op    *history.Op  // nil for an expiry or a reaping
	// Sent is the earliest that it can have happened.
	Sent time.Duration
	// Certain says that replies prove such a change at this zxid. Open says that a later round may find otherwise, or more.
	Certain, Open bool
	step, index   int32
}

// Sighting is a reply that settled a node's state. Stat is nil if the reply had none.
type Sighting struct {
	Op   *history.Op
	Stat *zk.Stat
}

func (s *Search) sighting(at sighting) Sighting { return Sighting{s.steps[at.step].op, at.stat} }

// Through is the time before which every reply is in the order, and no write that is still awaited can come before those.
func (o Order) Through() time.Duration { return o.s.through }

// Cut is the zxid up to which the order has been let go of.
func (o Order) Cut() zk.Zxid { return o.s.cut }

// Last is the zxid of the last commit.
func (o Order) Last() zk.Zxid { return o.s.gaps[len(o.s.gaps)-1].Zxid - 1 }

// EventsThrough is the time before which every commit is in the order, whether or not any reply has shown it.
func (o Order) EventsThrough() time.Duration {
	if o.s.through == math.MaxInt64 {
		return o.s.through
	}
	return min(o.s.through, o.s.gaps[len(o.s.gaps)-1].From)
}

// Unexplained is the replies that this round found no order to explain.
func (o Order) Unexplained() []*model.Mismatch { return o.s.unexplained }

// Undecided says where the search first could not tell whether an order exists.
func (o Order) Undecided() string { return o.s.undecided }

// Unanswered counts the writes so far that may or may not have committed.
func (o Order) Unanswered() int { return o.s.unanswered }

// Partial reports whether the replay has given up on some part of the tree.
func (o Order) Partial() bool { return o.s.Partial }

// Node is the model's node for a path.
func (o Order) Node(path string) *model.Node { return o.s.Node(path) }

// Replayed is the answered ops in order, each with whether this is the first round to have it.
func (o Order) Replayed() iter.Seq2[*history.Op, bool] {
	return func(yield func(*history.Op, bool) bool) {
		for i := range o.s.steps {
			if at := &o.s.steps[i]; at.kind == opStep && !yield(at.op, at.fresh) {
				return
			}
		}
	}
}

// Ops is every op that the search holds, answered or not, in order of sending.
func (o Order) Ops() []*history.Op {
	var ops []*history.Op
	for _, p := range o.s.ops {
		ops = append(ops, p.op)
	}
	for _, c := range o.s.writes {
		ops = append(ops, c.op)
	}
	slices.SortFunc(ops, func(a, b *history.Op) int { return a.ID - b.ID })
	return ops
}

// LastBefore finds the last op that is wanted, other than the given one, up to that one's zxid.
func (o Order) LastBefore(before *history.Op, wanted func(*history.Op) bool) *history.Op {
	steps := o.s.steps
	for i := sort.Search(len(steps), func(i int) bool { return steps[i].zxid > before.Reply.Zxid }) - 1; i >= 0; i-- {
		if op := steps[i].op; op != nil && op != before && wanted(op) {
			return op
		}
	}
	return nil
}

// LastWriteTo finds the last acknowledged write to a node or its children before an op.
func (o Order) LastWriteTo(n *model.Node, before *history.Op) *history.Op {
	return cmp.Or(o.LastBefore(before, func(op *history.Op) bool {
		return o.Writes(op, func(changed *model.Node, r *zk.Request) bool {
			return changed == n || changed.Parent == n && (r.Op == zk.OpDelete || r.Op.IsCreate())
		})
	}), notesOf(n).lastWrite)
}

// Writes reports whether an op is a successful write with a part that is wanted.
func (o Order) Writes(op *history.Op, wanted func(*model.Node, *zk.Request) bool) (found bool) {
	if op.Outcome == history.OK && op.Request.Op.IsWrite() {
		o.s.eachSighting(op, nil, func(n *model.Node, r *zk.Request, _ *zk.Reply) { found = found || wanted(n, r) })
	}
	return found
}

// EachNewPair visits the sightings of each node that follow one another, if either is new in this round.
func (o Order) EachNewPair(visit func(n *model.Node, first, second Sighting)) {
	for _, n := range o.s.touched {
		notes := notesOf(n)
		last, wasFresh := notes.lastSighting, false
		for _, at := range notes.sightings {
			next, fresh := o.s.sighting(at), o.s.steps[at.step].fresh
			if last.Op != nil && (fresh || wasFresh) {
				visit(n, last, next)
			}
			last, wasFresh = next, fresh
		}
	}
}

func (s *Search) changesThrough(n *model.Node, zxid zk.Zxid) int {
	changes := notesOf(n).changes
	return sort.Search(len(changes), func(i int) bool { return s.steps[s.Trail[changes[i]].Step].zxid > zxid })
}

// StateAt is a node's state at a zxid.
func (o Order) StateAt(n *model.Node, zxid zk.Zxid) *model.State {
	return o.s.stateAfter(n, o.s.changesThrough(n, zxid))
}

// Before is a node's state just before a commit of this round.
func (o Order) Before(c *Commit) *model.State { return &o.s.Trail[c.index].Before }

// After is a node's state just after a commit of this round.
func (o Order) After(c *Commit) *model.State {
	i, _ := slices.BinarySearch(notesOf(c.Node).changes, c.index)
	return o.s.stateAfter(c.Node, i+1)
}

// CommitsAfter is the changes to a node after a zxid.
func (o Order) CommitsAfter(n *model.Node, zxid zk.Zxid) iter.Seq[Commit] {
	return func(yield func(Commit) bool) {
		for _, i := range notesOf(n).changes[o.s.changesThrough(n, zxid):] {
			if !yield(o.s.commit(i)) {
				return
			}
		}
	}
}

// Firings is every change that fires watches, in the parts of the tree that are judged.
func (o Order) Firings() []Commit {
	s := o.s
	firings := make([]Commit, 0, len(s.Trail))
	for i := range s.Trail {
		if c := &s.Trail[i]; c.Event == 0 || c.Node.Top.JudgedUntil != model.EndOfTime {
			continue
		}
		f := s.commit(int32(i))
		if s.steps[f.step].kind == gapStep {
			// A Stat proves one such change at that zxid, and not how many.
			for j := len(firings) - 1; j >= 0 && firings[j].Zxid == f.Zxid && f.Certain; j-- {
				f.Certain = firings[j].Node != f.Node || firings[j].Event != f.Event
			}
		}
		firings = append(firings, f)
	}
	return firings
}

func (s *Search) commit(index int32) Commit {
	change := &s.Trail[index]
	at := &s.steps[change.Step]
	c := Commit{Node: change.Node, Zxid: at.zxid, Event: change.Event, Op: change.Op, step: change.Step, index: index}
	if at.kind != opStep {
		g := &s.gaps[at.gap]
		c.Sent, c.Open, c.Certain = g.From, true, slices.ContainsFunc(g.needs, func(need need) bool { return need.proves(&c) })
		return c
	}
	if c.Sent, c.Certain = at.op.Call, true; s.closesInDoubt(at) {
		if change.Event == zk.NodeChildrenChanged {
			change = &s.Trail[index-1] // a parent changes only if the session did own the child
		}
		o := Order{s}
		c.Open, c.Certain = true, !o.InDoubt(change.Node, o.LastSighting(change.Node, at.zxid-1), at.zxid)
	}
	return c
}

func (n *need) proves(c *Commit) bool {
	switch {
	case n.node != c.Node:
		return false
	case n.reply.Stat.Czxid == c.Zxid:
		return c.Event == zk.NodeCreated
	}
	return n.aspect == model.Content && c.Event == zk.NodeDataChanged || n.aspect == model.Children && c.Event == zk.NodeChildrenChanged
}

// closesInDoubt reports whether a step closes a session of which candidates leave open what it owned.
func (s *Search) closesInDoubt(at *step) bool {
	return at.kind == opStep && at.node == nil && at.op.Request.Op == zk.OpCloseSession && len(notesOf(&s.SessionOf(at.op).Node).writers) > 0
}

// SessionEnd is a zxid by which a session was closed or had expired, if the order has its end.
func (o Order) SessionEnd(id zk.SessionID) (zk.Zxid, bool) {
	if by, ended := o.s.EndedBy[id]; ended {
		return by, true
	}
	for _, log := range o.s.sessions {
		if log.session.ID != id {
			continue
		}
		for c := range o.CommitsAfter(&log.session.Node, 0) {
			if o.After(&c).Version == model.Ended {
				return c.Zxid, true
			}
		}
	}
	return 0, false
}
