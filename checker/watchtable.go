package checker

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// watched is one connection's watches on one path.
type watched struct {
	// modes is indexed by zk.WatchKind.
	modes [zk.WatchRecursive + 1]watch
	// mixed is set once the path's watches can no longer be told from the history.
	mixed bool
}

// watch is zero if it is not set.
type watch struct {
	setBy *history.Op
	// since is the state that it watches for changes from, and existed whether the node was in it.
	since   zk.Zxid
	existed bool
	// doubtful is set if the server may have spent it in silence.
	doubtful bool
	// due, if not zero, is a zxid by which replies prove that it should have fired.
	due   zk.Zxid
	proof int
}

var watchKinds = []zk.WatchKind{zk.WatchData, zk.WatchChildren, zk.WatchPersistent, zk.WatchRecursive}

func oneShot(kind zk.WatchKind) bool { return kind == zk.WatchData || kind == zk.WatchChildren }

func firesOn(kind zk.WatchKind, event zk.EventType) bool {
	switch kind {
	case zk.WatchChildren:
		return event == zk.NodeChildrenChanged || event == zk.NodeDeleted
	case zk.WatchPersistent:
		return true
	}
	return event != zk.NodeChildrenChanged
}

// eachMatch visits the watches that an event on a node would fire.
func (t *watcher) eachMatch(n *node, event zk.EventType, visit func(zk.WatchKind, *watch)) {
	if n.watched != nil {
		for _, kind := range watchKinds {
			if w := &n.watched.modes[kind]; w.setBy != nil && firesOn(kind, event) {
				visit(kind, w)
			}
		}
	}
	for above := n.parent; above != nil && t.recursive && event != zk.NodeChildrenChanged; above = above.parent {
		if above.watched != nil && above.watched.modes[zk.WatchRecursive].setBy != nil {
			visit(zk.WatchRecursive, &above.watched.modes[zk.WatchRecursive])
		}
	}
}

// fire spends the one-shot watches that match. It returns how many watches did, and the surest of them.
func (t *watcher) fire(n *node, event zk.EventType) (count int, surest watch) {
	t.eachMatch(n, event, func(kind zk.WatchKind, w *watch) {
		if count++; count == 1 || surest.doubtful {
			surest = *w
		}
		if oneShot(kind) {
			*w = watch{}
		}
	})
	return count, surest
}

func (t *watcher) watchedBefore(n *node, e *history.Event) (found bool) {
	t.eachMatch(n, e.Type, func(_ zk.WatchKind, w *watch) { found = found || w.setBy.Seq < e.Seq })
	return found
}

func (t *watcher) unjudged(n *node) bool {
	if n.top.horizon != endOfTime || n.watched != nil && n.watched.mixed {
		return true
	}
	for above := n.parent; above != nil && t.recursive; above = above.parent {
		if above.watched != nil && above.watched.mixed {
			return true
		}
	}
	return false
}

func (t *watcher) entry(n *node) *watched {
	if n.watched == nil {
		n.watched, t.table = &watched{}, append(t.table, n)
	}
	return n.watched
}

// loseTrack gives up on the watches of a request whose reply does not say from which state, if any, they watch.
func (t *watcher) loseTrack(op *history.Op) {
	r := &op.Request
	if !setsWatch(r) || op.Outcome == history.Failed && r.Op != zk.OpExists {
		return
	}
	paths := []string{r.Path}
	if set := r.Watches; set != nil {
		paths = slices.Concat(set.Data, set.Exist, set.Children, set.Persistent, set.Recursive)
	}
	for _, path := range paths {
		t.entry(t.node(path)).mixed = true
	}
	t.recursive = t.recursive || r.Kind == zk.WatchRecursive || r.Watches != nil && len(r.Watches.Recursive) > 0
}

func (t *watcher) arm(n *node, kind zk.WatchKind, w watch) {
	entry := t.entry(n)
	t.recursive = t.recursive || kind == zk.WatchRecursive
	if !t.Header.Claimed(history.IndependentModes) {
		// Older servers keep one mode for each path, and the last one set replaces the others.
		for _, other := range watchKinds {
			if other != kind && entry.modes[other].setBy != nil && (!oneShot(kind) || !oneShot(other)) {
				entry.mixed = true
			}
		}
	}
	// Events that ran ahead have taken the watcher past the state that this watch was set in.
	if passed := t.next - 1; passed >= 0 && t.firings[passed].zxid > w.setBy.Reply.Zxid {
		t.checkOvertaken(n, kind, w.setBy)
		entry.mixed = true
	}
	if oneShot(kind) || entry.modes[kind].setBy == nil {
		entry.modes[kind] = w
	}
}

