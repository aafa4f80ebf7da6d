package checker

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// clockFault is the kind of fault that tampers with a server's clock.
const clockFault = "clock"

func (w *witness) checkSessions() Finding {
	var found findings
	w.checkHandshakes(&found)
	w.checkMoves(&found)
	covered := plural(len(w.sessions), "session")
	if w.timed() {
		w.checkEarlyExpiry(&found)
		w.checkLateExpiry(&found)
		covered += ", and the timing of their expiry"
	}
	return Finding{Violations: found.list, Covered: covered}
}

// timed reports whether rules about timing apply. On a real machine, slowness could break them all.
func (x *index) timed() bool { return x.Header.Simulated && x.Header.Tick > 0 }

func (w *witness) checkHandshakes(found *findings) {
	closes := map[zk.SessionID]*history.Op{}
	for i := range w.Ops {
		if op := &w.Ops[i]; op.Request.Op == zk.OpCloseSession && op.Outcome == history.OK {
			closes[w.Conns[op.Conn].Session] = op
		}
	}
	for id, c := range w.Conns {
		if c.WrongPassword && !c.Expired {
			found.addNow(Violation{Rule: sessionStolen, At: c.Opened, Nodes: []int{c.Node},
				Message: fmt.Sprintf("Node %d let session %v be resumed with the wrong password.", c.Node, c.Session)})
		}
		closing := closes[c.Session]
		if closing == nil || c.Dialled <= closing.Return {
			continue
		}
		// A deposed leader may not know of the close. One that answers from a later state does.
		for _, i := range w.conns[id].ops {
			if op := &w.Ops[i]; namesState(op) && op.Reply.Zxid >= closing.Reply.Zxid {
				found.addNow(w.violation(resumedAfterEnd, "", fmt.Sprintf("Node %d resumed session %v after it had been closed.",
					c.Node, c.Session), closing.ID, op.ID))
				break
			}
		}
	}
}

// checkMoves looks for writes on a connection that its session had left.
func (w *witness) checkMoves(found *findings) {
	next := map[zk.SessionID]int{}
	for id, old := range slices.Backward(w.Conns) {
		if old.Expired {
			continue
		}
		later, moved := next[old.Session]
		next[old.Session] = id
		if !moved || w.Conns[later].Node == old.Node || w.Conns[later].Dialled <= old.Opened {
			continue
		}
		for _, i := range w.conns[id].ops {
			op := &w.Ops[i]
			if op.Call <= w.Conns[later].Opened || op.Outcome != history.OK || !op.Request.Op.IsWrite() || op.Request.Op == zk.OpCloseSession {
				continue
			}
			// The move counts only if the leader that took the write is the one that granted it.
			proof := slices.IndexFunc(w.conns[later].ops, func(j int32) bool {
				return namesState(&w.Ops[j]) && w.Ops[j].Reply.Zxid.Epoch() == op.Reply.Zxid.Epoch()
			})
			if proof >= 0 {
				found.addNow(w.violation(sessionMoved, op.Request.Path, fmt.Sprintf(
					"Session %v had moved to node %d, and yet node %d accepted a write from its old connection.",
					old.Session, w.Conns[later].Node, old.Node), int(w.conns[later].ops[proof]), op.ID))
			}
		}
	}
}

// disturbed reports whether a fault that matters was in force at any time in a span.
func (x *index) disturbed(from, until time.Duration, matters func(*history.Fault) bool) bool {
	for i := range x.Faults {
		if f := &x.Faults[i]; f.Start <= until && (f.End == 0 || f.End >= from) && matters(f) {
			return true
		}
	}
	return false
}

// delaysContact reports whether a fault could keep a leader from hearing of a
// client, or make it miscount time, while that client's connection lives on.
// The end of a process cannot: a new leader starts every timeout afresh.
func delaysContact(f *history.Fault) bool {
	return !slices.Contains([]string{"crash", "restart", "power-loss", "cut"}, f.Kind)
}

func movesTime(f *history.Fault) bool { return f.Kind == clockFault || f.OutsideModel }

// safeUntil finds, for each session, a time before which it cannot have
// expired: a timeout after the last contact that its leader must have heard of.
func (x *index) safeUntil() map[zk.SessionID]time.Duration {
	if !x.timed() {
		return nil
	}
	writes := map[int][]*history.Op{}
	for i := range x.Ops {
		if op := &x.Ops[i]; ordered(op) {
			writes[x.server(op)] = append(writes[x.server(op)], op)
		}
	}
	timeouts := map[zk.SessionID]time.Duration{}
	for _, c := range x.Conns {
		if t, known := timeouts[c.Session]; !c.Expired && (!known || c.Timeout < t) {
			timeouts[c.Session] = c.Timeout
		}
	}
	safe := map[zk.SessionID]time.Duration{}
	for id, c := range x.Conns {
		if c.Expired {
			continue
		}
		contact, heard := x.lastHeard(id, writes[c.Node])
		if !heard && !c.Resumed {
			contact, heard = c.Dialled, true
		}
		until := contact + timeouts[c.Session] - x.Header.Tick/2
		if heard && !x.disturbed(contact-x.Header.Tick, until, movesTime) {
			safe[c.Session] = max(safe[c.Session], until)
		}
	}
	return safe
}

