package checks

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Sessions looks for sessions that were resumed when they should not have been, and for writes on a connection that its session had left.
type Sessions struct {
	*Run
	found Findings
	// closes has every session, with its close if that was answered.
	closes map[zk.SessionID]*closure
	open   map[int]*attachment
	latest map[zk.SessionID]*attachment
}

type closure struct {
	citation
	zxid zk.Zxid
}

// attachment is a session's time on one connection.
type attachment struct {
	*history.Conn
	// closed is the session's close, if that was answered before the handshake was sent.
	closed *closure
	// next is the connection on another server that the session moved to.
	next *attachment
	// firsts are its first replies in each epoch, and strays the writes on the connection before it that wait for one.
	firsts, strays []*history.Op
}

// NewSessions starts that check.
func NewSessions(r *Run) *Sessions {
	return &Sessions{Run: r, closes: map[zk.SessionID]*closure{}, open: map[int]*attachment{}, latest: map[zk.SessionID]*attachment{}}
}

// Observe is part of Check.
func (s *Sessions) Observe(r history.Record) {
	switch r.Type {
	case history.ConnectRecord:
		s.connected(r.Conn)
	case history.DisconnectRecord:
		if a := s.open[r.Conn.ID]; a != nil && s.latest[a.Session] == a {
			delete(s.latest, a.Session)
		}
		delete(s.open, r.Conn.ID)
	case history.ReplyRecord:
		op := r.Op
		if op.Request.Op == zk.OpCloseSession && op.Outcome == history.OK {
			s.closes[r.Conn.Session] = &closure{cite(op), op.Reply.Zxid}
		}
		if a := s.open[op.Conn]; a != nil && model.NamesState(op) {
			s.answered(a, op)
		}
	default:
	}
}

func (s *Sessions) connected(c *history.Conn) {
	if c.WrongPassword && !c.Expired {
		s.found.AddNow(Violation{Rule: SessionStolen, At: c.Opened, Nodes: []int{c.Node},
			Message: fmt.Sprintf("Node %d let session %v be resumed with the wrong password.", c.Node, c.Session)})
	}
	closed := s.closes[c.Session]
	if s.closes[c.Session] = closed; c.Expired {
		return
	}
	a := &attachment{Conn: c}
	if closed != nil && c.Dialled > closed.returned {
		a.closed = closed
	}
	if old := s.latest[c.Session]; old != nil && old.Node != c.Node && c.Dialled > old.Opened {
		old.next = a
	}
	s.open[c.ID], s.latest[c.Session] = a, a
}

func (s *Sessions) answered(a *attachment, op *history.Op) {
	// A deposed leader may not know of the close. One that answers from a later state does.
	if a.closed != nil && op.Reply.Zxid >= a.closed.zxid {
		s.found.AddNow(s.citing(ResumedAfterEnd, "", fmt.Sprintf("Node %d resumed session %v after it had been closed.",
			a.Node, a.Session), a.closed.citation, cite(op)))
		a.closed = nil
	}
	if a.firstIn(op.Reply.Zxid.Epoch()) == nil {
		a.firsts = append(a.firsts, op)
		s.judgeStrays(a)
	}
	if a.next != nil && op.Call > a.next.Opened && op.Outcome == history.OK && op.Request.Op.IsWrite() && op.Request.Op != zk.OpCloseSession {
		a.next.strays = append(a.next.strays, op)
		s.judgeStrays(a.next)
	}
}

func (a *attachment) firstIn(epoch zk.Epoch) *history.Op {
	for _, op := range slices.Backward(a.firsts) {
		if op.Reply.Zxid.Epoch() == epoch {
			return op
		}
	}
	return nil
}

// judgeStrays counts a move only if the leader that took the write is the one that granted it.
func (s *Sessions) judgeStrays(a *attachment) {
	a.strays = slices.DeleteFunc(a.strays, func(write *history.Op) bool {
		proof := a.firstIn(write.Reply.Zxid.Epoch())
		if proof != nil {
			s.found.AddNow(s.violation(SessionMoved, write.Request.Path, fmt.Sprintf(
				"Session %v had moved to node %d, and yet node %d accepted a write from its old connection.",
				a.Session, a.Node, s.server(write)), proof, write))
		}
		return proof != nil
	})
}

// Settle is part of Check.
func (s *Sessions) Settle(*search.Order) {}

// Finding is part of Check.
func (s *Sessions) Finding() Finding {
	return Finding{Violations: s.found.List(), Covered: plural(len(s.closes), "session")}
}
