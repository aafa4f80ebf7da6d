package checks

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// fail reports a violation, and ends the judging of the connection: its watches are no longer known.
func (t *watcher) fail(v Violation) {
	if !t.failed {
		t.found.AddNow(v)
	}
	t.failed = true
}

func (t *watcher) withEvent(v Violation, e arrival) Violation {
	v.Events, v.At, v.Nodes = append(v.Events, e.id), max(v.At, e.At), []int{t.conn.Node}
	return v
}

// justifiable reports whether an event has a watch, and a change still to be passed that it could be for.
func (t *watcher) justifiable(e *history.Event) bool {
	n := t.order.Node(e.Path)
	if slices.ContainsFunc(t.owed, func(d debt) bool { return t.settles(e, d.Commit) && e.Seq > d.setBy.Seq }) {
		return true
	}
	if !t.watchedBefore(n, e) {
		return false
	}
	for i := t.nextDoubt; i < len(t.doubts) && t.doubts[i].From <= e.At; i++ {
		if t.possible(n, e, &t.doubts[i]) {
			return true
		}
	}
	return t.changeFor(e, t.firings[t.next:]) != nil
}

func (t *watcher) changeFor(e *history.Event, among []search.Commit) *search.Commit {
	for i := range among {
		if t.settles(e, &among[i]) {
			return &among[i]
		}
	}
	return nil
}

// reportUnwanted reports the event at the head, which no watch was owed.
func (t *watcher) reportUnwanted(e *history.Event) {
	n, server := t.order.Node(e.Path), t.conn.Node
	pending := slices.IndexFunc(t.replies, func(op *history.Op) bool {
		return op.Request.Watch && op.Request.Path == e.Path && op.Call <= e.At && op.Seq > e.Seq && t.firedSoonAfter(op, e)
	})
	var v Violation
	switch {
	case t.forbidden != nil && t.settles(e, t.forbidden):
		v = t.violation(ForbiddenEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s to a client that may not read it.",
			server, e.Type, e.Path), t.forbidden.Op)
	case t.watchedBefore(n, e):
		var setBy *history.Op
		t.eachMatch(n, e.Type, func(_ zk.WatchKind, w *watch) { setBy = w.setBy })
		v = t.violation(SpuriousEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s, but no such change had committed that the client was yet to hear of.",
			server, e.Type, e.Path), setBy)
	case pending >= 0:
		v = t.violation(EarlyEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s before the reply that set the watch, so the client could not expect it.",
			server, e.Type, e.Path), t.replies[pending])
	case t.reply != nil && t.reply.Request.Watches != nil:
		v = t.violation(SpuriousEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s to a client that restored its watches, though it had missed no such change.",
			server, e.Type, e.Path), t.order.LastWriteTo(n, t.reply), t.reply)
	default:
		v = t.violation(SpuriousEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s, which that connection was not watching.", server, e.Type, e.Path))
	}
	t.fail(t.withEvent(v, t.events[0]))
}

// firedSoonAfter reports whether an event could be for a change after the state that a read returned.
func (t *watcher) firedSoonAfter(read *history.Op, e *history.Event) bool {
	i := slices.IndexFunc(t.firings, func(f search.Commit) bool { return f.Zxid > read.Reply.Zxid })
	return i >= 0 && t.changeFor(e, t.firings[i:]) != nil
}

// reportUnpaid reports an event that was owed, when instead there came another event or, if e is nil, a reply.
func (t *watcher) reportUnpaid(d debt, e *history.Event) {
	if e != nil && !t.justifiable(e) {
		t.reportUnwanted(e)
		return
	}
	path, server, write := d.Node.Path, t.conn.Node, d.Op
	change := fmt.Sprintf("%v for %s (zxid %v)", d.Event, path, d.Zxid)
	later := slices.IndexFunc(t.events, func(e arrival) bool { return t.settles(e.Event, d.Commit) })
	if later >= 0 && !t.dated(t.events[later].Event) && t.changeFor(t.events[later].Event, t.firings[t.next:]) != nil {
		later = -1 // that one may well be for a later change
	}
	var v Violation
	switch {
	case later >= 0 && e != nil:
		v = t.violation(EventOrder, path, fmt.Sprintf("Node %d sent %v for %s ahead of the earlier %s.", server, e.Type, e.Path, change), d.setBy, write)
		v = t.withEvent(t.withEvent(v, t.events[0]), t.events[later])
	case later >= 0:
		v = t.withEvent(t.violation(LateEvent, path, fmt.Sprintf("Node %d answered a client from zxid %v, and only then sent it %s.",
			server, t.reply.Reply.Zxid, change), d.setBy, write, t.reply), t.events[later])
	case e != nil:
		v = t.withEvent(t.violation(MissedEvent, path, fmt.Sprintf("Node %d owed a client %s, and went on to a later event without sending it.",
			server, change), d.setBy, write), t.events[0])
	default:
		v = t.violation(MissedEvent, path, fmt.Sprintf("Node %d owed a client %s, and answered it from zxid %v without having sent that.",
			server, change, t.reply.Reply.Zxid), d.setBy, write, t.reply)
	}
	t.fail(v)
}
