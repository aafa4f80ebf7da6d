package checks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// This file is for changes that no client was told of, and that replies show only later: perhaps hours later.

// removedWatch is a watch that stood until some op.
type removedWatch struct {
	path string
	kind zk.WatchKind
	watch
	until *history.Op
}

// setDue handles a change whose zxid is a guess. One-shot watches are owed its event by the first reply that shows it.
func (t *watcher) setDue(f *search.Commit) {
	n := f.Node
	if n.Guarded {
		return
	}
	t.eachMatch(n, f.Event, func(kind zk.WatchKind, w *watch) {
		if !oneShot(kind) || w.doubtful || w.setBy.Reply.Zxid >= f.Zxid {
			return
		}
		prove := func(read *history.Op, shown func(*model.State) bool) {
			if read != nil && (w.due == 0 || read.Reply.Zxid < w.due) && shown(t.order.StateAt(n, read.Reply.Zxid)) {
				w.due, w.proof = read.Reply.Zxid, read
			}
		}
		prove(t.order.NextSighting(f), func(s *model.State) bool { return catchUpEvent(s, kind, w.existed, w.since) != 0 })
		if kind == zk.WatchChildren && w.setBy.Request.Watches == nil {
			prove(t.order.NextListing(n, f), func(s *model.State) bool { return s.Names != w.names })
		}
		if n.Parent != nil {
			prove(t.order.NextListing(n.Parent, f), func(s *model.State) bool { return s.Exists != w.existed })
		}
		if w.due != 0 && !slices.Contains(t.overdue, n.Path) {
			t.overdue = append(t.overdue, n.Path)
		}
	})
}

func (t *watcher) checkOverdue() {
	t.overdue = slices.DeleteFunc(t.overdue, func(path string) bool {
		waiting := false
		for _, w := range t.entry(path).modes {
			if w.due != 0 && w.due <= t.reply.Reply.Zxid && !t.unjudged(t.order.Node(path)) {
				t.fail(t.violation(MissedEvent, path, fmt.Sprintf(
					"A client watched %s, which had changed by zxid %v, but node %d answered it from %v without having sent the event.",
					path, w.due, t.conn.Node, t.reply.Reply.Zxid), w.setBy, w.proof, t.reply))
			}
			waiting = waiting || w.due != 0
		}
		return !waiting
	})
}

// reconsider goes over what the watcher has passed already, in the light of what has been learnt since.
func (t *watcher) reconsider() {
	for _, f := range t.open {
		switch {
		case f.Zxid > t.passed:
		case !f.Certain && !t.finished && !t.unjudged(f.Node):
			t.setDue(f)
		case f.Certain && !f.Node.Guarded && !t.unjudged(f.Node):
			t.eachMatch(f.Node, f.Event, func(kind zk.WatchKind, w *watch) { t.checkHeard(f, kind, w, t.reply) })
			for _, r := range t.removed {
				below := r.kind == zk.WatchRecursive && strings.HasPrefix(f.Node.Path, strings.TrimSuffix(r.path, "/")+"/")
				if (r.path == f.Node.Path || below) && firesOn(r.kind, f.Event) {
					t.checkHeard(f, r.kind, &r.watch, r.until)
				}
			}
		}
	}
	for _, e := range t.heard {
		if n := t.order.Node(e.Path); e.supposed != 0 && !t.unjudged(n) {
			if read := t.order.Refutes(n, e.Type, e.supposed, e.At); read != nil {
				t.fail(t.withEvent(t.violation(SpuriousEvent, e.Path, fmt.Sprintf(
					"Node %d sent %v for %s, but a later reply shows that no such change had committed.", t.conn.Node, e.Type, e.Path), read), e))
			}
		}
	}
}

// checkHeard demands an event for a change, of a watch that stood until some reply. One that had fired a one-shot watch would have spent it.
func (t *watcher) checkHeard(f *search.Commit, kind zk.WatchKind, w *watch, until *history.Op) {
	if w.doubtful || f.Zxid <= w.setBy.Reply.Zxid || f.Zxid > until.Reply.Zxid ||
		!oneShot(kind) && slices.ContainsFunc(t.heard, func(e arrival) bool { return t.settles(e.Event, f) }) {
		return
	}
	t.fail(t.violation(MissedEvent, f.Node.Path, fmt.Sprintf(
		"Node %d owed a client %v for %s (zxid %v), and answered it from zxid %v without having sent that.",
		t.conn.Node, f.Event, f.Node.Path, f.Zxid, until.Reply.Zxid), w.setBy, f.Op, until))
}

// letGo forgets what no later round can think again about. It reports whether anything is left.
func (t *watcher) letGo(order *search.Order) bool {
	settled := func(e arrival) bool { return !order.Open(e.Path, e.by, false) }
	t.heard, t.unassigned = slices.DeleteFunc(t.heard, settled), slices.DeleteFunc(t.unassigned, settled)
	t.removed = slices.DeleteFunc(t.removed, func(r removedWatch) bool {
		return !order.Open(r.path, r.until.Reply.Zxid, r.kind == zk.WatchRecursive)
	})
	if !t.finished || len(t.heard)+len(t.removed) > 0 {
		return true
	}
	for path, entry := range t.table {
		if order.Open(path, t.passed, entry.modes[zk.WatchRecursive].setBy != nil) {
			return true
		}
	}
	return false
}
