package checks

import (
	"slices"
	"sort"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// watcher plays a server's part for one connection: it keeps the watches that
// replies have set, passes over the commits that each reply's zxid has reached,
// and holds the events that came in between to those that were owed.
type watcher struct {
	*Watches
	conn *history.Conn
	// replies and events wait their turn. The first arrived of the events came before the reply in hand.
	replies []*history.Op
	events  []arrival
	arrived int
	reply   *history.Op
	// ahead are the events taken since a reply last caught up with them.
	ahead []arrival
	// restoring are the requests that restore watches and have no reply yet.
	restoring []*history.Op
	// passed is the zxid that it has got to, and next and nextDoubt the first firing and doubt of this round after it.
	passed          zk.Zxid
	next, nextDoubt int
	table           map[string]*watched
	recursive       bool // whether it ever had a recursive watch
	owed            []debt
	// unassigned are events that were put down to a change that may not have happened, and may serve for one that did.
	unassigned []arrival
	// repeats is how many more events the last change may bring: one for each further watch that matched.
	repeats int
	repeat  zk.Event
	// overdue are the paths with a watch that is due, and forbidden is the last change that had to be kept from the client.
	overdue   []string
	forbidden *search.Commit
	// heard are the events for changes that a later round may think again about, and removed the watches that might have been owed one.
	heard            []arrival
	removed          []removedWatch
	failed, finished bool
}

// arrival is an event. If it was put down to a change that the order lacks, supposed is that one's earliest zxid.
type arrival struct {
	*history.Event
	id       int
	supposed zk.Zxid
	// by is a zxid that its change cannot be after.
	by zk.Zxid
}

// debt is an event that a connection is owed for the transaction in hand.
type debt struct {
	*search.Commit
	optional bool
	watches  int
	setBy    *history.Op
}

// run goes as far as this round allows.
func (t *watcher) run() {
	t.next = sort.Search(len(t.firings), func(i int) bool { return t.firings[i].Zxid > t.passed })
	t.nextDoubt = sort.Search(len(t.doubts)-1, func(i int) bool { return t.doubts[i].End-1 > t.passed })
	t.reconsider()
	through, eventsThrough := t.order.Through(), t.order.EventsThrough()
	for ; len(t.replies) > 0 && !t.failed; t.replies = t.replies[1:] {
		for t.arrived < len(t.events) && t.events[t.arrived].Seq < t.replies[0].Seq {
			t.arrived++
		}
		if t.replies[0].Return >= through || t.arrived > 0 && t.events[t.arrived-1].At >= eventsThrough {
			return
		}
		t.reply = t.replies[0]
		t.passThrough(t.reply.Reply.Zxid)
		if t.reply.Request.Watches != nil && t.reply.Outcome == history.OK {
			t.restore(t.reply)
		}
		t.runAhead()
		if t.checkOverdue(); !t.failed {
			t.register(t.reply)
		}
		if t.reply.Reply.Zxid >= t.passed {
			t.ahead = t.ahead[:0]
		}
	}
	closed := t.ended || t.conn.Closed != 0 && t.conn.Closed < through
	if t.finished || t.failed || !closed || len(t.events) > 0 && t.events[len(t.events)-1].At >= eventsThrough {
		return
	}
	last := t.reply
	t.reply, t.arrived = nil, len(t.events)
	t.dropUnfinishedCatchUp()
	t.runAhead()
	t.reply, t.finished = last, true
}

// dropUnfinishedCatchUp drops the catch-up events of a setWatches whose reply, which would date them, never came.
func (t *watcher) dropUnfinishedCatchUp() {
	for _, op := range t.restoring {
		set := op.Request.Watches
		paths := slices.Concat(set.Data, set.Exist, set.Children)
		slices.Sort(paths)
		t.events = slices.DeleteFunc(t.events, func(e arrival) bool {
			_, listed := slices.BinarySearch(paths, e.Path)
			return listed && e.Zxid <= 0
		})
		t.notJudged[eventUntracked] += t.arrived - len(t.events)
		t.arrived = len(t.events)
	}
}

// head is the first event that has arrived and is not matched, or nil.
func (t *watcher) head() *history.Event {
	for ; t.arrived > 0; t.take() {
		e := t.events[0].Event
		switch n := t.order.Node(e.Path); {
		case !t.unjudged(n):
			return e
		case n.Top.JudgedUntil == 0:
			t.notJudged[eventOutside]++
		default:
			t.notJudged[eventUntracked]++
		}
	}
	return nil
}

func (t *watcher) take() {
	t.ahead, t.events, t.arrived = append(t.ahead, t.events[0]), t.events[1:], t.arrived-1
}

// passThrough goes over all that committed up to a zxid.
func (t *watcher) passThrough(zxid zk.Zxid) {
	if len(t.table) == 0 && len(t.owed) == 0 {
		t.reach(zxid)
		t.next = max(t.next, sort.Search(len(t.firings), func(i int) bool { return t.firings[i].Zxid > zxid }))
		t.nextDoubt = max(t.nextDoubt, sort.Search(len(t.doubts)-1, func(i int) bool { return t.doubts[i].End-1 > zxid }))
		return
	}
	for t.collect(); !t.failed && len(t.owed) == 0; {
		g := &t.doubts[t.nextDoubt]
		switch {
		case t.next < len(t.firings) && t.firings[t.next].Zxid <= min(zxid, g.Zxid-1):
			t.passTransaction()
		case g.Zxid > zxid:
			t.reach(zxid)
			return
		default:
			t.passGap(g)
			if len(t.owed) > 0 {
				return
			}
			if t.reach(min(zxid, g.End-1)); g.End-1 > zxid || g.End == model.EndOfTime {
				return // more may yet happen in it
			}
			t.nextDoubt++
		}
	}
}

func (t *watcher) reach(zxid zk.Zxid) {
	if zxid < model.EndOfTime-1 {
		t.passed = max(t.passed, zxid)
	}
}

// remember keeps the event at the head, for as long as a later round may think again about its change.
func (t *watcher) remember(supposed zk.Zxid) arrival {
	e := t.events[0]
	e.supposed, e.by = supposed, t.order.Last()+1
	t.heard = append(t.heard, e)
	return e
}

// runAhead accounts for events that are ahead of the last reply's zxid, which they may be.
func (t *watcher) runAhead() {
	for e := t.head(); e != nil && !t.failed; e = t.head() {
		zxid := t.doubts[t.nextDoubt].End - 1
		if t.next < len(t.firings) {
			zxid = min(zxid, t.firings[t.next].Zxid)
		}
		switch {
		case t.takeRepeat(e):
		case !t.justifiable(e):
			t.reportUnwanted(e)
		default:
			left := len(t.events)
			if t.passThrough(zxid); zxid == model.EndOfTime-1 && len(t.events) == left && !t.failed {
				t.reportUnwanted(e)
			}
		}
	}
}

// passGap takes the events that anything possible in a gap could have fired, and then passes the replay's own guesses.
func (t *watcher) passGap(g *search.Doubt) {
	for e := t.head(); e != nil; e = t.head() {
		n := t.order.Node(e.Path)
		if !t.possible(n, e, g) || !t.watchedBefore(n, e) {
			break
		}
		supposed := g.Zxid
		if t.repeats > 0 && e.Event == t.repeat || t.reply != nil && t.reply.Request.Watches != nil {
			supposed = 0 // it may as well be for an earlier change
		}
		count, _ := t.fire(n, e.Type)
		t.unassigned, t.repeats, t.repeat = append(t.unassigned, t.remember(supposed)), count-1, e.Event
		t.take()
	}
	for t.next < len(t.firings) && t.firings[t.next].Zxid <= g.Zxid && !t.failed && len(t.owed) == 0 {
		t.passTransaction()
	}
}

func (t *watcher) passTransaction() {
	t.reach(t.firings[t.next].Zxid)
	for zxid := t.firings[t.next].Zxid; t.next < len(t.firings) && t.firings[t.next].Zxid == zxid; t.next++ {
		if f := &t.firings[t.next]; t.recursive || t.table[f.Node.Path] != nil {
			t.incur(f)
		}
	}
	t.collect()
}

// collect holds the next events to those owed for one transaction. Within it, any order will do.
func (t *watcher) collect() {
	for len(t.owed) > 0 && !t.failed {
		e := t.head()
		if e == nil && (t.reply == nil || t.reply.Reply.Zxid < t.owed[0].Zxid) {
			return // the rest are not due yet
		}
		i := slices.IndexFunc(t.owed, func(d debt) bool { return e != nil && t.settles(e, d.Commit) && e.Seq > d.setBy.Seq })
		if i >= 0 {
			if t.owed[i].optional {
				t.unassigned = append(t.unassigned, t.remember(0))
			} else if t.owed[i].Open {
				t.remember(0)
			}
			t.repeats, t.repeat = t.owed[i].watches-1, e.Event
			t.owed = slices.Delete(t.owed, i, i+1)
			t.take()
			continue
		}
		t.owed = slices.DeleteFunc(t.owed, func(d debt) bool { return d.optional || t.reassign(d) })
		if len(t.owed) > 0 && (e == nil || !t.takeRepeat(e)) {
			t.reportUnpaid(t.owed[0], e)
		}
	}
}

// incur notes what a change means for the connection's watches.
func (t *watcher) incur(f *search.Commit) {
	if t.unjudged(f.Node) {
		return
	}
	if !f.Certain {
		t.setDue(f)
		return
	}
	count, first := t.fire(f.Node, f.Event)
	if count == 0 {
		return
	}
	switch told := t.mayBeTold(f, first); {
	case told == model.No && t.header.Claimed(history.ExistsNeedsRead):
		t.forbidden = new(*f) // a copy, so as not to keep the whole round's
	default:
		t.owed = append(t.owed, debt{Commit: f, optional: told != model.Yes || first.doubtful, watches: count, setBy: first.setBy})
	}
}

// mayBeTold says whether the connection could read a node when it changed, and so must hear of it.
func (t *watcher) mayBeTold(f *search.Commit, set watch) model.Answer {
	n := f.Node
	if !n.Guarded {
		return model.Yes
	}
	s := t.order.Before(f)
	if f.Event == zk.NodeCreated {
		s = t.order.After(f)
	}
	if t.order.InDoubt(n, min(s.ACLSet-1, set.since), f.Zxid) || t.tree.AuthAfter(set.setBy) {
		return model.Perhaps
	}
	return t.tree.Permits(*s.ACL, zk.PermRead, set.setBy)
}

// settles reports whether an event could be the one for a change.
func (t *watcher) settles(e *history.Event, f *search.Commit) bool {
	if e.Type != f.Event || e.Path != f.Node.Path || t.dated(e) && e.Zxid != f.Zxid {
		return false
	}
	return f.Sent <= e.At
}

func (t *watcher) dated(e *history.Event) bool {
	return e.Zxid > 0 || t.header.Claimed(history.EventsCarryZxid)
}

// reassign looks for an earlier event that was for this debt after all. One from before its watch was set cannot have been.
func (t *watcher) reassign(d debt) bool {
	i := slices.IndexFunc(t.unassigned, func(e arrival) bool { return t.settles(e.Event, d.Commit) && e.Seq > d.setBy.Seq })
	if i >= 0 {
		t.unassigned = slices.Delete(t.unassigned, i, i+1)
	}
	return i >= 0
}

func (t *watcher) takeRepeat(e *history.Event) bool {
	if t.repeats <= 0 || e.Event != t.repeat {
		return false
	}
	t.repeats--
	t.take()
	return true
}

// possible reports whether some candidate could have fired an event from a place of doubt.
func (t *watcher) possible(n *model.Node, e *history.Event, g *search.Doubt) bool {
	return g.From <= e.At && (!t.dated(e) || e.Zxid >= g.Zxid && e.Zxid < g.End) && t.order.CouldFire(n, e.Type, e.At, g)
}
