package checks

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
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
	// names is the sum of the children that a listing showed.
	names uint64
	// doubtful is set if the server may have spent it in silence.
	doubtful bool
	// due, if not zero, is a zxid by which replies prove that it should have fired.
	due   zk.Zxid
	proof *history.Op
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
func (t *watcher) eachMatch(n *model.Node, event zk.EventType, visit func(zk.WatchKind, *watch)) {
	if entry := t.table[n.Path]; entry != nil {
		for _, kind := range watchKinds {
			if w := &entry.modes[kind]; w.setBy != nil && firesOn(kind, event) {
				visit(kind, w)
			}
		}
	}
	for above := n.Parent; above != nil && t.recursive && event != zk.NodeChildrenChanged; above = above.Parent {
		if entry := t.table[above.Path]; entry != nil && entry.modes[zk.WatchRecursive].setBy != nil {
			visit(zk.WatchRecursive, &entry.modes[zk.WatchRecursive])
		}
	}
}

// fire spends the one-shot watches that match. It returns how many watches did, and the surest of them.
func (t *watcher) fire(n *model.Node, event zk.EventType) (count int, surest watch) {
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

func (t *watcher) watchedBefore(n *model.Node, e *history.Event) (found bool) {
	t.eachMatch(n, e.Type, func(_ zk.WatchKind, w *watch) { found = found || w.setBy.Seq < e.Seq })
	return found
}

func (t *watcher) unjudged(n *model.Node) bool {
	if n.Top.JudgedUntil != model.EndOfTime {
		return true
	}
	for above := n; above != nil && (above == n || t.recursive); above = above.Parent {
		if entry := t.table[above.Path]; entry != nil && entry.mixed {
			return true
		}
	}
	return false
}

func (t *watcher) entry(path string) *watched {
	if t.table[path] == nil {
		t.table[path] = &watched{}
	}
	return t.table[path]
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
		t.entry(path).mixed = true
	}
	t.recursive = t.recursive || r.Kind == zk.WatchRecursive || r.Watches != nil && len(r.Watches.Recursive) > 0
}

func (t *watcher) arm(n *model.Node, kind zk.WatchKind, w watch) {
	entry := t.entry(n.Path)
	t.recursive = t.recursive || kind == zk.WatchRecursive
	if !t.header.Claimed(history.IndependentModes) {
		// Older servers keep one mode for each path, and the last one set replaces the others.
		for _, other := range watchKinds {
			if other != kind && entry.modes[other].setBy != nil && (!oneShot(kind) || !oneShot(other)) {
				entry.mixed = true
			}
		}
	}
	// Events that ran ahead have taken the watcher past the state that this watch was set in.
	if passed := t.next - 1; passed >= 0 && t.firings[passed].Zxid > w.setBy.Reply.Zxid {
		t.checkOvertaken(n, kind, w.setBy)
		entry.mixed = true
	}
	if oneShot(kind) || entry.modes[kind].setBy == nil {
		entry.modes[kind] = w
	}
}

// checkOvertaken reports a read that sets a watch for a change whose event has come and gone. Its client would wait for ever.
func (t *watcher) checkOvertaken(n *model.Node, kind zk.WatchKind, read *history.Op) {
	if !read.Request.Watch || n.Guarded || t.unjudged(n) {
		return
	}
	for i := t.next - 1; i >= 0 && t.firings[i].Zxid > read.Reply.Zxid; i-- {
		f := &t.firings[i]
		if f.Node == n && f.Certain && firesOn(kind, f.Event) && t.heardAhead(f) {
			t.fail(t.violation(EarlyEvent, n.Path, fmt.Sprintf(
				"Node %d sent %v for %s (zxid %v), and only then the reply from zxid %v that set a watch for it.",
				t.server(read), f.Event, n.Path, f.Zxid, read.Reply.Zxid), f.Op, read))
		}
	}
}

// heardAhead reports whether a change that the watcher has passed was announced before the reply in hand.
func (t *watcher) heardAhead(f *search.Commit) bool {
	announces := func(e arrival) bool { return t.settles(e.Event, f) }
	return !slices.ContainsFunc(t.owed, func(d debt) bool { return d.Zxid == f.Zxid && d.Node.Path == f.Node.Path && d.Event == f.Event }) &&
		(slices.ContainsFunc(t.ahead, announces) || slices.ContainsFunc(t.unassigned, announces))
}

// register applies what a reply did to the connection's watches.
func (t *watcher) register(op *history.Op) {
	r := &op.Request
	if !setsWatch(r) || r.Watches != nil {
		return
	}
	n, ok := t.order.Node(r.Path), op.Outcome == history.OK
	set := watch{setBy: op, since: op.Reply.Zxid, existed: ok}
	switch {
	case r.Op == zk.OpCheckWatches || r.Op == zk.OpRemoveWatches:
		t.checkOrRemove(op, n)
	case r.Op == zk.OpExists && (ok || op.Reply.Err == zk.ErrNoNode), r.Op == zk.OpGetData && ok:
		t.arm(n, zk.WatchData, set)
	case model.IsListing(r.Op) && ok:
		set.names = t.order.StateAt(n, set.since).Names
		t.arm(n, zk.WatchChildren, set)
	case r.Op == zk.OpAddWatch && ok && (r.Kind == zk.WatchPersistent || r.Kind == zk.WatchRecursive):
		t.arm(n, r.Kind, set)
	}
}

func (t *watcher) checkOrRemove(op *history.Op, n *model.Node) {
	entry, asked := t.entry(n.Path), op.Request.Kind
	independent := t.header.Claimed(history.IndependentModes)
	has, setBy := model.No, (*history.Op)(nil)
	for _, kind := range watchKinds {
		w := &entry.modes[kind]
		switch {
		case w.setBy == nil:
		case asked == kind || asked == zk.WatchAny:
			if has, setBy = max(has, model.Perhaps), w.setBy; !oneShot(kind) || !w.doubtful && (!n.Guarded || !t.order.InDoubt(n, w.since, op.Reply.Zxid)) {
				has = model.Yes
			}
			if op.Request.Op == zk.OpRemoveWatches {
				t.removed = append(t.removed, removedWatch{n.Path, kind, *w, op})
				*w = watch{}
			}
		case !independent && !oneShot(kind):
			entry.mixed = true
		}
	}
	if found := op.Outcome == history.OK; independent && !t.unjudged(n) && has != model.Perhaps && found != (has == model.Yes) {
		message := "Node %d found no such watch on %s, though the connection had one."
		if found {
			message = "Node %d found a watch on %s that the connection did not have."
		}
		t.fail(t.violation(WrongWatchReply, n.Path, fmt.Sprintf(message, t.server(op), n.Path), setBy, op))
	}
}
