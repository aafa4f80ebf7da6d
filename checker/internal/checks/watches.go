package checks

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Watches holds each connection's events to the watches that it set, and to the order of commits.
type Watches struct {
	*Run
	found    Findings
	watchers []*watcher
	byConn   map[int]*watcher

	// These are of the round in hand. open are the firings that an earlier round may have had otherwise.
	order   *search.Order
	firings []search.Commit
	open    []*search.Commit
	doubts  []search.Doubt

	watching, heardInAll int
	partial              bool
	// gapsLost counts the changes that persistent watches missed between connections, as they may.
	gapsLost  int
	notJudged map[string]int
}

// The reasons for which events are not judged.
const (
	eventOutside   = "events for paths outside the model"
	eventUntracked = "events for watches that the history cannot follow"
)

// NewWatches starts that check.
func NewWatches(r *Run) *Watches {
	return &Watches{Run: r, byConn: map[int]*watcher{}, notJudged: map[string]int{}}
}

func setsWatch(r *zk.Request) bool {
	return r.Watch || r.Watches != nil || r.Op == zk.OpAddWatch || r.Op == zk.OpCheckWatches || r.Op == zk.OpRemoveWatches
}

// Observe queues what comes on a connection, from when it first has to do with watches.
func (w *Watches) Observe(r history.Record) {
	switch op := r.Op; {
	case r.Type == history.EventRecord:
		w.heardInAll++
		if t := w.watcherOf(r.Conn); !t.failed {
			t.events = append(t.events, arrival{Event: r.Event, id: r.ID})
		}
	case r.Type == history.SendRecord && setsWatch(&op.Request):
		if t := w.watcherOf(r.Conn); op.Request.Watches != nil {
			t.restoring = append(t.restoring, op)
		}
	case r.Type == history.ReplyRecord:
		t := w.byConn[op.Conn]
		if t == nil || t.failed || t.finished {
			return
		}
		t.restoring = slices.DeleteFunc(t.restoring, func(other *history.Op) bool { return other == op })
		if model.NamesState(op) {
			t.replies = append(t.replies, op)
		} else if op.Outcome == history.Unknown || model.SpeaksOfTree(op) {
			t.loseTrack(op)
		}
	}
}

func (w *Watches) watcherOf(c *history.Conn) *watcher {
	t := w.byConn[c.ID]
	if t == nil {
		t = &watcher{Watches: w, conn: c, table: map[string]*watched{}}
		w.byConn[c.ID], w.watchers = t, append(w.watchers, t)
		w.watching++
	}
	return t
}

// Settle takes each connection as far as the order goes.
func (w *Watches) Settle(order *search.Order) {
	if w.partial = order.Partial(); len(w.watchers) == 0 {
		return
	}
	w.order, w.firings, w.doubts = order, order.Firings(), order.Doubts()
	for i := range w.firings {
		if w.firings[i].Open {
			w.open = append(w.open, &w.firings[i])
		}
	}
	slices.SortFunc(w.watchers, func(a, b *watcher) int { return a.conn.ID - b.conn.ID })
	for _, t := range w.watchers {
		if !t.failed {
			t.run()
		}
		maps.DeleteFunc(t.table, func(_ string, entry *watched) bool { return *entry == watched{} })
	}
	w.firings, w.open, w.doubts = nil, nil, nil
}

// Needs is part of Holder.
func (w *Watches) Needs() zk.Zxid {
	first := model.EndOfTime
	for _, t := range w.watchers {
		switch {
		case t.failed || t.finished:
		case len(t.table)+len(t.owed) > 0 && t.reply != nil:
			first = min(first, t.reply.Reply.Zxid)
		case len(t.replies) > 0:
			first = min(first, t.replies[0].Reply.Zxid)
		}
	}
	return first
}

// LetGo forgets the connections that have ended, unless a change that they should have heard of may yet come to light.
func (w *Watches) LetGo(order *search.Order) {
	w.watchers = slices.DeleteFunc(w.watchers, func(t *watcher) bool {
		if t.failed {
			t.replies, t.events, t.table = nil, nil, nil
		}
		done := t.failed && t.conn.Closed != 0 || !t.failed && !t.letGo(order) && t.finished
		if done {
			delete(w.byConn, t.conn.ID)
		}
		return done
	})
}

// Finding is part of Check.
func (w *Watches) Finding() Finding {
	f := Finding{
		Violations: w.found.List(), NotJudged: w.notJudged,
		Covered: fmt.Sprintf("%s on %s", plural(w.heardInAll, "event"), plural(w.watching, "connection")),
	}
	if w.watching == 0 {
		f.Covered = NotExercised
	}
	if w.gapsLost > 0 {
		f.Covered += fmt.Sprintf("; persistent watches missed %s between connections, as they may", plural(w.gapsLost, "change"))
	}
	if w.partial && w.watching > 0 {
		f.Unknown = "watches were not judged where no order of commits explains the replies"
	}
	return f
}
