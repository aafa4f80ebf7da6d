package checker

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// firing is a change of the replay that fires watches.
type firing struct {
	node  *node
	zxid  zk.Zxid
	at    int32 // its place in the trail
	event zk.EventType
	// certain is false for a change that replies do not pin to this zxid.
	certain bool
}

// watcher plays a server's part for one connection: it keeps the watches that
// replies have set, passes over the commits that each reply's zxid has reached,
// and holds the events that came in between to those that were owed.
type watcher struct {
	*witness
	firings []firing
	// gaps are the witness's, and the closes whose effects are in doubt.
	gaps  []gap
	found *findings
	conn  int
	// events have not been matched yet. The first arrived of them came before the reply in hand.
	events  []int32
	arrived int
	reply   *history.Op
	// next and nextGap are the first firing and gap not yet passed.
	next, nextGap int
	table         []*node
	recursive     bool // whether it ever had a recursive watch
	owed          []debt
	// credits are events that were put down to a change that may not have happened, and may serve for one that did.
	credits []int32
	// repeats is how many more events the last change may bring: one for each further watch that matched.
	repeats int
	repeat  zk.Event
	// overdue are the nodes with a watch that is due, and forbidden is the last change that had to be kept from the client.
	overdue   []*node
	forbidden *firing
	failed    bool
	// gapsLost counts the changes that persistent watches missed between connections, as they may.
	gapsLost int
	// notJudged counts the events that were passed over.
	notJudged map[string]int
}

// debt is an event that a connection is owed for the transaction in hand.
type debt struct {
	*firing
	optional bool
	watches  int
	setBy    *history.Op
}

func (w *witness) checkWatches() Finding {
	var found findings
	var firings []firing
	var gaps []gap
	watching, lost, notJudged := 0, 0, map[string]int{}
	for id, c := range w.conns {
		if len(c.events) == 0 && !slices.ContainsFunc(c.ops, func(i int32) bool { return setsWatch(&w.Ops[i].Request) }) {
			continue
		}
		if watching++; firings == nil {
			firings, gaps = w.firings(), w.doubts()
		}
		t := watcher{witness: w, firings: firings, gaps: gaps, found: &found, conn: id, events: c.events, notJudged: notJudged}
		t.run()
		lost += t.gapsLost
	}
	f := Finding{Violations: found.list, NotJudged: notJudged, Covered: fmt.Sprintf("%s on %s", plural(len(w.Events), "event"), plural(watching, "connection"))}
	if len(w.Events) == 0 && watching == 0 {
		f.Covered = notExercised
	}
	if lost > 0 {
		f.Covered += fmt.Sprintf("; persistent watches missed %s between connections, as they may", plural(lost, "change"))
	}
	if w.abandoned && watching > 0 {
		f.Unknown = "watches were not judged where no order of commits explains the replies"
	}
	return f
}

func setsWatch(r *zk.Request) bool {
	return r.Watch || r.Watches != nil || r.Op == zk.OpAddWatch || r.Op == zk.OpCheckWatches || r.Op == zk.OpRemoveWatches
}

func (w *witness) firings() []firing {
	firings := make([]firing, 0, len(w.trail))
	for i := range w.trail {
		c := &w.trail[i]
		if c.event == 0 || c.node.top.horizon != endOfTime {
			continue
		}
		f := firing{node: c.node, zxid: w.zxidOf(c), at: int32(i), event: c.event, certain: w.certain(int32(i))}
		if w.steps[c.step].kind == gapStep {
			// A Stat proves one such change at that zxid, and not how many.
			for j := len(firings) - 1; j >= 0 && firings[j].zxid == f.zxid && f.certain; j-- {
				f.certain = firings[j].node != f.node || firings[j].event != f.event
			}
		}
		firings = append(firings, f)
	}
	return firings
}

