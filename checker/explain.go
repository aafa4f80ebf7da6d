package checker

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// explain names the promise that a mismatch breaks. By now it is certain that
// one is broken, so this only chooses the clearest account of it.
func (w *witness) explain(m *mismatch) Violation {
	for _, account := range []func(*mismatch) (Violation, bool){w.explainSession, w.explainPayload, w.explainPermission} {
		if v, ok := account(m); ok {
			return v
		}
	}
	n, last := m.node, w.lastWriteTo(m.node, m.op)
	server, shown := w.server(m.op), statOf(m.request, m.reply)
	switch {
	case last != noOp && w.shownInPart(&w.Ops[last], n, server) != noOp:
		return w.violation(tornMulti, n.path, fmt.Sprintf("Node %d shows part of a multi, but not what that multi did to %s: %s.",
			server, n.path, w.contrast(m)), last, w.shownInPart(&w.Ops[last], n, server), m.op.ID)
	case m.op.Request.Op.IsWrite():
		return w.violation(notLinearizable, n.path, fmt.Sprintf("No order of the writes explains node %d's answer to a %v of %s: %s.",
			server, m.request.Op, n.path, w.contrast(m)), last, m.op.ID)
	case shown != nil && m.request.Path == n.path && m.model.exists && shown.Czxid == m.model.czxid &&
		shown.Mzxid == m.model.mzxid && shown.NumChildren == m.model.children && m.aspect != access:
		return w.violation(wrongStat, n.path, fmt.Sprintf("Node %d describes %s wrongly: %s.", server, n.path, w.contrast(m)), last, m.op.ID)
	}
	return w.violation(wrongRead, n.path, fmt.Sprintf("Node %d answered a %v at zxid %v, but %s was not like that then: %s.",
		server, m.request.Op, m.op.Reply.Zxid, n.path, w.contrast(m)), last, m.op.ID)
}

// contrast says what the reply showed, and what it should have.
func (w *witness) contrast(m *mismatch) string {
	shown, model := m.reply.Stat, m.model.stat()
	said := func(got, want any) string { return fmt.Sprintf("it gave %v, where %v was due", got, want) }
	switch {
	case m.code == malformed && m.reply.Err == zk.OK:
		return "it accepted a request that is not well formed"
	case m.code != m.reply.Err:
		return said(m.reply.Err.Error(), m.code.Error())
	case m.aspect == 0:
		return "the reply does not fit the request"
	case m.request.Op.IsCreate() && m.aspect == brood && m.node.path != m.reply.Path:
		return fmt.Sprintf("it named the node %s, after %d earlier children", m.reply.Path, m.model.created-1)
	case m.aspect == life && !m.model.exists:
		return "it shows that node, which no write accounts for"
	case m.aspect == life && m.request.Path != m.node.path && !m.request.Op.IsCreate():
		return "it leaves out that node, which nobody had deleted"
	case m.aspect == access:
		return said(m.reply.ACL, *m.model.acl)
	case m.request.Op == zk.OpGetAllChildrenNumber:
		return fmt.Sprintf("it counted %d descendants", m.reply.Count)
	case m.request.Op == zk.OpGetData && m.aspect&(life|content) != 0 && !bytes.Equal(m.reply.Data, m.model.data()):
		return said(fmt.Sprintf("%.40q (version %d)", m.reply.Data, shown.Version), fmt.Sprintf("%.40q (version %d)", m.model.data(), model.Version))
	}
	return said(describeStat(shown, m.aspect), describeStat(model, m.aspect))
}

func describeStat(s zk.Stat, a aspect) string {
	switch a {
	case life:
		return fmt.Sprintf("czxid %v and owner %v", s.Czxid, s.EphemeralOwner)
	case content:
		return fmt.Sprintf("version %d (mzxid %v, %d bytes)", s.Version, s.Mzxid, s.DataLength)
	case brood:
		return fmt.Sprintf("%d children (cversion %d, pzxid %v)", s.NumChildren, s.Cversion, s.Pzxid)
	}
	return fmt.Sprintf("ACL version %d", s.Aversion)
}

func (w *witness) explainSession(m *mismatch) (Violation, bool) {
	n, server := m.node, w.server(m.op)
	if m.aspect == progress {
		id := w.Conns[m.op.Conn].Session
		return w.violation(writeAfterEnd, m.request.Path, fmt.Sprintf("Session %v had ended, and yet node %d accepted its %v.",
			id, server, m.request.Op), w.closeOf(id), m.op.ID), true
	}
	absent := m.reply.Err == zk.ErrNoNode || m.aspect == life && statOf(m.request, m.reply) == nil ||
		m.aspect == life && m.request.Path != n.path || m.code == zk.ErrNodeExists && m.reply.Err == zk.OK
	last := w.lastWriteTo(n, m.op)
	if m.model.owner != nil && absent {
		return w.violation(ephemeralVanished, n.path, fmt.Sprintf(
			"The ephemeral node %s is gone from node %d, but nobody deleted it, and its session %v cannot have ended by then.",
			n.path, server, m.model.owner.id), last, m.op.ID), true
	}
	if m.model.exists || last == noOp {
		return Violation{}, false
	}
	maker := &w.Ops[last]
	id := w.Conns[maker.Conn].Session
	if closing := w.closeOf(id); maker.Request.Mode.IsEphemeral() && closing != noOp {
		return w.violation(ephemeralOutlived, n.path, fmt.Sprintf("Node %d still has the ephemeral node %s, after its session %v was closed.",
			server, n.path, id), last, closing, m.op.ID), true
	}
	return Violation{}, false
}