// checkOvertaken reports a read that sets a watch for a change whose event has come and gone. Its client would wait for ever.
func (t *watcher) checkOvertaken(n *node, kind zk.WatchKind, read *history.Op) {
	if !read.Request.Watch || n.guarded || t.unjudged(n) {
		return
	}
	for i := t.next - 1; i >= 0 && t.firings[i].zxid > read.Reply.Zxid; i-- {
		f := &t.firings[i]
		if f.node == n && f.certain && firesOn(kind, f.event) && t.heardAhead(f, read) {
			t.fail(t.violation(earlyEvent, n.path, fmt.Sprintf(
				"Node %d sent %v for %s (zxid %v), and only then the reply from zxid %v that set a watch for it.",
				t.server(read), f.event, n.path, f.zxid, read.Reply.Zxid), int(t.trail[f.at].op), read.ID))
		}
	}
}

// heardAhead reports whether a change that the watcher has passed was announced before a reply.
func (t *watcher) heardAhead(f *firing, reply *history.Op) bool {
	return !slices.ContainsFunc(t.owed, func(d debt) bool { return d.firing == f }) &&
		slices.ContainsFunc(t.conns[t.conn].events, func(id int32) bool { return t.Events[id].Seq < reply.Seq && t.settles(&t.Events[id], f) })
}

// register applies what a reply did to the connection's watches.
func (t *watcher) register(op *history.Op) {
	r := &op.Request
	if !setsWatch(r) || r.Watches != nil {
		return
	}
	n, ok := t.node(r.Path), op.Outcome == history.OK
	set := watch{setBy: op, since: op.Reply.Zxid, existed: ok}
	switch {
	case r.Op == zk.OpCheckWatches || r.Op == zk.OpRemoveWatches:
		t.checkOrRemove(op, n)
	case r.Op == zk.OpExists && (ok || op.Reply.Err == zk.ErrNoNode), r.Op == zk.OpGetData && ok:
		t.arm(n, zk.WatchData, set)
	case isListing(r.Op) && ok:
		t.arm(n, zk.WatchChildren, set)
	case r.Op == zk.OpAddWatch && ok && (r.Kind == zk.WatchPersistent || r.Kind == zk.WatchRecursive):
		t.arm(n, r.Kind, set)
	}
}

func (t *watcher) checkOrRemove(op *history.Op, n *node) {
	entry, asked := t.entry(n), op.Request.Kind
	independent := t.Header.Claimed(history.IndependentModes)
	has, setBy := no, noOp
	for _, kind := range watchKinds {
		w := &entry.modes[kind]
		switch {
		case w.setBy == nil:
		case asked == kind || asked == zk.WatchAny:
			if has, setBy = max(has, perhaps), w.setBy.ID; !oneShot(kind) || !w.doubtful && (!n.guarded || !t.inDoubt(n, w.since, op.Reply.Zxid)) {
				has = yes
			}
			if op.Request.Op == zk.OpRemoveWatches {
				*w = watch{}
			}
		case !independent && !oneShot(kind):
			entry.mixed = true
		}
	}
	if found := op.Outcome == history.OK; independent && !t.unjudged(n) && has != perhaps && found != (has == yes) {
		message := "Node %d found no such watch on %s, though the connection had one."
		if found {
			message = "Node %d found a watch on %s that the connection did not have."
		}
		t.fail(t.violation(wrongWatchReply, n.path, fmt.Sprintf(message, t.server(op), n.path), setBy, op.ID))
	}
}

// restore holds a server to the catch-up events that a reconnected client is owed, and sets the rest of its watches.
func (t *watcher) restore(op *history.Op) {
	set := op.Request.Watches
	var taken []int32
	for _, path := range set.Data {
		t.catchUp(op, t.node(path), zk.WatchData, true, &taken)
	}
	for _, path := range set.Exist {
		t.catchUp(op, t.node(path), zk.WatchData, false, &taken)
	}
	for _, path := range set.Children {
		t.catchUp(op, t.node(path), zk.WatchChildren, true, &taken)
	}
	for _, path := range set.Persistent {
		t.rearm(op, t.node(path), zk.WatchPersistent)
	}
	for _, path := range set.Recursive {
		t.rearm(op, t.node(path), zk.WatchRecursive)
	}
}

func (t *watcher) rearm(op *history.Op, n *node, kind zk.WatchKind) {
	t.arm(n, kind, watch{setBy: op, since: op.Reply.Zxid})
	for i := min(t.next, len(t.firings)) - 1; i >= 0 && t.firings[i].zxid > op.Request.Watches.Since; i-- {
		changed := t.firings[i].node
		for kind == zk.WatchRecursive && changed != n && changed.parent != nil {
			changed = changed.parent
		}
		if changed == n && firesOn(kind, t.firings[i].event) {
			t.gapsLost++
		}
	}
}

