package checks

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// RealTime holds the order of zxids to real time. With the replay, that proves the writes linearizable.
// It also looks for reads after a sync that lack a change from before it.
type RealTime struct {
	*Run
	found Findings
	// newest is the reply with the highest zxid, and earlier the same of those that came before the present instant.
	newest, earlier *history.Op
	// sent holds each write and sync in flight, by connection, and synced each connection's last sync.
	sent   map[int][]awaited
	synced map[int]awaited
	// lagging are the reads that were older than their sync, until the order shows whether they missed anything.
	lagging []laggingRead
	roles   map[term]string

	writes, unanswered, allowed int
}

// awaited is an op, and the newest reply that any client had when it was sent.
type awaited struct{ op, newest *history.Op }

type laggingRead struct {
	read *history.Op
	sync awaited
}

type term struct {
	node  int
	epoch zk.Epoch
}

// NewRealTime starts that check.
func NewRealTime(r *Run) *RealTime {
	return &RealTime{Run: r, sent: map[int][]awaited{}, synced: map[int]awaited{}, roles: map[term]string{}}
}

// Observe is part of Check.
func (t *RealTime) Observe(r history.Record) {
	if t.newest != nil && t.newest.Return < r.At {
		t.earlier = t.newest
	}
	switch r.Type {
	case history.SendRecord:
		if kind := r.Op.Request.Op; kind.IsWrite() || kind == zk.OpSync {
			t.sent[r.Op.Conn] = append(t.sent[r.Op.Conn], awaited{r.Op, t.earlier})
		}
	case history.ReplyRecord:
		t.answered(r.Op)
	case history.DisconnectRecord:
		if delete(t.synced, r.Conn.ID); len(t.sent[r.Conn.ID]) == 0 {
			delete(t.sent, r.Conn.ID)
		}
	case history.RoleRecord:
		if during := (term{r.Role.Node, r.Role.Epoch}); r.Role.Role == "leader" || r.Role.Role == "follower" && t.roles[during] == "" {
			t.roles[during] = r.Role.Role
		}
	default:
	}
}

func (t *RealTime) answered(op *history.Op) {
	var sent awaited
	if kind := op.Request.Op; kind.IsWrite() || kind == zk.OpSync {
		queue := t.sent[op.Conn]
		i := slices.IndexFunc(queue, func(a awaited) bool { return a.op == op })
		sent = queue[i]
		t.sent[op.Conn] = slices.Delete(queue, i, i+1)
	}
	if op.Request.Op == zk.OpSync && op.Outcome == history.OK {
		t.synced[op.Conn] = sent
	}
	if !model.NamesState(op) {
		return
	}
	switch {
	case op.Request.Op.IsWrite():
		if t.writes++; sent.newest != nil && t.tooEarly(op, sent.newest.Reply.Zxid) {
			t.unproved = true
			t.found.Add(NotLinearizable, func() Violation {
				return t.violation("", op.Request.Path, fmt.Sprintf(
					"A %v was ordered at zxid %v, though a client had already been answered from %v before it was sent.",
					op.Request.Op, op.Reply.Zxid, sent.newest.Reply.Zxid), sent.newest, op)
			})
		}
	case model.IsRead(op.Request.Op):
		if sync := t.synced[op.Conn]; sync.newest != nil && sync.op.ID < op.ID && op.Reply.Zxid < sync.newest.Reply.Zxid {
			t.lagging = append(t.lagging, laggingRead{op, sync})
		}
	}
	if t.newest == nil || op.Reply.Zxid > t.newest.Reply.Zxid {
		t.newest = op
	}
}

// tooEarly reports whether an op's zxid shows that it did not run after some state.
func (r *Run) tooEarly(op *history.Op, state zk.Zxid) bool {
	return op.Reply.Zxid < state || op.Reply.Zxid == state && model.OwnsZxid(r.header, op)
}

// Settle judges the lagging reads that the order has reached.
func (t *RealTime) Settle(order *search.Order) {
	t.unanswered = order.Unanswered()
	t.lagging = slices.DeleteFunc(t.lagging, func(l laggingRead) bool {
		if l.read.Return >= order.Through() {
			return false
		}
		if missed, found := firstMissed(order, l.read, l.sync.newest.Reply.Zxid); found {
			t.judgeMiss(l, missed)
		}
		return true
	})
}

func (t *RealTime) judgeMiss(l laggingRead, missed search.Commit) {
	read, sync, rule := l.read, l.sync.op, StaleSync
	acknowledged := missed.Op != nil && missed.Op.Outcome == history.OK && missed.Op.Return < sync.Call
	if !t.header.Claimed(history.StrictSync) {
		// Only a follower of the very leader that had acknowledged the change is bound to show it.
		epoch := missed.Zxid.Epoch()
		if rule = StaleFollowerSync; !acknowledged || read.Reply.Zxid.Epoch() != epoch || t.roles[term{t.server(read), epoch}] != "follower" {
			t.allowed++
			return
		}
	}
	t.unproved = true
	t.found.Add(rule, func() Violation {
		proof := l.sync.newest
		if acknowledged {
			proof = missed.Op
		}
		return t.violation("", missed.Node.Path, fmt.Sprintf(
			"After a sync, node %d returned %s as it was at zxid %v, without a change (%v) that had committed before the sync was sent.",
			t.server(read), missed.Node.Path, read.Reply.Zxid, missed.Zxid), proof, sync, read)
	})
}

// firstMissed finds a change, after a read's state and no later than a zxid, that the read would have shown.
func firstMissed(order *search.Order, read *history.Op, through zk.Zxid) (missed search.Commit, found bool) {
	model.EachPart(read, func(r *zk.Request, _ *zk.Reply) {
		for c := range order.CommitsAfter(order.Node(r.Path), read.Reply.Zxid) {
			if found || c.Zxid > through {
				return
			}
			if c.Certain && (r.Op != zk.OpGetChildren || c.Event != zk.NodeDataChanged && c.Event != 0) {
				missed, found = c, true
			}
		}
	})
	return missed, found
}

// Finding is part of Check.
func (t *RealTime) Finding() Finding {
	covered := fmt.Sprintf("%s replayed in one order, with %d unanswered", plural(t.writes, "answered write"), t.unanswered)
	if t.allowed > 0 {
		covered += fmt.Sprintf("; %s stale after a sync, as this server allows", plural(t.allowed, "read"))
	}
	return Finding{Violations: t.found.List(), Covered: covered}
}
