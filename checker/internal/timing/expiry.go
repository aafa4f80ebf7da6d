package timing

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Expiry judges when sessions expire.
type Expiry struct {
	check
	// Judged counts the sessions whose time ran out, and Stalled those of them whose lateness only a stall excuses.
	Judged, Stalled int

	sessions map[zk.SessionID]*session
	// unproved is each connection's contacts that are not yet known to have reached the leader.
	unproved map[int][]contact
	commits  commits
	// through[n] is the writes that went through node n.
	through map[int]*commits
}

type contact struct{ sent, answered time.Duration }

type session struct {
	// shortest and longest are of the timeouts granted.
	shortest, longest time.Duration
	// heard is the last contact that its leader must have heard of, and spoke the last that it may have.
	heard, spoke   time.Duration
	server         int
	lastOp, lastOK []int
	closing        bool
	// overdue is held back, in case a contact that was still on its way comes to light.
	overdue               *Violation
	judged, stalled, told bool
}

// NewExpiry starts on a history.
func NewExpiry(header *history.Header, zxids Zxids, report func(Violation)) *Expiry {
	e := &Expiry{sessions: map[zk.SessionID]*session{}, unproved: map[int][]contact{}, through: map[int]*commits{}}
	e.check = check{Timeline: newTimeline(header), zxids: zxids, report: report, wants: e.wants, judge: e.judge}
	return e
}

// Forget lets go of what was over before a time, which should be minutes ago. Without it, memory grows with the run.
func (e *Expiry) Forget(before time.Duration) {
	e.reportOverdue(before)
	maps.DeleteFunc(e.sessions, func(_ zk.SessionID, s *session) bool { return s.spoke+s.longest < before && s.overdue == nil })
	e.forget(before)
}

// SafeUntil is a time before which a session cannot have expired, or 0. It knows of contact up to a second or two ago.
func (e *Expiry) SafeUntil(id zk.SessionID) time.Duration {
	s := e.sessions[id]
	if s == nil || s.heard == 0 {
		return 0
	}
	until := s.heard + s.shortest - e.tick/2
	if until -= e.leaderGain(s.heard-e.tick, until); until <= s.heard {
		return 0
	}
	return until
}

func (*Expiry) wants(kind history.RecordType, op *history.Op) bool {
	return op != nil || kind == history.ConnectRecord || kind == history.DisconnectRecord
}

func (e *Expiry) judge(r history.Record) {
	switch r.Type {
	case history.ConnectRecord:
		e.connected(r.Conn)
	case history.DisconnectRecord:
		delete(e.unproved, r.Conn.ID)
	case history.SendRecord:
		if s := e.sessions[r.Conn.Session]; s != nil {
			s.speak(r.At, r.Conn.Node)
			s.lastOp, s.closing = append(s.lastOp[:0], r.ID), s.closing || r.Op.Request.Op == zk.OpCloseSession
		}
	case history.ReplyRecord:
		e.replied(r.Op, r.Conn)
	case history.EndRecord:
		e.reportOverdue(never)
	default:
	}
}

func (s *session) speak(at time.Duration, server int) { s.spoke, s.server, s.overdue = at, server, nil }

func (e *Expiry) connected(c *history.Conn) {
	s := e.sessions[c.Session]
	if c.Expired {
		// Cut off with an old leader, a server may not know a new session. It refuses a client that has seen a later zxid.
		unknown := c.LastZxid == 0 && e.quietSince(0, c.Opened, func(f *fault) bool { return !f.Stops }) > c.Opened
		if s != nil && !c.WrongPassword && !unknown && !e.header.Departs(history.NoResume) {
			e.toldExpired(s, c, c.Opened)
		}
		return
	}
	if s == nil {
		s = &session{shortest: c.Timeout}
		if e.sessions[c.Session] = s; !c.Resumed {
			s.heard = c.Dialled
		}
	}
	s.shortest, s.longest = min(s.shortest, c.Timeout), max(s.longest, c.Timeout)
	s.speak(c.Opened, c.Node)
}

