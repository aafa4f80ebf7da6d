package checker

import (
	"fmt"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// checkOrder holds the order of zxids to real time. With the replay, that proves the writes linearizable.
func (w *witness) checkOrder() Finding {
	var found findings
	writes := 0
	for i := range w.Ops {
		op := &w.Ops[i]
		if !ordered(op) {
			continue
		}
		writes++
		if before := w.newest[i]; before != noOp && w.tooEarly(op, w.Ops[before].Reply.Zxid) {
			found.add(notLinearizable, func() Violation {
				return w.violation("", op.Request.Path, fmt.Sprintf(
					"A %v was ordered at zxid %v, though a client had already been answered from %v before it was sent.",
					op.Request.Op, op.Reply.Zxid, w.Ops[before].Reply.Zxid), int(before), i)
			})
		}
	}
	covered := fmt.Sprintf("%s replayed in one order, with %d unanswered", plural(writes, "answered write"), w.unanswered)
	if stale := w.checkSyncs(&found); stale > 0 {
		covered += fmt.Sprintf("; %s stale after a sync, as this server allows", plural(stale, "read"))
	}
	return Finding{Violations: found.list, Covered: covered}
}

// tooEarly reports whether an op's zxid shows that it did not run after some state.
func (x *index) tooEarly(op *history.Op, state zk.Zxid) bool {
	return op.Reply.Zxid < state || op.Reply.Zxid == state && ownsZxid(&x.Header, op)
}

// checkSyncs looks for reads after a sync that lack a change from before it. It counts those that the server's claims allow.
func (w *witness) checkSyncs(found *findings) (allowed int) {
	for _, c := range w.conns {
		var sync *history.Op
		for _, i := range c.ops {
			op := &w.Ops[i]
			if op.Request.Op == zk.OpSync && op.Outcome == history.OK {
				sync = op
			}
			if sync == nil || w.newest[sync.ID] == noOp || !isRead(op.Request.Op) || !namesState(op) {
				continue
			}
			seen := &w.Ops[w.newest[sync.ID]]
			if op.Reply.Zxid >= seen.Reply.Zxid {
				continue
			}
			missed := w.firstMissed(op, seen.Reply.Zxid)
			if missed == nil {
				continue
			}
			rule := staleSync
			if !w.Header.Claimed(history.StrictSync) {
				if rule = staleFollowerSync; !w.followerOwed(op, sync, missed) {
					allowed++
					continue
				}
			}
			found.add(rule, func() Violation {
				proof := seen.ID
				if missed.op != noOp && w.Ops[missed.op].Outcome == history.OK && w.Ops[missed.op].Return < sync.Call {
					proof = int(missed.op)
				}
				return w.violation("", missed.node.path, fmt.Sprintf(
					"After a sync, node %d returned %s as it was at zxid %v, without a change (%v) that had committed before the sync was sent.",
					w.server(op), missed.node.path, op.Reply.Zxid, w.zxidOf(missed)), proof, sync.ID, op.ID)
			})
		}
	}
	return allowed
}

// firstMissed finds a change, after a read's state and no later than a zxid, that the read would have shown.
func (w *witness) firstMissed(read *history.Op, through zk.Zxid) (missed *change) {
	eachPart(read, func(r *zk.Request, _ *zk.Reply) {
		n := w.node(r.Path)
		for _, i := range n.changes[w.changesThrough(n, read.Reply.Zxid):] {
			c := &w.trail[i]
			if missed != nil || w.zxidOf(c) > through {
				return
			}
			if w.certain(i) && (r.Op != zk.OpGetChildren || c.event != zk.NodeDataChanged && c.event != 0) {
				missed = c
			}
		}
	})
	return missed
}

// followerOwed reports whether a read went to a follower of the very leader that had acknowledged the change it missed.
func (w *witness) followerOwed(read, sync *history.Op, missed *change) bool {
	epoch := w.zxidOf(missed).Epoch()
	if missed.op == noOp || read.Reply.Zxid.Epoch() != epoch {
		return false
	}
	if write := &w.Ops[missed.op]; write.Outcome != history.OK || write.Return >= sync.Call {
		return false
	}
	follows := false
	for _, role := range w.Roles {
		if role.Node == w.server(read) && role.Epoch == epoch {
			if role.Role == "leader" {
				return false
			}
			follows = follows || role.Role == "follower"
		}
	}
	return follows
}

// checkConnections holds each connection to the order of its requests, and to what its session had already seen.
func (w *witness) checkConnections() Finding {
	var found findings
	reads := 0
	for id, c := range w.conns {
		var previous *history.Op
		floor, floorOp := w.Conns[id].LastZxid, noOp
		for _, i := range c.ops {
			op := &w.Ops[i]
			if kind := op.Request.Op; kind == zk.OpPing || kind == zk.OpAuth || kind == zk.OpSASL {
				continue // these may be answered out of turn
			}
			if op.Answered() && previous != nil && (!previous.Answered() || previous.Seq > op.Seq) {
				found.add(clientOrder, func() Violation {
					return w.violation("", op.Request.Path, fmt.Sprintf("Node %d answered a %v before the %v that was sent ahead of it on the same connection.",
						w.server(op), op.Request.Op, previous.Request.Op), previous.ID, op.ID)
				})
			}
			if previous = op; !namesState(op) {
				continue
			}
			if isRead(op.Request.Op) {
				reads++
			}
			if w.tooEarly(op, floor) {
				w.reportSetback(&found, op, floor, floorOp)
			} else {
				floor, floorOp = op.Reply.Zxid, op.ID
			}
		}
	}
	return Finding{Violations: found.list, Covered: plural(reads, "read") + " compared with the tree at their zxid", Unknown: w.zxids.unreplayedReads()}
}

func (w *witness) reportSetback(found *findings, op *history.Op, floor zk.Zxid, floorOp int) {
	if floorOp != noOp && (op.Request.Op.IsWrite() || w.Ops[floorOp].Request.Op.IsWrite()) {
		found.add(clientOrder, func() Violation {
			return w.violation("", op.Request.Path, fmt.Sprintf("Node %d ran a %v at zxid %v, before the %v at %v that was sent ahead of it on the same connection.",
				w.server(op), op.Request.Op, op.Reply.Zxid, w.Ops[floorOp].Request.Op, floor), floorOp, op.ID)
		})
		return
	}
	found.add(wentBack, func() Violation {
		session := w.Conns[op.Conn].Session
		for i := op.ID - 1; i >= 0 && floorOp == noOp; i-- {
			if earlier := &w.Ops[i]; earlier.Reply.Zxid == floor && w.Conns[earlier.Conn].Session == session {
				floorOp = i
			}
		}
		return w.violation("", op.Request.Path, fmt.Sprintf("Session %v had seen zxid %v, and then node %d answered it from the older %v.",
			session, floor, w.server(op), op.Reply.Zxid), floorOp, op.ID)
	})
}
