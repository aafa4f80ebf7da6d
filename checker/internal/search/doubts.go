package search

import (
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Doubt is a place where another order might differ from this one: a gap, or the close of a session whose ephemerals are not known.
type Doubt struct {
	Span
	step int32
}

// Doubts lists them in order. The last runs to the end of time.
func (o Order) Doubts() []Doubt {
	s := o.s
	doubts := make([]Doubt, 0, len(s.gaps))
	for i := range s.steps {
		if at := &s.steps[i]; at.kind == gapStep {
			doubts = append(doubts, Doubt{s.gaps[at.gap].Span, int32(i)})
		} else if s.closesInDoubt(at) {
			doubts = append(doubts, Doubt{Span{Zxid: at.zxid, End: at.zxid + 1, From: at.op.Call}, int32(i)})
		}
	}
	return doubts
}

// CouldFire reports whether, in some order, a change at a place of doubt could have fired an event by some time.
func (o Order) CouldFire(n *model.Node, event zk.EventType, by time.Duration, d *Doubt) (found bool) {
	s, at := o.s, &o.s.steps[d.step]
	allowed := func() bool {
		next := s.nextStat(n, d.step, d.Zxid)
		return next == nil || !rulesOut(next, event, d.Zxid)
	}
	if at.kind == opStep {
		changed := s.changesThrough(n, d.Zxid) > s.changesThrough(n, d.Zxid-1)
		if event == zk.NodeChildrenChanged && slices.Contains(s.logOf(s.SessionOf(at.op)).ownsUnder, n) {
			changed = changed || allowed() // the session may have owned a child that the replay gave to another
		}
		return (event == zk.NodeDeleted || event == zk.NodeChildrenChanged) && (changed || o.InDoubt(n, o.LastSighting(n, d.Zxid-1), d.Zxid))
	}
	eachWriter(n, func(w *writer) {
		found = found || w.event == event && w.fits(&s.gaps[at.gap]) && (w.op == nil || w.op.Call <= by)
	})
	if !found || !allowed() {
		return false
	}
	next := s.nextStat(n, d.step, d.Zxid)
	return next == nil || next.Czxid == d.Zxid || o.leavesRoom(n, event, d)
}

// leavesRoom reports whether the versions that a node shows on either side of a gap differ by more than answered writes account for.
func (o Order) leavesRoom(n *model.Node, event zk.EventType, d *Doubt) bool {
	s, notes := o.s, notesOf(n)
	next := notes.sightingAfter(d.step)
	since := o.LastSighting(n, d.Zxid-1)
	between := notes.changes[s.changesThrough(n, since):s.changesThrough(n, s.steps[notes.sightings[next].step].zxid)]
	return since < notes.doubted || slices.ContainsFunc(between, func(at int32) bool {
		c := &s.Trail[at]
		return c.Event == event && (s.steps[c.Step].kind == gapStep || s.closesInDoubt(&s.steps[c.Step]))
	})
}

// MayHaveChanged reports whether a node could have had one kind of change, or been made anew, between two zxids.
func (o Order) MayHaveChanged(n *model.Node, change zk.EventType, after, through zk.Zxid) bool {
	counts := func(event zk.EventType) bool { return event == change || event == zk.NodeCreated }
	past := o.StateAt(n, o.s.cut)
	found := o.doubtedSince(n, after) || after < o.s.cut && (!past.Exists || !rulesOut(new(past.Stat()), change, after+1))
	eachWriter(n, func(w *writer) { found = found || counts(w.event) && w.from <= through && w.before > after+1 })
	for c := range o.CommitsAfter(n, after) {
		if found || c.Zxid > through {
			break
		}
		found = counts(c.Event)
	}
	return found
}

// doubtedSince is InDoubt for the past.
func (Order) doubtedSince(n *model.Node, after zk.Zxid) bool {
	return after < notesOf(n).doubted || n.Parent != nil && after < notesOf(n.Parent).sequentialsDoubted && model.CouldBeSequential(n.Path)
}

// Refutes returns a reply which shows that a node had no such change from a zxid until some time, or nil.
func (o Order) Refutes(n *model.Node, event zk.EventType, from zk.Zxid, until time.Duration) *history.Op {
	sightings := notesOf(n).sightings
	if len(sightings) == 0 {
		return nil
	}
	last := sightings[len(sightings)-1]
	if last.stat == nil || last.stat.Czxid > from || !rulesOut(last.stat, event, from) || !o.s.trusted(n, last.step) {
		return nil
	}
	read := o.s.steps[last.step].op
	if o.LastBefore(read, func(op *history.Op) bool { return op.Call > until && model.ChangesTree(op) }) == nil {
		return nil // it may be from before that time
	}
	return read
}

// InDoubt reports whether a candidate could have changed a node after one zxid and by another.
func (o Order) InDoubt(n *model.Node, after, through zk.Zxid) bool {
	gaps := o.s.gaps
	found := o.doubtedSince(n, after)
	eachWriter(n, func(w *writer) {
		from := max(after+1, w.from)
		if found || from > through || from >= w.before {
			return
		}
		i := sort.Search(len(gaps), func(i int) bool { return gaps[i].End > from })
		found = i < len(gaps) && gaps[i].Zxid <= through && gaps[i].Zxid < w.before
	})
	return found
}

// LastSighting is the last zxid, up to the given one, at which a reply settled a node's state.
func (o Order) LastSighting(n *model.Node, through zk.Zxid) zk.Zxid {
	notes := notesOf(n)
	i := sort.Search(len(notes.sightings), func(i int) bool { return o.s.steps[notes.sightings[i].step].zxid > through })
	switch {
	case i > 0:
		return o.s.steps[notes.sightings[i-1].step].zxid
	case notes.lastSighting.Op != nil:
		return notes.lastSighting.Op.Reply.Zxid
	}
	return 0
}

// NextSighting is the first reply after a commit that settles its node, or nil.
func (o Order) NextSighting(c *Commit) *history.Op {
	notes := notesOf(c.Node)
	if i := notes.sightingAfter(c.step); i < len(notes.sightings) {
		return o.s.steps[notes.sightings[i].step].op
	}
	return nil
}

// NextListing is the first reply after a commit that names the children of a node, or nil.
func (o Order) NextListing(n *model.Node, c *Commit) *history.Op {
	listings := notesOf(n).listings
	if i, _ := slices.BinarySearch(listings, c.step); i < len(listings) {
		return o.s.steps[listings[i]].op
	}
	return nil
}

// Open reports, once the round is over, whether a later one may still find a change by some zxid to a node or, if deep, to any below it.
func (o Order) Open(path string, by zk.Zxid, deep bool) bool {
	if by > o.s.cut {
		return true
	}
	held := notesOf(o.s.Node(path)).held
	first := held.self
	if deep {
		first = min(first, held.below)
	}
	// The first gap with a step may stand for earlier ones.
	return first != nowhere && (first == 0 || o.s.steps[first-1].zxid <= by)
}
