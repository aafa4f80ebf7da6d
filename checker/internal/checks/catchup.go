package checks

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// restore holds a server to the catch-up events that a reconnected client is owed, and sets the rest of its watches.
func (t *watcher) restore(op *history.Op) {
	set := op.Request.Watches
	var taken []arrival
	for _, path := range set.Data {
		t.catchUp(op, t.order.Node(path), zk.WatchData, true, &taken)
	}
	for _, path := range set.Exist {
		t.catchUp(op, t.order.Node(path), zk.WatchData, false, &taken)
	}
	for _, path := range set.Children {
		t.catchUp(op, t.order.Node(path), zk.WatchChildren, true, &taken)
	}
	for _, path := range set.Persistent {
		t.rearm(op, t.order.Node(path), zk.WatchPersistent)
	}
	for _, path := range set.Recursive {
		t.rearm(op, t.order.Node(path), zk.WatchRecursive)
	}
}

func (t *watcher) rearm(op *history.Op, n *model.Node, kind zk.WatchKind) {
	t.arm(n, kind, watch{setBy: op, since: op.Reply.Zxid})
	for i := min(t.next, len(t.firings)) - 1; i >= 0 && t.firings[i].Zxid > op.Request.Watches.Since; i-- {
		changed := t.firings[i].Node
		for kind == zk.WatchRecursive && changed != n && changed.Parent != nil {
			changed = changed.Parent
		}
		if changed == n && firesOn(kind, t.firings[i].Event) {
			t.gapsLost++
		}
	}
}

func (t *watcher) catchUp(op *history.Op, n *model.Node, kind zk.WatchKind, existed bool, taken *[]arrival) {
	since, now := op.Request.Watches.Since, op.Reply.Zxid
	if t.unjudged(n) {
		return
	}
	owed := catchUpEvent(t.order.StateAt(n, now), kind, existed, since)
	unsure := t.order.InDoubt(n, t.order.LastSighting(n, now), now)
	fits := func(e arrival) bool {
		plausible := firesOn(kind, e.Type) && (e.Type == zk.NodeCreated) != existed &&
			(e.Type == zk.NodeCreated || e.Type == zk.NodeDeleted || t.order.MayHaveChanged(n, e.Type, since, now))
		return e.Path == n.Path && e.Zxid <= 0 && (e.Type == owed || unsure && plausible)
	}
	if i := slices.IndexFunc(t.events[:t.arrived], fits); i >= 0 {
		*taken = append(*taken, t.events[i])
		if i > 0 {
			t.events = slices.Concat(t.events[i:i+1], t.events[:i], t.events[i+1:])
		}
		t.remember(0)
		t.take()
		return
	}
	// One event may serve a data watch and a child watch.
	served := slices.ContainsFunc(*taken, fits)
	if owed != 0 && !unsure && !n.Guarded && !served {
		rule, what := MissedEvent, "it never came"
		if slices.ContainsFunc(t.events, fits) {
			rule, what = LateEvent, "it came only after the reply"
		}
		t.fail(t.violation(rule, n.Path, fmt.Sprintf("A client restored its watch on %s at node %d, and was owed %v for what it had missed, but %s.",
			n.Path, t.server(op), owed, what), t.order.LastWriteTo(n, op), op))
	}
	if owed == 0 || unsure {
		t.arm(n, kind, watch{setBy: op, since: since, existed: existed, doubtful: served || n.Guarded && unsure})
	}
}

// catchUpEvent is what a restored watch fires at once, or zero.
func catchUpEvent(s *model.State, kind zk.WatchKind, existed bool, since zk.Zxid) zk.EventType {
	switch {
	case !existed && s.Exists:
		return zk.NodeCreated
	case !existed:
	case !s.Exists:
		return zk.NodeDeleted
	case kind == zk.WatchData && s.Mzxid > since:
		return zk.NodeDataChanged
	case kind == zk.WatchChildren && s.Pzxid > since:
		return zk.NodeChildrenChanged
	}
	return 0
}
