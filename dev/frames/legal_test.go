package frames

import (
	"maps"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// survivor is a mutant that the checker did not find invalid.
type survivor struct {
	*mutant
	*facts
	judged checker.Report
}

func (s survivor) is(changes ...string) bool { return slices.Contains(changes, s.change) }

// code is what the changed reply, or step, now says.
func (s survivor) code() zk.Code { return replies(&s.Ops[s.op.ID])[s.step+1].Err }

func (s survivor) counted() bool { return !maps.Equal(s.judged.NotJudged, s.report.NotJudged) }

// movedEvent is the event that the change concerns, if there is one.
func (s survivor) movedEvent() *history.Event {
	if s.event != nil {
		return s.event
	}
	return s.next.event
}

type legalChange struct {
	reason string
	covers func(survivor) bool
}

// legal is every change after which a history may still be that of a correct server.
var legal = []legalChange{
	{"a server may leave an outcome open, or refuse for reasons of its own; the report counts it as not judged", func(s survivor) bool {
		return s.is("reply.code") && s.counted() && slices.Contains([]zk.Code{
			zk.ErrConnectionLoss, zk.ErrOperationTimeout, zk.ErrSessionMoved, zk.ErrThrottled, zk.ErrQuotaExceeded, zk.ErrUnimplemented,
		}, s.code())
	}},
	{"which error a malformed request gets is not judged, and the report says so", func(s survivor) bool {
		badForm := func(r zk.Reply) bool { return r.Err == zk.ErrBadArguments || r.Err == zk.ErrInvalidACL }
		return s.is("reply.code") && s.code() != zk.OK && slices.ContainsFunc(replies(s.op), badForm)
	}},
	{"a session may have expired, if it never writes again under that leader", func(s survivor) bool {
		if s.is("handshake.expired") {
			return !s.writesAfter(s.conn.Session, func(op *history.Op) bool { return op.Call > s.conn.Opened }, s.epochAt(s.conn))
		}
		return s.is("reply.code") && (s.code() == zk.ErrSessionExpired || s.code() == -12) &&
			!s.writesAfter(s.Conns[s.op.Conn].Session, func(op *history.Op) bool { return op.Call > s.op.Return }, s.op.Reply.Zxid.Epoch())
	}},
	{"a leader that is yet to close a session, or has been deposed, may resume it and then say nothing", func(s survivor) bool {
		return s.is("handshake.granted") && !s.conn.WrongPassword && !s.anyOp(func(op *history.Op) bool {
			return op.Request.Op == zk.OpCloseSession && op.Outcome == history.OK && s.Conns[op.Conn].Session == s.conn.Session &&
				op.Return < s.conn.Dialled && op.Reply.Zxid.Epoch() <= s.epochAt(s.conn)
		})
	}},
	{"the server chooses the timeout, and any session id that is free", func(s survivor) bool {
		return s.is("handshake.timeout") || s.is("handshake.session") && s.Conns[s.conn.ID].Session == s.conn.Session^1<<40
	}},
	{"the server's clock may say anything, if it says it once", func(s survivor) bool {
		return s.is("reply.mtime") && !s.shownElsewhere(s.op, s.step, func(a, b zk.Stat) bool { return a.Mzxid == b.Mzxid }) ||
			s.is("reply.ctime") && !s.shownElsewhere(s.op, s.step, func(a, b zk.Stat) bool { return a.Czxid == b.Czxid })
	}},
	{"an ACL is a set", func(s survivor) bool {
		if !s.is("reply.acl") {
			return false
		}
		within := func(a, b []zk.ACL) bool {
			return !slices.ContainsFunc(a, func(entry zk.ACL) bool { return !slices.Contains(b, entry) })
		}
		return within(s.op.Reply.ACL, s.Ops[s.op.ID].Reply.ACL) && within(s.Ops[s.op.ID].Reply.ACL, s.op.Reply.ACL)
	}},
	{"a reply may name any zxid at which it is as true, and one that says nothing of the tree any at all", func(s survivor) bool {
		return s.is("reply.zxid") && (!showsState(s.op) || s.fitsAt(s.op, s.Ops[s.op.ID].Reply.Zxid))
	}},
	{"pings and credentials are answered outside the queue", func(s survivor) bool {
		return s.is("reply.drop", "reply.swap") && outOfBand(s.op) || s.is("reply.swap") && outOfBand(s.next.op)
	}},
	{"a connection may break before its last frames", func(s survivor) bool {
		return s.is("reply.drop") && s.lastOn(s.op) || s.is("event.drop") && !s.followed(s.event)
	}},
	{"any zxid below 1 is none, which an event may have unless the server claims event-zxids", func(s survivor) bool {
		if !s.is("event.zxid") {
			return false
		}
		now := s.Events[slices.IndexFunc(s.Events, func(e history.Event) bool { return e.Seq == s.event.Seq })]
		return now.Zxid <= 0 && (s.event.Zxid <= 0 || !s.Header.Claimed(history.EventsCarryZxid))
	}},
	{"the watches that match a change may share one event, or each bring its own", func(s survivor) bool {
		if !s.is("event.repeat") && (!s.is("event.drop") || !s.repeated(s.event)) {
			return false
		}
		all, _ := s.watchesOver(s.event.Conn, s.event.Path)
		return all > 1
	}},
	{"the events of one transaction come in any order, and so do those that catch a client up", func(s survivor) bool {
		if !s.is("event.swap") || s.next.event == nil {
			return false
		}
		return s.catchesUp(s.event) || slices.ContainsFunc(s.causes(s.event), func(a checker.Version) bool {
			return slices.ContainsFunc(s.causes(s.next.event), func(b checker.Version) bool { return a.Zxid == b.Zxid })
		})
	}},
	{"an event may come on either side of a reply that neither sets its watch nor has reached its change", func(s survivor) bool {
		if s.is("reply.swap") && s.next.event != nil {
			all, _ := s.watchesOver(s.op.Conn, s.next.event.Path)
			return all > 1 || s.op.Request.Path != s.next.event.Path || !s.op.Request.Watch && s.op.Request.Op != zk.OpAddWatch
		}
		return s.is("event.swap") && s.next.op != nil && !showsState(s.next.op)
	}},
	{"of a change that no acknowledged write made, replies may leave open whether and when it happened", func(s survivor) bool {
		return s.is("event.drop", "event.zxid", "event.swap") && (s.unpinned(s.event) || s.next.event != nil && s.unpinned(s.next.event))
	}},
	{"an event may be kept from a client that might not read the node", func(s survivor) bool {
		return s.is("event.drop") && s.guarded(s.event.Path)
	}},
	{"without independent-watches, a path with watches of several modes is counted as not judged", func(s survivor) bool {
		e := s.movedEvent()
		if e == nil || s.Header.Claimed(history.IndependentModes) || strings.HasSuffix(s.change, ".state") {
			return false
		}
		all, lasting := s.watchesOver(e.Conn, e.Path)
		return all > 1 && lasting > 0 && len(s.report.NotJudged) > 0
	}},
}
