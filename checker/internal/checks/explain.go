package checks

import (
	"bytes"
	"fmt"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// explain names the promise that a mismatch breaks. By now it is certain that
// one is broken, so this only chooses the clearest account of it.
func (p *Replay) explain(m *model.Mismatch) Violation {
	for _, account := range []func(*model.Mismatch) (Violation, bool){p.explainSession, p.explainPayload, p.explainPermission} {
		if v, ok := account(m); ok {
			return v
		}
	}
	n, last := m.Node, p.order.LastWriteTo(m.Node, m.Op)
	server, shown := p.server(m.Op), model.StatOf(m.Request, m.Reply)
	switch {
	case last != nil && p.shownInPart(last, n, server) != nil:
		return p.violation(TornMulti, n.Path, fmt.Sprintf("Node %d shows part of a multi, but not what that multi did to %s: %s.",
			server, n.Path, p.contrast(m)), last, p.shownInPart(last, n, server), m.Op)
	case m.Op.Request.Op.IsWrite():
		return p.violation(NotLinearizable, n.Path, fmt.Sprintf("No order of the writes explains node %d's answer to a %v of %s: %s.",
			server, m.Request.Op, n.Path, p.contrast(m)), last, m.Op)
	case shown != nil && m.Request.Path == n.Path && m.Model.Exists && shown.Czxid == m.Model.Czxid &&
		shown.Mzxid == m.Model.Mzxid && shown.NumChildren == m.Model.NumChildren && m.Aspect != model.Access:
		return p.violation(WrongStat, n.Path, fmt.Sprintf("Node %d describes %s wrongly: %s.", server, n.Path, p.contrast(m)), last, m.Op)
	}
	return p.violation(WrongRead, n.Path, fmt.Sprintf("Node %d answered a %v at zxid %v, but %s was not like that then: %s.",
		server, m.Request.Op, m.Op.Reply.Zxid, n.Path, p.contrast(m)), last, m.Op)
}

// contrast says what the reply showed, and what it should have.
func (p *Replay) contrast(m *model.Mismatch) string {
	shown, due := m.Reply.Stat, m.Model.Stat()
	said := func(got, want any) string { return fmt.Sprintf("it gave %v, where %v was due", got, want) }
	switch {
	case m.Code == model.Malformed && m.Reply.Err == zk.OK:
		return "it accepted a request that is not well formed"
	case m.Code != m.Reply.Err:
		return said(m.Reply.Err.Error(), m.Code.Error())
	case m.Aspect == 0:
		return "the reply does not fit the request"
	case m.Request.Op.IsCreate() && m.Aspect == model.Children && m.Node.Path != m.Reply.Path:
		return fmt.Sprintf("it named the node %s, after %d earlier children", m.Reply.Path, m.Model.Created-1)
	case m.Aspect == model.Life && !m.Model.Exists:
		return "it shows that node, which no write accounts for"
	case m.Aspect == model.Life && m.Request.Path != m.Node.Path && !m.Request.Op.IsCreate():
		return "it leaves out that node, which nobody had deleted"
	case m.Aspect == model.Access:
		return said(m.Reply.ACL, *m.Model.ACL)
	case m.Request.Op == zk.OpGetAllChildrenNumber:
		return fmt.Sprintf("it counted %d descendants", m.Reply.Count)
	case m.Request.Op == zk.OpGetData && m.Aspect&(model.Life|model.Content) != 0 && !bytes.Equal(m.Reply.Data, m.Model.Data()):
		return said(fmt.Sprintf("%.40q (version %d)", m.Reply.Data, shown.Version), fmt.Sprintf("%.40q (version %d)", m.Model.Data(), due.Version))
	}
	return said(describeStat(shown, m.Aspect), describeStat(due, m.Aspect))
}

func describeStat(s zk.Stat, a model.Aspect) string {
	switch a {
	case model.Life:
		return fmt.Sprintf("czxid %v and owner %v", s.Czxid, s.EphemeralOwner)
	case model.Content:
		return fmt.Sprintf("version %d (mzxid %v, %d bytes)", s.Version, s.Mzxid, s.DataLength)
	case model.Children:
		return fmt.Sprintf("%d children (cversion %d, pzxid %v)", s.NumChildren, s.Cversion, s.Pzxid)
	}
	return fmt.Sprintf("ACL version %d", s.Aversion)
}

func (p *Replay) explainSession(m *model.Mismatch) (Violation, bool) {
	n, server := m.Node, p.server(m.Op)
	if m.Aspect == model.Progress {
		id := p.tree.Conn(m.Op.Conn).Session
		return p.citing(WriteAfterEnd, m.Request.Path, fmt.Sprintf("Session %v had ended, and yet node %d accepted its %v.",
			id, server, m.Request.Op), p.withClose(id, m.Op)...), true
	}
	absent := m.Reply.Err == zk.ErrNoNode || m.Aspect == model.Life && model.StatOf(m.Request, m.Reply) == nil ||
		m.Aspect == model.Life && m.Request.Path != n.Path || m.Code == zk.ErrNodeExists && m.Reply.Err == zk.OK
	last := p.order.LastWriteTo(n, m.Op)
	wouldMakeIt := m.Request.Op.IsCreate() && m.Code == zk.OK
	if m.Model.Owner != nil && absent && !wouldMakeIt {
		return p.violation(EphemeralVanished, n.Path, fmt.Sprintf(
			"The ephemeral node %s is gone from node %d, but nobody deleted it, and its session %v cannot have ended by then.",
			n.Path, server, m.Model.Owner.ID), last, m.Op), true
	}
	if m.Model.Exists || last == nil {
		return Violation{}, false
	}
	id := p.tree.Conn(last.Conn).Session
	if _, closed := p.closes[id]; last.Request.Mode.IsEphemeral() && closed {
		return p.citing(EphemeralOutlived, n.Path, fmt.Sprintf("Node %d still has the ephemeral node %s, after its session %v was closed.",
			server, n.Path, id), p.withClose(id, last, m.Op)...), true
	}
	return Violation{}, false
}

// explainPayload follows data that a read returned back to the request that carried it.
func (p *Replay) explainPayload(m *model.Mismatch) (Violation, bool) {
	data, path, server := m.Reply.Data, m.Request.Path, p.server(m.Op)
	if m.Request.Op != zk.OpGetData || len(data) == 0 || p.dropped.mayHave(path, data) || model.CouldBeSequential(path) && p.dropped.mayHave("", data) {
		return Violation{}, false
	}
	var carriers []*history.Op
	var elsewhere *history.Op // a read of the same data from another transaction
	for _, op := range p.ops() {
		model.EachPart(op, func(r *zk.Request, reply *zk.Reply) {
			switch {
			case r.Op.IsWrite() && bytes.Equal(r.Data, data) && (r.Path == path || r.Mode.IsSequential()):
				carriers = append(carriers, op)
			case r.Op != zk.OpGetData:
				return
			case reply == nil || !bytes.Equal(reply.Data, data):
				return
			}
			if stat := model.StatOf(r, reply); stat != nil && stat.Mzxid != m.Reply.Stat.Mzxid && elsewhere == nil {
				elsewhere = op
			}
		})
	}
	switch {
	case len(carriers) == 0:
		return p.violation(PhantomValue, path, fmt.Sprintf("Node %d returned %.40q from %s, which no client wrote there.", server, data, path), m.Op), true
	case len(carriers) > 1:
		return Violation{}, false
	}
	carrier := carriers[0]
	switch {
	case carrier.Outcome == history.Failed && carrier.Request.Op == zk.OpMulti:
		return p.violation(TornMulti, path, fmt.Sprintf("Node %d returned %.40q from %s, which is part of a multi that failed.",
			server, data, path), carrier, m.Op), true
	case carrier.Outcome == history.Failed:
		return p.violation(RefusedApplied, path, fmt.Sprintf("Node %d returned %.40q from %s, though the write of it was refused with %v.",
			server, data, path, carrier.Reply.Err), carrier, m.Op), true
	case carrier.Outcome == history.Unknown && p.ahead[carrier] != nil:
		return p.violation(WriteAfterEnd, path, fmt.Sprintf("Node %d returned %.40q from %s, which was sent behind its session's close.",
			server, data, path), p.ahead[carrier], carrier, m.Op), true
	case elsewhere != nil:
		return p.violation(AppliedTwice, path, fmt.Sprintf("%.40q was sent to %s once, and took effect at two different zxids.",
			data, path), carrier, elsewhere, m.Op), true
	}
	return Violation{}, false
}

func (p *Replay) explainPermission(m *model.Mismatch) (Violation, bool) {
	if m.Code == m.Reply.Err || m.Code != zk.ErrNoAuth && m.Reply.Err != zk.ErrNoAuth || m.Code == zk.ErrNoNode {
		return Violation{}, false
	}
	verdict := "did not refuse a %v of %s, which the ACL in force denies to that client"
	if m.Reply.Err == zk.ErrNoAuth {
		verdict = "refused a %v of %s, which the ACL in force allows that client"
	}
	guard := m.Node
	if m.Request.Path == guard.Path && guard.Parent != nil && (m.Request.Op == zk.OpDelete || m.Request.Op.IsCreate() && !m.Request.Mode.IsSequential()) {
		guard = guard.Parent
	}
	setsACL := func(op *history.Op) bool {
		return p.order.Writes(op, func(n *model.Node, r *zk.Request) bool { return n == guard && (r.Op == zk.OpSetACL || r.Op.IsCreate()) })
	}
	return p.violation(WrongPermission, m.Request.Path, fmt.Sprintf("Node %d "+verdict+".", p.server(m.Op), m.Request.Op, m.Request.Path),
		p.order.LastBefore(m.Op, setsACL), m.Op), true
}

// shownInPart finds a read from a server that shows what a multi did to some node other than n.
func (p *Replay) shownInPart(multi *history.Op, n *model.Node, server int) *history.Op {
	if multi.Request.Op != zk.OpMulti {
		return nil
	}
	for _, op := range p.order.Ops() {
		if op.Outcome == history.OK && model.IsRead(op.Request.Op) && op.Reply.Stat.Mzxid == multi.Reply.Zxid && op.Request.Path != n.Path && p.server(op) == server {
			return op
		}
	}
	return nil
}

// withClose cites some ops and a session's close, if that was answered.
func (p *Replay) withClose(id zk.SessionID, ops ...*history.Op) (cited []citation) {
	if closing, closed := p.closes[id]; closed {
		cited = append(cited, closing)
	}
	for _, op := range ops {
		cited = append(cited, cite(op))
	}
	return cited
}
