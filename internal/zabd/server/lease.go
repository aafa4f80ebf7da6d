package server

import (
	"crypto/subtle"
	"slices"
	"time"

	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// lease is what only the leader knows of a session.
type lease struct {
	timeout, deadline time.Duration
	// owner is the one connection that may write for the session.
	owner origin
	// The owner's identities, and the bytes that they were last decoded from.
	identities []zk.Identity
	encoded    string
}

func (l *lease) identitiesFrom(encoded []byte) []zk.Identity {
	if string(encoded) != l.encoded {
		l.encoded, l.identities = string(encoded), decodeIdentities(encoded)
	}
	return l.identities
}

func (s *sequencer) grant(session store.Session, owner origin) {
	l := &lease{timeout: session.Timeout, owner: owner}
	s.leases[session.ID] = l
	s.renew(l)
}

func (s *sequencer) renew(l *lease) { l.deadline = s.node.now.Monotonic + l.timeout }

func (s *sequencer) open(from origin, e *errand) {
	if _, taken := s.node.tree.Session(e.session); taken || s.leases[e.session] != nil {
		s.evict(from)
		return
	}
	if zxid, ok := s.begin(from); ok {
		session := store.Session{ID: e.session, Timeout: e.timeout}
		copy(session.Secret[:], e.credentials)
		s.propose(s.pending.OpenSession(s.payload, zxid, session))
		s.grant(session, from)
	}
}

// resume moves a session to a new connection. The answer is always a barrier
// behind everything proposed, and the client's server then judges by its own
// tree. So "expired" is never said by a deposed leader, or before the close is
// committed, and the session sees the outcome of all its earlier writes.
func (s *sequencer) resume(from origin, e *errand) {
	session, live := s.pending.Session(e.session)
	if live && subtle.ConstantTimeCompare(session.Secret[:], e.credentials) == 1 {
		if session.Timeout != e.timeout {
			// The next leader must know the timeout too.
			zxid, ok := s.begin(origin{})
			if !ok {
				return
			}
			session.Timeout = e.timeout
			s.propose(s.pending.OpenSession(s.payload, zxid, session))
		}
		s.grant(session, from)
	}
	s.confirm(from.server, e, s.node.zab.Last())
}

// sweep expires sessions and reaps nodes. If it is late, the node was held up
// and has renewals still to read, so the sessions get one more sweep.
func (s *sequencer) sweep(late bool) {
	if s.sweepSkipped = late && !s.sweepSkipped; !s.sweepSkipped {
		s.expire()
	}
	if s.node.now.Monotonic >= s.nextReap {
		s.reap()
	}
}

func (s *sequencer) expire() {
	var overdue []zk.SessionID
	for id, l := range s.leases {
		if l.deadline <= s.node.now.Monotonic {
			overdue = append(overdue, id)
		}
	}
	slices.Sort(overdue)
	for _, id := range overdue {
		zxid, ok := s.begin(origin{})
		if !ok {
			return
		}
		s.node.note(MarkSessionExpired, "session", id.String(), "timeout", s.leases[id].timeout)
		s.request = zk.Request{Op: zk.OpCloseSession}
		s.propose(s.pending.Prepare(s.payload, zxid, s.node.now.WallMillis, store.Caller{Session: id}, &s.request))
		delete(s.leases, id)
		s.lastExpiry = zxid
	}
}
