package search

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// sessionLog is what the history says of one session's writes, and of its end.
type sessionLog struct {
	session *model.Session
	links   []*link
	// writes are its candidates, and expiry the one that ends it with no request. That is nil if it cannot have.
	writes []*candidate
	expiry *candidate
	// alive is the first zxid at which it can have ended, and closed that of its answered close.
	alive, closed zk.Zxid
	// newest is the highest zxid of any of its ops.
	newest zk.Zxid
	// forgotten is a timeout after its client last did anything.
	forgotten, timeout time.Duration

	// owns is where it may have an ephemeral node in this round, and ownsUnder their parents.
	owns      []place
	known     map[place]bool
	ownsUnder []*model.Node
}

func (s *Search) logOf(session *model.Session) *sessionLog {
	if notesOf(&session.Node).log == nil {
		log := &sessionLog{session: session, closed: model.EndOfTime}
		if _, ended := s.EndedBy[session.ID]; !ended {
			log.expiry = &candidate{session: session, from: s.cut + 1, before: model.EndOfTime}
		}
		s.note(&session.Node).log, s.sessions = log, append(s.sessions, log)
	}
	return notesOf(&session.Node).log
}

// bound keeps a session's unanswered writes on their side of one that was answered.
func (s *Search) bound(l *link, p placedOp) {
	log, op, after := l.log, p.op, p.zxid
	if p.rank != 0 {
		after++ // the state that it met may be the work of an unanswered write
	}
	for _, other := range log.links {
		for i := 0; i < len(other.inFlight) && other.inFlight[i].op.ID < op.ID; i++ {
			s.suspect(other, &other.inFlight[i])
		}
	}
	for _, c := range log.writes {
		if c.op.ID < op.ID {
			c.before = min(c.before, after)
		} else if c.op.ID > op.ID && c.op.Conn == op.Conn {
			c.from = max(c.from, p.zxid+1)
		}
	}
	l.floor = p.zxid
	switch {
	case op.Outcome != history.OK:
	case op.Request.Op != zk.OpCloseSession:
		log.alive = max(log.alive, p.zxid+1)
	case p.zxid < log.closed:
		// An earlier end would have cut the connection that the close was answered on.
		log.closed, log.expiry = p.zxid, nil
		if p.rank != 0 {
			// The close is placed like a read. If it did take its zxid, it happened in the gap there.
			log.expiry = &candidate{session: log.session, from: p.zxid, before: p.zxid + 1}
		}
	}
}

// noteAlive learns that a session had not ended before a handshake, or that would have been refused.
// A deposed leader may not know of an end, so this goes no further than a state that the server is known to have reached.
func (s *Search) noteAlive(l *link, reached zk.Zxid) {
	alive := min(l.afterDial, reached+1)
	if alive <= l.log.alive {
		return
	}
	if by, ended := s.EndedBy[l.Session]; ended && alive > by+1 {
		s.doubt("session %v was resumed on connection %d, long after the search had taken it to have ended", l.Session, l.ID)
	}
	l.log.alive = alive
}

// narrow keeps a session's unanswered writes on their side of those that are pinned.
func (log *sessionLog) narrow() {
	var floor zk.Zxid
	for _, c := range log.writes {
		if c.from = max(c.from, floor); c.pinned {
			floor, log.alive = max(floor, c.before), max(log.alive, c.before)
		}
	}
	ceiling := model.EndOfTime
	for _, c := range slices.Backward(log.writes) {
		if c.pinned {
			c.before, ceiling = min(c.before, ceiling), min(ceiling, c.before-1)
		} else {
			c.before = min(c.before, ceiling)
		}
	}
}

func (log *sessionLog) own(p place) {
	if log.known[p] || p.parent() == nil {
		return
	}
	if log.known == nil {
		log.known = map[place]bool{}
	}
	log.known[p], log.owns = true, append(log.owns, p)
}

// enders are the candidates that would end a session.
func (log *sessionLog) enders() (enders []*candidate) {
	for _, c := range log.writes {
		if c.endsSession() && log.closed == model.EndOfTime {
			enders = append(enders, c)
		}
	}
	if log.expiry != nil {
		enders = append(enders, log.expiry)
	}
	return enders
}

// registerEnds says what a session's expiry, or an unanswered close, could delete.
func (s *Search) registerEnds(log *sessionLog) {
	session := &log.session.Node
	if c := log.expiry; c != nil {
		if c.effects = nil; log.closed == model.EndOfTime && len(log.owns) > 0 {
			c.from = max(c.from, s.firstAfter(s.clock.SafeUntil(log.session.ID)))
		}
	}
	if len(log.owns) == 0 {
		return
	}
	for _, c := range log.enders() {
		c.from = max(c.from, log.alive)
		s.addWriter(session, writer{c, model.Ephemerals | model.Progress, 0, ""})
		for _, p := range log.owns {
			s.register(c, p, zk.NodeDeleted)
		}
	}
	// Anyone's unanswered delete may take a node from the session.
	seen := map[*candidate]bool{}
	for _, p := range log.owns {
		parent := p.parent()
		if slices.Contains(log.ownsUnder, parent) {
			continue
		}
		log.ownsUnder = append(log.ownsUnder, parent)
		for _, rival := range notesOf(parent).writers {
			if c := rival.candidate; rival.aspects == model.Children && c.op != nil && !c.endsSession() && !seen[c] && log.losesTo(c) {
				seen[c] = true
				s.addWriter(session, writer{c, model.Ephemerals, 0, ""})
			}
		}
	}
}

// losesTo reports whether a candidate could delete one of the session's nodes.
func (log *sessionLog) losesTo(c *candidate) bool {
	return slices.ContainsFunc(c.effects, func(e effect) bool {
		prefix := e.node.Path[:max(len(e.node.Path)-model.SequenceDigits, 0)]
		return e.event == zk.NodeDeleted && (log.known[e.place] || log.known[place{e.node.Parent, prefix}])
	})
}