// explainPayload follows data that a read returned back to the request that carried it.
func (w *witness) explainPayload(m *mismatch) (Violation, bool) {
	data, path, server := m.reply.Data, m.request.Path, w.server(m.op)
	if m.request.Op != zk.OpGetData || len(data) == 0 {
		return Violation{}, false
	}
	var carriers []int
	elsewhere := noOp // a read of the same data from another transaction
	for i := range w.Ops {
		eachPart(&w.Ops[i], func(r *zk.Request, reply *zk.Reply) {
			switch {
			case r.Op.IsWrite() && bytes.Equal(r.Data, data) && (r.Path == path || r.Mode.IsSequential()):
				carriers = append(carriers, i)
			case r.Op != zk.OpGetData:
				return
			case reply == nil || !bytes.Equal(reply.Data, data):
				return
			}
			if stat := statOf(r, reply); stat != nil && stat.Mzxid != m.reply.Stat.Mzxid && elsewhere == noOp {
				elsewhere = i
			}
		})
	}
	switch {
	case len(carriers) == 0:
		return w.violation(phantomValue, path, fmt.Sprintf("Node %d returned %.40q from %s, which no client wrote there.", server, data, path), m.op.ID), true
	case len(carriers) > 1:
		return Violation{}, false
	}
	carrier := &w.Ops[carriers[0]]
	switch {
	case carrier.Outcome == history.Failed && carrier.Request.Op == zk.OpMulti:
		return w.violation(tornMulti, path, fmt.Sprintf("Node %d returned %.40q from %s, which is part of a multi that failed.",
			server, data, path), carrier.ID, m.op.ID), true
	case carrier.Outcome == history.Failed:
		return w.violation(refusedApplied, path, fmt.Sprintf("Node %d returned %.40q from %s, though the write of it was refused with %v.",
			server, data, path, carrier.Reply.Err), carrier.ID, m.op.ID), true
	case carrier.Outcome == history.Unknown && w.closeAhead(carrier) != noOp:
		return w.violation(writeAfterEnd, path, fmt.Sprintf("Node %d returned %.40q from %s, which was sent behind its session's close.",
			server, data, path), w.closeAhead(carrier), carrier.ID, m.op.ID), true
	case elsewhere != noOp:
		return w.violation(appliedTwice, path, fmt.Sprintf("%.40q was sent to %s once, and took effect at two different zxids.",
			data, path), carrier.ID, elsewhere, m.op.ID), true
	}
	return Violation{}, false
}

func (w *witness) explainPermission(m *mismatch) (Violation, bool) {
	if m.code == m.reply.Err || m.code != zk.ErrNoAuth && m.reply.Err != zk.ErrNoAuth || m.code == zk.ErrNoNode {
		return Violation{}, false
	}
	verdict := "did not refuse a %v of %s, which the ACL in force denies to that client"
	if m.reply.Err == zk.ErrNoAuth {
		verdict = "refused a %v of %s, which the ACL in force allows that client"
	}
	guard := m.node
	if m.request.Path == guard.path && guard.parent != nil && (m.request.Op == zk.OpDelete || m.request.Op.IsCreate() && !m.request.Mode.IsSequential()) {
		guard = guard.parent
	}
	setsACL := func(op *history.Op) (found bool) {
		w.eachSighting(op, nil, func(n *node, r *zk.Request, _ *zk.Reply) {
			found = found || n == guard && (r.Op == zk.OpSetACL || r.Op.IsCreate())
		})
		return found
	}
	return w.violation(wrongPermission, m.request.Path, fmt.Sprintf("Node %d "+verdict+".", w.server(m.op), m.request.Op, m.request.Path),
		w.lastBefore(m.op, setsACL), m.op.ID), true
}

// touches reports whether a successful write changed a node or its children.
func (w *witness) touches(op *history.Op, n *node) (found bool) {
	if op.Outcome != history.OK || !op.Request.Op.IsWrite() {
		return false
	}
	w.eachSighting(op, nil, func(changed *node, r *zk.Request, _ *zk.Reply) {
		found = found || changed == n || changed.parent == n && (r.Op == zk.OpDelete || r.Op.IsCreate())
	})
	return found
}

// lastWriteTo finds the last acknowledged write to a node before an op, in order of zxid.
func (w *witness) lastWriteTo(n *node, before *history.Op) int {
	return w.lastBefore(before, func(op *history.Op) bool { return w.touches(op, n) })
}

func (w *witness) lastBefore(before *history.Op, wanted func(*history.Op) bool) int {
	for _, s := range slices.Backward(w.steps) {
		if s.kind == opStep && s.zxid <= before.Reply.Zxid && int(s.ref) != before.ID && wanted(&w.Ops[s.ref]) {
			return int(s.ref)
		}
	}
	return noOp
}

// shownInPart finds a read from a server that shows what a multi did to some node other than n.
func (w *witness) shownInPart(multi *history.Op, n *node, server int) int {
	if multi.Request.Op != zk.OpMulti {
		return noOp
	}
	return slices.IndexFunc(w.Ops, func(op history.Op) bool {
		return op.Outcome == history.OK && isRead(op.Request.Op) && op.Reply.Stat.Mzxid == multi.Reply.Zxid &&
			op.Request.Path != n.path && w.server(&op) == server
	})
}

// closeAhead finds a close that was sent before an op on its connection.
func (w *witness) closeAhead(op *history.Op) int {
	for _, i := range w.conns[op.Conn].ops {
		if int(i) < op.ID && w.Ops[i].Request.Op == zk.OpCloseSession {
			return int(i)
		}
	}
	return noOp
}

func (w *witness) closeOf(id zk.SessionID) int {
	for i := range w.Ops {
		if op := &w.Ops[i]; op.Request.Op == zk.OpCloseSession && op.Outcome == history.OK && w.Conns[op.Conn].Session == id {
			return i
		}
	}
	return noOp
}