// lastHeard is when a connection sent the last request that is sure to have
// reached the leader. Servers report contact twice a tick, so that is one which
// a tick later was followed by a write through the same server, with the session still alive after it.
func (x *index) lastHeard(conn int, writes []*history.Op) (time.Duration, bool) {
	tick := x.Header.Tick
	var alive zk.Zxid
	for _, i := range slices.Backward(x.conns[conn].ops) {
		op := &x.Ops[i]
		if !namesState(op) {
			continue
		}
		alive = max(alive, op.Reply.Zxid)
		at := sort.Search(len(writes), func(i int) bool { return writes[i].Call >= op.Return+tick })
		if at < len(writes) && writes[at].Reply.Zxid <= alive && !x.disturbed(op.Call-tick, writes[at].Return, delaysContact) {
			return op.Call, true
		}
	}
	return 0, false
}

func (w *witness) checkEarlyExpiry(found *findings) {
	closing, last := map[zk.SessionID]bool{}, map[zk.SessionID]int{}
	for i := range w.Ops {
		op := &w.Ops[i]
		session := w.Conns[op.Conn].Session
		if op.Request.Op == zk.OpCloseSession {
			closing[session] = true
		}
		if op.Outcome == history.OK {
			last[session] = i
		}
	}
	for _, c := range w.Conns {
		if !c.Expired || c.WrongPassword || closing[c.Session] || c.Opened >= w.safeUntil[c.Session] {
			continue
		}
		proof, known := last[c.Session]
		if !known {
			proof = noOp
		}
		v := w.violation(earlyExpiry, "", fmt.Sprintf("Node %d said that session %v had expired, %v before its timeout could have run out.",
			c.Node, c.Session, (w.safeUntil[c.Session]-c.Opened).Round(time.Millisecond)), proof)
		v.At, v.Nodes = c.Opened, []int{c.Node}
		found.addNow(v)
	}
}

// expirySlack is how many ticks late an expiry may be: one for the report of
// the last contact, one for rounding, and one for the commit.
const expirySlack = 3

func (w *witness) checkLateExpiry(found *findings) {
	type silence struct {
		since, allowed time.Duration
		lastOp         int
	}
	silences := map[zk.SessionID]silence{}
	for id, c := range w.Conns {
		s, known := silences[c.Session]
		if !known {
			s.lastOp = noOp
		}
		s.allowed = max(s.allowed, c.Timeout+expirySlack*w.Header.Tick)
		if !c.Expired {
			s.since = max(s.since, c.Opened)
		}
		if ops := w.conns[id].ops; len(ops) > 0 {
			s.lastOp = max(s.lastOp, int(ops[len(ops)-1]))
			s.since = max(s.since, w.Ops[s.lastOp].Call, w.Ops[s.lastOp].Return)
		}
		silences[c.Session] = s
	}
	var fresh time.Duration // the state being read is from no sooner than this
	for _, step := range w.steps {
		if step.kind != opStep {
			continue
		}
		op := &w.Ops[step.ref]
		if op.Request.Op.IsWrite() {
			fresh = max(fresh, op.Call)
		}
		owner := op.Reply.Stat.EphemeralOwner
		if owner == 0 {
			continue
		}
		s, known := silences[owner]
		if !known || fresh <= s.since+s.allowed || !w.calm(fresh-s.allowed, fresh) {
			continue
		}
		found.addNow(w.violation(lateExpiry, op.Request.Path, fmt.Sprintf(
			"Session %v had been silent for %v, long past its timeout, and yet a healthy ensemble still had its ephemeral node %s.",
			owner, (fresh-s.since).Round(time.Millisecond), op.Request.Path), s.lastOp, op.ID))
		s.since = math.MaxInt64 / 2 // once is enough
		silences[owner] = s
	}
}

// calm reports whether one leader ruled through a span, free of faults and of what they leave behind.
func (x *index) calm(from, until time.Duration) bool {
	const settling = 2 // ticks
	return !x.disturbed(from-settling*x.Header.Tick, until, func(*history.Fault) bool { return true }) &&
		!slices.ContainsFunc(x.Roles, func(r history.RoleChange) bool { return r.At >= from && r.At <= until })
}
