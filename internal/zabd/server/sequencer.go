package server

import (
	"bytes"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// sequencer is the leader's part: it turns requests into transactions, and
// keeps the sessions' timers. It is dropped with the leadership.
type sequencer struct {
	node    *Node
	pending *store.Pending
	// leases has each session whose close is not yet proposed.
	leases map[zk.SessionID]*lease
	// unconfirmed barriers wait for a quorum to say that this is still the leader.
	unconfirmed []unconfirmedBarrier
	audits      []audit
	// members is the latest membership, and lastReconfig the proposal that made it, if this leader did.
	members      member.List
	lastReconfig zk.Zxid

	sweepSkipped bool
	nextReap     time.Duration
	lastExpiry   zk.Zxid

	// Sizes of proposals, for operators.
	lastSize, minSize, maxSize int

	payload, notice []byte
	request         zk.Request
}

type unconfirmedBarrier struct {
	server int
	round  uint64
	answer errand
}

func newSequencer(n *Node) *sequencer {
	s := &sequencer{
		node: n, pending: n.tree.NewPending(), leases: map[zk.SessionID]*lease{}, members: listOf(n.Members()),
		nextReap: n.now.Monotonic + n.config.ReapInterval, lastSize: -1, minSize: -1, maxSize: -1,
	}
	// Nobody could renew a session during the election, so each gets its whole timeout again.
	for _, session := range n.tree.Sessions() {
		s.grant(session, origin{})
	}
	return s
}

func (s *sequencer) take(server int, e *errand) {
	from := origin{server: server, conn: e.conn}
	switch e.kind {
	case errandWrite:
		s.write(from, e)
	case errandOpen:
		s.open(from, e)
	case errandResume:
		s.resume(from, e)
	case errandSync:
		s.confirm(server, e, s.node.zab.Committed())
	case errandTouch:
		if l := s.leases[e.session]; l != nil {
			s.renew(l)
		}
	case errandAudit:
		s.beginAudit()
	case errandDigest:
		s.takeDigest(server, e)
	}
}

// begin starts the next proposal's payload. When the counter is spent it is
// false, and the request can be forgotten: an election will close its connection.
func (s *sequencer) begin(from origin) (zk.Zxid, bool) {
	if from.conn == 0 {
		// Two leaders restored from one backup might begin by expiring the same session. Their checksums must still differ.
		from.server = int(s.node.boot)
	}
	s.payload = from.encode(s.payload[:0])
	return s.node.zab.NextZxid()
}

func (s *sequencer) propose(payload []byte) {
	s.payload = payload
	s.lastSize, s.maxSize = len(payload), max(s.maxSize, len(payload))
	if s.minSize < 0 || len(payload) < s.minSize {
		s.minSize = len(payload)
	}
	s.node.zab.Propose(bytes.Clone(payload))
}

func (s *sequencer) write(from origin, e *errand) {
	caller := store.Caller{Session: e.session}
	l := s.leases[e.session]
	switch {
	case l == nil:
		s.node.reach(MarkWriteAfterClose)
	case l.owner != from:
		s.node.reach(MarkSessionMoved)
		s.evict(from)
		return
	default:
		s.renew(l)
		caller.Identities = l.identitiesFrom(e.credentials)
	}
	zxid, ok := s.begin(from)
	if !ok {
		return
	}
	_, op, _ := wire.RequestHeader(e.body)
	if code := s.decode(op, e); code != zk.OK {
		s.propose(s.pending.Refuse(s.payload, e.session, op, code))
		return
	}
	if op == zk.OpReconfig {
		if code := s.reconfigure(zxid, caller, s.request.Reconfig); code != zk.OK {
			s.propose(s.pending.Refuse(s.payload, e.session, op, code))
		}
		return
	}
	s.propose(s.pending.Prepare(s.payload, zxid, s.node.now.WallMillis, caller, &s.request))
	if op == zk.OpCloseSession {
		delete(s.leases, e.session)
	}
}

// decode fills s.request, unless the request is refused whatever the tree holds.
func (s *sequencer) decode(op zk.Op, e *errand) zk.Code {
	if code := wire.DecodeRequest(e.body, &s.request); code != zk.OK {
		return code
	}
	if !op.IsWrite() && op != zk.OpReconfig {
		return zk.ErrUnimplemented
	}
	return zk.OK
}

// confirm tells a connection to wait for zxid, once a quorum has shown that no later leader can have committed more.
func (s *sequencer) confirm(server int, e *errand, zxid zk.Zxid) {
	s.node.env.Observer.Barrier(false)
	s.unconfirmed = append(s.unconfirmed, unconfirmedBarrier{
		server: server, round: s.node.zab.Confirm(),
		answer: errand{kind: errandBarrier, conn: e.conn, boot: e.boot, zxid: zxid},
	})
}

func (s *sequencer) releaseBarriers() {
	if len(s.unconfirmed) == 0 {
		return
	}
	confirmed := s.node.zab.Confirmed()
	for len(s.unconfirmed) > 0 && s.unconfirmed[0].round <= confirmed {
		s.node.env.Observer.Barrier(true)
		s.answer(s.unconfirmed[0].server, &s.unconfirmed[0].answer)
		s.unconfirmed = s.unconfirmed[1:]
	}
}

func (s *sequencer) evict(from origin) {
	s.answer(from.server, &errand{kind: errandEvict, conn: from.conn})
}

func (s *sequencer) answer(server int, e *errand) {
	if server == s.node.config.ID {
		s.node.fromLeader(e)
		return
	}
	s.notice = e.encode(s.notice[:0])
	s.node.zab.Tell(server, s.notice)
}

// reap deletes spent container and TTL nodes.
func (s *sequencer) reap() {
	now := s.node.now
	s.nextReap = now.Monotonic + s.node.config.ReapInterval
	for _, path := range s.pending.Reapable(now.WallMillis) {
		zxid, ok := s.begin(origin{})
		if !ok {
			return
		}
		if payload, spent := s.pending.Reap(s.payload, zxid, now.WallMillis, path); spent {
			s.node.reach(MarkReaped)
			s.propose(payload)
		}
	}
}