func (w *witness) doubts() []gap {
	gaps := make([]gap, 0, len(w.gaps))
	for i := range w.steps {
		if s := &w.steps[i]; s.kind == gapStep {
			gaps = append(gaps, w.gaps[s.ref])
		} else if w.closesInDoubt(s) {
			gaps = append(gaps, gap{zxid: s.zxid, end: s.zxid + 1, step: int32(i), from: w.Ops[s.ref].Call})
		}
	}
	return gaps
}

func (t *watcher) run() {
	var replies []*history.Op
	for _, i := range t.conns[t.conn].ops {
		if namesState(&t.Ops[i]) {
			replies = append(replies, &t.Ops[i])
		} else if op := &t.Ops[i]; op.Answered() && (op.Outcome == history.Unknown || speaksOfTree(op)) {
			t.loseTrack(op)
		}
	}
	slices.SortFunc(replies, func(a, b *history.Op) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, t.reply = range replies {
		for t.arrived < len(t.events) && t.Events[t.events[t.arrived]].Seq < t.reply.Seq {
			t.arrived++
		}
		t.passThrough(t.reply.Reply.Zxid)
		if t.reply.Request.Watches != nil && t.reply.Outcome == history.OK {
			t.restore(t.reply)
		}
		t.runAhead()
		t.checkOverdue()
		if t.failed {
			break
		}
		t.register(t.reply)
	}
	t.reply, t.arrived = nil, len(t.events)
	t.dropUnfinishedCatchUp()
	t.runAhead()
	for _, n := range t.table {
		n.watched = nil
	}
}

// dropUnfinishedCatchUp drops the catch-up events of a setWatches whose reply, which would date them, never came.
func (t *watcher) dropUnfinishedCatchUp() {
	for _, i := range t.conns[t.conn].ops {
		if set := t.Ops[i].Request.Watches; set != nil && !t.Ops[i].Answered() {
			paths := slices.Concat(set.Data, set.Exist, set.Children)
			slices.Sort(paths)
			t.events = slices.DeleteFunc(slices.Clone(t.events), func(id int32) bool {
				_, listed := slices.BinarySearch(paths, t.Events[id].Path)
				return listed && t.Events[id].Zxid <= 0
			})
			t.notJudged[eventUntracked] += t.arrived - len(t.events)
			t.arrived = len(t.events)
		}
	}
}

// head is the first event that has arrived and is not matched, or nil.
func (t *watcher) head() *history.Event {
	for ; t.arrived > 0; t.take() {
		e := &t.Events[t.events[0]]
		switch n := t.node(e.Path); {
		case !t.unjudged(n):
			return e
		case n.top.horizon == 0:
			t.notJudged[eventOutside]++
		default:
			t.notJudged[eventUntracked]++
		}
	}
	return nil
}

func (t *watcher) take() {
	t.events, t.arrived = t.events[1:], t.arrived-1
}

// passThrough goes over all that committed up to a zxid.
func (t *watcher) passThrough(zxid zk.Zxid) {
	if len(t.table) == 0 {
		t.next = max(t.next, sort.Search(len(t.firings), func(i int) bool { return t.firings[i].zxid > zxid }))
		t.nextGap = max(t.nextGap, sort.Search(len(t.gaps)-1, func(i int) bool { return t.gaps[i].end-1 > zxid }))
		return
	}
	for t.collect(); !t.failed && len(t.owed) == 0; {
		g := &t.gaps[t.nextGap]
		switch {
		case t.next < len(t.firings) && t.firings[t.next].zxid <= min(zxid, g.zxid-1):
			t.passTransaction()
		case g.zxid > zxid:
			return
		default:
			t.passGap(g)
			if g.end-1 > zxid || g.end == endOfTime || len(t.owed) > 0 {
				return // more may yet happen in it
			}
			t.nextGap++
		}
	}
}

// runAhead accounts for events that are ahead of the last reply's zxid, which they may be.
func (t *watcher) runAhead() {
	for e := t.head(); e != nil && !t.failed; e = t.head() {
		zxid := t.gaps[t.nextGap].end - 1
		if t.next < len(t.firings) {
			zxid = min(zxid, t.firings[t.next].zxid)
		}
		switch {
		case t.takeRepeat(e):
		case !t.justifiable(e):
			t.reportUnwanted(e)
		default:
			left := len(t.events)
			if t.passThrough(zxid); zxid == endOfTime-1 && len(t.events) == left && !t.failed {
				t.reportUnwanted(e)
			}
		}
	}
}

// passGap takes the events that anything possible in a gap could have fired, and then passes the replay's own guesses.
func (t *watcher) passGap(g *gap) {
	for e := t.head(); e != nil; e = t.head() {
		n := t.node(e.Path)
		if !t.possible(n, e, g) || !t.watchedBefore(n, e) {
			break
		}
		count, _ := t.fire(n, e.Type)
		t.credits, t.repeats, t.repeat = append(t.credits, t.events[0]), count-1, e.Event
		t.take()
	}
	for t.next < len(t.firings) && t.firings[t.next].zxid <= g.zxid && !t.failed && len(t.owed) == 0 {
		t.passTransaction()
	}
}

func (t *watcher) passTransaction() {
	for zxid := t.firings[t.next].zxid; t.next < len(t.firings) && t.firings[t.next].zxid == zxid; t.next++ {
		if f := &t.firings[t.next]; f.node.watched != nil || t.recursive {
			t.incur(f)
		}
	}
	t.collect()
}

// collect holds the next events to those owed for one transaction. Within it, any order will do.
func (t *watcher) collect() {
	for len(t.owed) > 0 && !t.failed {
		e := t.head()
		if e == nil && (t.reply == nil || t.reply.Reply.Zxid < t.owed[0].zxid) {
			return // the rest are not due yet
		}
		i := slices.IndexFunc(t.owed, func(d debt) bool { return e != nil && t.settles(e, d.firing) && e.Seq > d.setBy.Seq })
		if i >= 0 {
			if t.owed[i].optional {
				t.credits = append(t.credits, t.events[0])
			}
			t.repeats, t.repeat = t.owed[i].watches-1, e.Event
			t.owed = slices.Delete(t.owed, i, i+1)
			t.take()
			continue
		}
		t.owed = slices.DeleteFunc(t.owed, func(d debt) bool { return d.optional || t.spendCredit(d) })
		if len(t.owed) > 0 && (e == nil || !t.takeRepeat(e)) {
			t.reportUnpaid(t.owed[0], e)
		}
	}
}

// incur notes what a change means for the connection's watches.
func (t *watcher) incur(f *firing) {
	if t.unjudged(f.node) {
		return
	}
	if !f.certain {
		t.setDue(f)
		return
	}
	count, first := t.fire(f.node, f.event)
	if count == 0 {
		return
	}
	switch told := t.mayBeTold(f, first); {
	case told == no && t.Header.Claimed(history.ExistsNeedsRead):
		t.forbidden = f
	default:
		t.owed = append(t.owed, debt{firing: f, optional: told != yes || first.doubtful, watches: count, setBy: first.setBy})
	}
}

// mayBeTold says whether the connection could read a node when it changed, and so must hear of it.
func (t *watcher) mayBeTold(f *firing, set watch) answer {
	n := f.node
	if !n.guarded {
		return yes
	}
	s := &t.trail[f.at].before
	if f.event == zk.NodeCreated {
		i, _ := slices.BinarySearch(n.changes, f.at)
		s = t.stateAfter(n, i+1)
	}
	if t.inDoubt(n, min(s.aclSet-1, set.since), f.zxid) || t.authAfter(set.setBy) {
		return perhaps
	}
	return t.permits(*s.acl, zk.PermRead, set.setBy)
}

func (t *watcher) authAfter(op *history.Op) bool {
	auths := t.conns[t.conn].auths
	return len(auths) > 0 && auths[len(auths)-1].ID > op.ID
}

// settles reports whether an event could be the one for a change.
func (t *watcher) settles(e *history.Event, f *firing) bool {
	if e.Type != f.event || e.Path != f.node.path || t.dated(e) && e.Zxid != f.zxid {
		return false
	}
	return t.sent(f) <= e.At
}

// sent is the earliest that a change can have happened.
func (t *watcher) sent(f *firing) time.Duration {
	s := &t.steps[t.trail[f.at].step]
	if s.kind == opStep {
		return t.Ops[s.ref].Call
	}
	return t.gaps[s.ref].from
}

func (t *watcher) dated(e *history.Event) bool {
	return e.Zxid > 0 || t.Header.Claimed(history.EventsCarryZxid)
}

// spendCredit looks for an earlier event that was for this debt after all. One from before its watch was set cannot have been.
func (t *watcher) spendCredit(d debt) bool {
	i := slices.IndexFunc(t.credits, func(id int32) bool { return t.settles(&t.Events[id], d.firing) && t.Events[id].Seq > d.setBy.Seq })
	if i >= 0 {
		t.credits = slices.Delete(t.credits, i, i+1)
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

// possible reports whether some candidate could have fired an event from a gap.
func (t *watcher) possible(n *node, e *history.Event, g *gap) (found bool) {
	if g.from > e.At || t.dated(e) && (e.Zxid < g.zxid || e.Zxid >= g.end) {
		return false
	}
	if s := &t.steps[g.step]; s.kind == opStep {
		changed := t.changesThrough(n, g.zxid) > t.changesThrough(n, g.zxid-1)
		if e.Type == zk.NodeChildrenChanged && slices.Contains(t.ownsUnder[t.sessionOf(&t.Ops[s.ref])], n) {
			next := t.nextStat(n, g) // the session may have owned a child that the replay gave to another
			changed = changed || next == nil || !rulesOut(next, e.Type, g)
		}
		return (e.Type == zk.NodeDeleted || e.Type == zk.NodeChildrenChanged) && (changed || t.inDoubt(n, t.lastSighting(n, g.zxid-1), g.zxid))
	}
	n.eachWriter(func(w *writer) {
		found = found || w.event == e.Type && w.fits(g) && (w.op == nil || w.op.Call <= e.At)
	})
	if !found {
		return false
	}
	next := t.nextStat(n, g)
	return next == nil || !rulesOut(next, e.Type, g) && (next.Czxid == g.zxid || t.leavesRoom(n, e.Type, g))
}

// leavesRoom reports whether the versions that a node shows on either side of a gap differ by more than answered writes account for.
func (w *witness) leavesRoom(n *node, event zk.EventType, g *gap) bool {
	next, since := n.sightingAfter(g.step), zk.Zxid(0)
	if next > 0 {
		since = w.steps[n.sightings[next-1].step].zxid
	}
	between := n.changes[w.changesThrough(n, since):w.changesThrough(n, w.steps[n.sightings[next].step].zxid)]
	return slices.ContainsFunc(between, func(at int32) bool {
		c := &w.trail[at]
		return c.event == event && (w.steps[c.step].kind == gapStep || w.closesInDoubt(&w.steps[c.step]))
	})
}

// inDoubt reports whether a candidate could have changed a node after one zxid and by another.
func (w *witness) inDoubt(n *node, after, through zk.Zxid) (found bool) {
	n.eachWriter(func(wr *writer) {
		from := max(after+1, wr.from)
		if found || from > through || from >= wr.to {
			return
		}
		i := sort.Search(len(w.gaps), func(i int) bool { return w.gaps[i].end > from })
		found = i < len(w.gaps) && w.gaps[i].zxid <= through && w.gaps[i].zxid < wr.to
	})
	return found
}
