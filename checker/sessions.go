package checker

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

func (w *witness) checkSessions() Finding {
	var found findings
	w.checkHandshakes(&found)
	w.checkMoves(&found)
	return Finding{Violations: found.list, Covered: plural(len(w.sessions), "session")}
}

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
