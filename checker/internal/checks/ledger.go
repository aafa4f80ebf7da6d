package checks

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// ledger holds, path by path, what clients were promised against what they later found.
type ledger struct {
	run      *Run
	accounts map[string]*account
	// active are the accounts with more than their last fact, and entries counts what has been added to them.
	active  []*account
	entries int
	opened  int
	// Once it is trimmed, the count of losses may fall short.
	trimmed bool
}

type account struct {
	path   string
	serial int
	// facts hold from the time of their reply, and audits show the node as it was no sooner than their own time.
	facts, audits []entry
	// deletes and creates are in order of sending, and have those that failed too.
	deletes, creates []*history.Op
	// mortal is set if the node could go without anyone deleting it.
	mortal, judged, active bool
}

// entry is a node's state as one op showed it.
type entry struct {
	citation
	at            time.Duration
	version       int32
	write, absent bool
	// data is nil unless the op shows it.
	data []byte
}

func (l *ledger) account(path string) *account {
	a := l.accounts[path]
	if a == nil {
		l.opened++
		a = &account{path: path, serial: l.opened, judged: l.run.tree.Covers(path), mortal: l.run.Initial[path]}
		l.accounts[path] = a
	}
	if l.entries++; !a.active {
		a.active, l.active = true, append(l.active, a)
	}
	return a
}

// sent enters a create or a delete, which counts from then on, whether or not it is answered.
func (l *ledger) sent(op *history.Op, r *zk.Request) {
	switch {
	case r.Op == zk.OpDelete:
		a := l.account(r.Path)
		a.deletes = append(a.deletes, op)
	case r.Op.IsCreate() && !r.Mode.IsSequential():
		a := l.account(r.Path)
		a.creates = append(a.creates, op)
	}
}

func (l *ledger) answered(op *history.Op, r *zk.Request, reply *zk.Reply) {
	if reply == nil || r.Op != zk.OpGetData && (!r.Op.IsWrite() || r.Op == zk.OpCloseSession || r.Op == zk.OpSetACL) {
		return
	}
	e := entry{citation: cite(op), at: op.Return, version: reply.Stat.Version, write: op.Request.Op.IsWrite()}
	switch {
	case op.Request.Op == zk.OpSetData && reply.Err == zk.ErrNoNode:
		a := l.account(r.Path)
		e.at, e.absent = op.Call, true
		a.audits = append(a.audits, e)
	case op.Outcome != history.OK || reply.Err != zk.OK:
	case r.Op == zk.OpGetData:
		// A read matters only if it is the first sign of a version, and its node's birth is known.
		a := l.accounts[r.Path]
		born := a != nil && len(a.creates) > 0 && (!l.trimmed || reply.Stat.Czxid >= a.creates[0].Reply.Zxid)
		if born && (len(a.facts) == 0 || a.facts[len(a.facts)-1].version < e.version) {
			e.data, a = reply.Data, l.account(r.Path)
			a.facts = append(a.facts, e)
		}
	default:
		path := r.Path
		if r.Op.IsCreate() {
			path = reply.Path
		}
		a := l.account(path)
		if r.Op.IsCreate() && (r.Mode.IsSequential() || path != r.Path) {
			at := sort.Search(len(a.creates), func(i int) bool { return a.creates[i].ID > op.ID })
			a.creates = slices.Insert(a.creates, at, op)
		}
		e.absent, e.data = r.Op == zk.OpDelete, r.Data
		if a.facts = append(a.facts, e); !e.absent {
			e.at = op.Call
			a.audits = append(a.audits, e)
		}
	}
}

// mayVanish reports whether a node could go without anyone deleting it.
func (a *account) mayVanish() bool {
	return a.mortal || slices.ContainsFunc(a.creates, func(op *history.Op) (mortal bool) {
		model.EachPart(op, func(r *zk.Request, reply *zk.Reply) {
			named := r.Path == a.path || reply != nil && reply.Path == a.path
			mortal = mortal || r.Op.IsCreate() && named && (r.Mode != zk.Persistent && r.Mode != zk.PersistentSequential || r.Op == zk.OpCreateContainer)
		})
		return mortal && op.Outcome != history.Failed
	})
}

// trim keeps, of what is older than a time, only each node's last fact and what could excuse its loss.
func (l *ledger) trim(before time.Duration) {
	l.active = slices.DeleteFunc(l.active, func(a *account) bool {
		a.mortal = a.mayVanish()
		a.audits = slices.DeleteFunc(a.audits, func(e entry) bool { return e.returned < before })
		slices.SortStableFunc(a.facts, byTime)
		old := sort.Search(len(a.facts), func(i int) bool { return a.facts[i].at >= before })
		a.facts, a.deletes, a.creates = slices.Delete(a.facts, 0, max(old-1, 0)), lastOf(a.deletes, before), lastOf(a.creates, before)
		if a.active = len(a.audits) > 0 || len(a.facts) > 0 && a.facts[len(a.facts)-1].at >= before; a.active {
			return false
		}
		a.facts, a.audits = slices.Clone(a.facts), nil
		unanswered := func(op *history.Op) bool { return op.Outcome == history.Unknown }
		gone := len(a.facts) == 0 || a.facts[0].absent
		if a.mortal && model.CouldBeSequential(a.path) || gone && !slices.ContainsFunc(a.creates, unanswered) && !slices.ContainsFunc(a.deletes, unanswered) {
			delete(l.accounts, a.path)
		}
		return true
	})
	l.entries, l.trimmed = 0, true
}

// lastOf drops the writes answered before a time, but for the last to succeed.
func lastOf(ops []*history.Op, before time.Duration) []*history.Op {
	var last *history.Op
	old := func(op *history.Op) bool { return op.Outcome != history.Unknown && op.Return < before }
	for _, op := range ops {
		if old(op) && op.Outcome == history.OK && (last == nil || op.Return >= last.Return) {
			last = op
		}
	}
	return slices.DeleteFunc(ops, func(op *history.Op) bool { return old(op) && op != last })
}

func byTime(a, b entry) int { return cmp.Compare(a.at, b.at) }

// spans answers whether any of some writes could have taken effect within a span of time.
type spans struct{ calls, latestReturns []time.Duration }

// newSpans takes ops in order of sending.
func newSpans(ops []*history.Op) (s spans) {
	var latest time.Duration
	for _, op := range ops {
		if op.Outcome == history.Failed {
			continue
		}
		if latest = max(latest, op.Return); op.Outcome == history.Unknown {
			latest = math.MaxInt64
		}
		s.calls, s.latestReturns = append(s.calls, op.Call), append(s.latestReturns, latest)
	}
	return s
}

func (s spans) overlap(from, until time.Duration) bool {
	sent := sort.Search(len(s.calls), func(i int) bool { return s.calls[i] > until })
	return sent > 0 && s.latestReturns[sent-1] >= from
}