func (t *watcher) catchUp(op *history.Op, n *node, kind zk.WatchKind, existed bool, taken *[]int32) {
	since, now := op.Request.Watches.Since, op.Reply.Zxid
	if t.unjudged(n) {
		return
	}
	owed := catchUpEvent(t.stateAt(n, now), kind, existed, since)
	unsure := t.inDoubt(n, t.lastSighting(n, now), now)
	fits := func(id int32) bool {
		e := &t.Events[id]
		plausible := firesOn(kind, e.Type) && (e.Type == zk.NodeCreated) != existed &&
			(e.Type == zk.NodeCreated || e.Type == zk.NodeDeleted || t.mayHaveChanged(n, e.Type, since, now))
		return e.Path == n.path && e.Zxid <= 0 && (e.Type == owed || unsure && plausible)
	}
	if i := slices.IndexFunc(t.events[:t.arrived], fits); i >= 0 {
		*taken = append(*taken, t.events[i])
		if i > 0 {
			t.events = slices.Concat(t.events[i:i+1], t.events[:i], t.events[i+1:])
		}
		t.take()
		return
	}
	// One event may serve a data watch and a child watch.
	served := slices.ContainsFunc(*taken, fits)
	if owed != 0 && !unsure && !n.guarded && !served {
		rule, what := missedEvent, "it never came"
		if slices.ContainsFunc(t.events, fits) {
			rule, what = lateEvent, "it came only after the reply"
		}
		t.fail(t.violation(rule, n.path, fmt.Sprintf("A client restored its watch on %s at node %d, and was owed %v for what it had missed, but %s.",
			n.path, t.server(op), owed, what), t.lastWriteTo(n, op), op.ID))
	}
	if owed == 0 || unsure {
		t.arm(n, kind, watch{setBy: op, since: since, existed: existed, doubtful: served || n.guarded && unsure})
	}
}

// mayHaveChanged reports whether a node could have had one kind of change, or been made anew, between two zxids.
func (w *witness) mayHaveChanged(n *node, change zk.EventType, after, through zk.Zxid) (found bool) {
	counts := func(event zk.EventType) bool { return event == change || event == zk.NodeCreated }
	n.eachWriter(func(wr *writer) { found = found || counts(wr.event) && wr.from <= through && wr.to > after+1 })
	for i := w.changesThrough(n, after); i < w.changesThrough(n, through) && !found; i++ {
		found = counts(w.trail[n.changes[i]].event)
	}
	return found
}

// catchUpEvent is what a restored watch fires at once, or zero.
func catchUpEvent(s *state, kind zk.WatchKind, existed bool, since zk.Zxid) zk.EventType {
	switch {
	case !existed && s.exists:
		return zk.NodeCreated
	case !existed:
	case !s.exists:
		return zk.NodeDeleted
	case kind == zk.WatchData && s.mzxid > since:
		return zk.NodeDataChanged
	case kind == zk.WatchChildren && s.pzxid > since:
		return zk.NodeChildrenChanged
	}
	return 0
}

// lastSighting is the last zxid, up to the given one, at which a reply settled a node's state.
func (w *witness) lastSighting(n *node, through zk.Zxid) zk.Zxid {
	i, _ := slices.BinarySearchFunc(n.sightings, through, func(s sighting, zxid zk.Zxid) int {
		if w.steps[s.step].zxid > zxid {
			return 1
		}
		return -1
	})
	if i == 0 {
		return 0
	}
	return w.steps[n.sightings[i-1].step].zxid
}

// setDue handles a change whose zxid is a guess. One-shot watches are owed its event by the first reply that shows it.
func (t *watcher) setDue(f *firing) {
	n, from := f.node, t.trail[f.at].step
	if n.guarded {
		return
	}
	t.eachMatch(n, f.event, func(kind zk.WatchKind, w *watch) {
		prove := func(at int32, shown func(*state) bool) {
			if s := &t.steps[at]; oneShot(kind) && !w.doubtful && (w.due == 0 || s.zxid < w.due) && shown(t.stateAt(n, s.zxid)) {
				w.due, w.proof = s.zxid, int(s.ref)
			}
		}
		if i := n.sightingAfter(from); i < len(n.sightings) {
			prove(n.sightings[i].step, func(s *state) bool { return catchUpEvent(s, kind, w.existed, w.since) != 0 })
		}
		if i, _ := slices.BinarySearch(n.listings, from); i < len(n.listings) && kind == zk.WatchChildren && w.setBy.Request.Watches == nil {
			prove(n.listings[i], func(s *state) bool { return s.names != t.stateAt(n, w.since).names })
		}
		if n.parent != nil {
			if i, _ := slices.BinarySearch(n.parent.listings, from); i < len(n.parent.listings) {
				prove(n.parent.listings[i], func(s *state) bool { return s.exists != w.existed })
			}
		}
		if w.due != 0 && !slices.Contains(t.overdue, n) {
			t.overdue = append(t.overdue, n)
		}
	})
}

func (t *watcher) checkOverdue() {
	t.overdue = slices.DeleteFunc(t.overdue, func(n *node) bool {
		waiting := false
		for _, w := range n.watched.modes {
			if w.due != 0 && w.due <= t.reply.Reply.Zxid && !t.unjudged(n) {
				t.fail(t.violation(missedEvent, n.path, fmt.Sprintf(
					"A client watched %s, which had changed by zxid %v, but node %d answered it from %v without having sent the event.",
					n.path, w.due, t.server(t.reply), t.reply.Reply.Zxid), w.setBy.ID, w.proof, t.reply.ID))
			}
			waiting = waiting || w.due != 0
		}
		return !waiting
	})
}
