package checker

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// fail reports a violation, and ends the judging of the connection: its watches are no longer known.
func (t *watcher) fail(v Violation) {
	if !t.failed {
		t.found.addNow(v)
	}
	t.failed = true
}

func (t *watcher) withEvent(v Violation, id int32) Violation {
	v.Events, v.At, v.Nodes = append(v.Events, int(id)), max(v.At, t.Events[id].At), []int{t.Conns[t.conn].Node}
	return v
}

// justifiable reports whether an event has a watch, and a change still to be passed that it could be for.
func (t *watcher) justifiable(e *history.Event) bool {
	n := t.node(e.Path)
	if slices.ContainsFunc(t.owed, func(d debt) bool { return t.settles(e, d.firing) && e.Seq > d.setBy.Seq }) {
		return true
	}
	if !t.watchedBefore(n, e) {
		return false
	}
	for i := t.nextGap; i < len(t.gaps) && t.gaps[i].from <= e.At; i++ {
		if t.possible(n, e, &t.gaps[i]) {
			return true
		}
	}
	return t.changeFor(e, t.firings[t.next:]) != nil
}

func (t *watcher) changeFor(e *history.Event, among []firing) *firing {
	for i := range among {
		if t.settles(e, &among[i]) {
			return &among[i]
		}
	}
	return nil
}

// reportUnwanted reports the event at the head, which no watch was owed.
func (t *watcher) reportUnwanted(e *history.Event) {
	n, server := t.node(e.Path), t.Conns[t.conn].Node
	pending := slices.IndexFunc(t.conns[t.conn].ops, func(i int32) bool {
		op := &t.Ops[i]
		return op.Request.Watch && op.Request.Path == e.Path && op.Call <= e.At && op.Seq > e.Seq && t.firedSoonAfter(op, e)
	})
	var v Violation
	switch {
	case t.forbidden != nil && t.settles(e, t.forbidden):
		v = t.violation(forbiddenEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s to a client that may not read it.",
			server, e.Type, e.Path), int(t.trail[t.forbidden.at].op))
	case t.watchedBefore(n, e):
		setBy := noOp
		t.eachMatch(n, e.Type, func(_ zk.WatchKind, w *watch) { setBy = w.setBy.ID })
		v = t.violation(spuriousEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s, but no such change had committed that the client was yet to hear of.",
			server, e.Type, e.Path), setBy)
	case pending >= 0:
		v = t.violation(earlyEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s before the reply that set the watch, so the client could not expect it.",
			server, e.Type, e.Path), int(t.conns[t.conn].ops[pending]))
	case t.reply != nil && t.reply.Request.Watches != nil:
		v = t.violation(spuriousEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s to a client that restored its watches, though it had missed no such change.",
			server, e.Type, e.Path), t.lastWriteTo(n, t.reply), t.reply.ID)
	default:
		v = t.violation(spuriousEvent, e.Path, fmt.Sprintf("Node %d sent %v for %s, which that connection was not watching.", server, e.Type, e.Path))
	}
	t.fail(t.withEvent(v, t.events[0]))
}

// firedSoonAfter reports whether an event could be for a change after the state that a read returned.
func (t *watcher) firedSoonAfter(read *history.Op, e *history.Event) bool {
	i := slices.IndexFunc(t.firings, func(f firing) bool { return f.zxid > read.Reply.Zxid })
	return i >= 0 && t.changeFor(e, t.firings[i:]) != nil
}

// reportUnpaid reports an event that was owed, when instead there came another event or, if e is nil, a reply.
func (t *watcher) reportUnpaid(d debt, e *history.Event) {
	if e != nil && !t.justifiable(e) {
		t.reportUnwanted(e)
		return
	}
	path, server, write := d.node.path, t.Conns[t.conn].Node, int(t.trail[d.at].op)
	change := fmt.Sprintf("%v for %s (zxid %v)", d.event, path, d.zxid)
	later := slices.IndexFunc(t.events, func(id int32) bool { return t.settles(&t.Events[id], d.firing) })
	if later >= 0 && !t.dated(&t.Events[t.events[later]]) && t.changeFor(&t.Events[t.events[later]], t.firings[t.next:]) != nil {
		later = -1 // that one may well be for a later change
	}
	var v Violation
	switch {
	case later >= 0 && e != nil:
		v = t.violation(eventOrder, path, fmt.Sprintf("Node %d sent %v for %s ahead of the earlier %s.", server, e.Type, e.Path, change), d.setBy.ID, write)
		v = t.withEvent(t.withEvent(v, t.events[0]), t.events[later])
	case later >= 0:
		v = t.withEvent(t.violation(lateEvent, path, fmt.Sprintf("Node %d answered a client from zxid %v, and only then sent it %s.",
			server, t.reply.Reply.Zxid, change), d.setBy.ID, write, t.reply.ID), t.events[later])
	case e != nil:
		v = t.withEvent(t.violation(missedEvent, path, fmt.Sprintf("Node %d owed a client %s, and went on to a later event without sending it.",
			server, change), d.setBy.ID, write), t.events[0])
	default:
		v = t.violation(missedEvent, path, fmt.Sprintf("Node %d owed a client %s, and answered it from zxid %v without having sent that.",
			server, change, t.reply.Reply.Zxid), d.setBy.ID, write, t.reply.ID)
	}
	t.fail(v)
}