func (e *Expiry) replied(op *history.Op, c *history.Conn) {
	if e.through[c.Node] == nil {
		e.through[c.Node] = new(commits)
	}
	e.commits.note(op, e.zxids)
	e.through[c.Node].note(op, e.zxids)
	if s := e.sessions[c.Session]; s != nil {
		s.speak(op.Return, c.Node)
		if op.Outcome == history.OK {
			s.lastOK = append(s.lastOK[:0], op.ID)
		}
		if op.Reply.Err == zk.ErrSessionExpired {
			e.toldExpired(s, c, op.Return, op.ID)
		} else if e.zxids.NameState(op) {
			e.prove(s, op, c)
		}
	}
	if owner := e.sessions[op.Reply.Stat.EphemeralOwner]; owner != nil && e.zxids.NameState(op) {
		e.stillOwns(owner, op, c)
	}
}

// prove finds the contacts that are sure to have reached the leader. Servers report contact twice a tick, so those
// are the ones which a tick later were followed by a write through the same server, with the session still alive after it.
func (e *Expiry) prove(s *session, op *history.Op, c *history.Conn) {
	const contactsPerTick, kept = 16, 256
	contacts, writes := e.unproved[c.ID], *e.through[c.Node]
	for ; len(contacts) > 0 && len(writes) > 0; contacts = contacts[1:] {
		first := contacts[0]
		if writes[len(writes)-1].sent < first.answered+e.tick {
			break
		}
		i := sort.Search(len(writes), func(i int) bool { return e.ran(first.answered, writes[i].sent) >= e.tick })
		if i == len(writes) || writes[i].zxid > op.Reply.Zxid {
			break
		}
		if !e.delaysContact(c.Node, first.sent-e.tick, writes[i].answered) {
			s.heard = max(s.heard, first.sent)
		}
	}
	if n := len(contacts); n == 0 || op.Call >= contacts[n-1].sent+e.tick/contactsPerTick {
		contacts = append(contacts[max(n-kept, 0):], contact{op.Call, op.Return})
	}
	e.unproved[c.ID] = contacts
}

// delaysContact reports whether a fault could keep a leader from hearing of a server's client while that client's
// connection lives on. The end of a process cannot: a new leader starts every timeout afresh.
func (e *Expiry) delaysContact(server int, from, until time.Duration) (delays bool) {
	e.eachFault(from, until, func(f *fault) {
		delays = delays || f.outsideModel || !f.Stops && !e.bystander(f, server, from, until)
	})
	return delays
}

func (e *Expiry) toldExpired(s *session, c *history.Conn, at time.Duration, reply ...int) {
	if s.closing || s.told {
		return
	}
	s.told = true
	e.count(s)
	if safe := e.SafeUntil(c.Session); at < safe {
		e.report(Violation{
			Rule: EarlyExpiry, At: at, Nodes: []int{c.Node}, Ops: slices.Concat(s.lastOK, reply),
			Message: fmt.Sprintf("Node %d said that session %v had expired, %v before its timeout could have run out.", c.Node, c.Session, round(safe-at)),
		})
	}
}

func (e *Expiry) count(s *session) {
	if !s.judged {
		s.judged = true
		e.Judged++
	}
}

// stillOwns takes a reply that shows one of a session's ephemeral nodes.
func (e *Expiry) stillOwns(s *session, op *history.Op, c *history.Conn) {
	allowed := s.longest + slackTicks*e.tick
	if s.overdue != nil || op.Return <= s.spoke+allowed {
		return
	}
	fresh := e.commits.freshness(op.Reply.Zxid)
	since := e.calmSince(s.server, s.spoke, fresh)
	if fresh <= since+allowed {
		return
	}
	if e.count(s); e.ran(since, fresh) <= allowed {
		if !s.stalled {
			s.stalled = true
			e.Stalled++
		}
		return
	}
	s.overdue = &Violation{
		Rule: LateExpiry, At: op.Return, Path: op.Request.Path, Nodes: []int{s.server, c.Node},
		Ops: append(slices.Clone(s.lastOp), op.ID),
		Message: fmt.Sprintf("Session %v had been silent for %v, long past its timeout of %v, and yet a healthy ensemble still had its ephemeral node %s.",
			op.Reply.Stat.EphemeralOwner, round(fresh-s.spoke), s.longest, op.Request.Path),
	}
}

func (e *Expiry) reportOverdue(before time.Duration) {
	for _, id := range slices.Sorted(maps.Keys(e.sessions)) {
		if s := e.sessions[id]; s.overdue != nil && s.overdue.At < before {
			e.report(*s.overdue)
			delete(e.sessions, id)
		}
	}
}
