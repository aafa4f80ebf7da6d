package search

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// candidate is a transaction that may have committed without any client being
// told: an unanswered write, a session's expiry, the reaping of a node, or a flicker.
type candidate struct {
	op      *history.Op // of an unanswered write
	link    *link
	session *model.Session // of a write or an expiry
	reaps   *model.Node
	flicker *flicker
	// It can only be in a gap whose zxid is in [from, before).
	from, before zk.Zxid
	// spent is set if the past holds it already, though only as a guess.
	spent bool

	// effects are what it could do, and pinned says that a reply has shown its data. Each round finds them afresh.
	effects []effect
	pinned  bool
	// settled is the last step after which it makes no difference whether it has committed by then.
	settled int32
}

// effect is a change that a candidate could make. Its event is zero for a change of ACL.
type effect struct {
	place
	event zk.EventType
}

// place is a node or, with a prefix, a child of it whose sequential name is yet to be given.
type place struct {
	node   *model.Node
	prefix string
}

func (p place) parent() *model.Node {
	if p.prefix != "" {
		return p.node
	}
	return p.node.Parent
}

// unlikely reports whether a candidate is too old to be worth trying first.
// Those that never happened stay possible for ever, and pile up in a long run.
func (c *candidate) unlikely(g *gap) bool {
	var forgotten time.Duration
	switch {
	case c.session == nil:
		return false
	case c.link != nil:
		forgotten = c.link.active + c.link.Timeout
	default:
		forgotten = notesOf(&c.session.Node).log.forgotten
	}
	return c.spent || g.From > forgotten && (!c.endsSession() || len(c.session.Live) == 0)
}

func (c *candidate) fits(g *gap) bool { return g.Zxid >= c.from && g.Zxid < c.before }

func (c *candidate) endsSession() bool {
	return c.session != nil && (c.op == nil || c.op.Request.Op == zk.OpCloseSession)
}

// suspect makes a candidate of a write in flight.
func (s *Search) suspect(l *link, f *inFlight) {
	if f.from == 0 {
		return
	}
	log := l.log
	c := &candidate{op: f.op, link: l, session: log.session, from: max(f.from, l.floor+1, s.cut+1), before: log.closed}
	f.from, s.writes, log.writes = 0, append(s.writes, c), append(log.writes, c)
	s.unanswered++
}

// findCandidates says what each candidate could change, and bounds where.
func (s *Search) findCandidates(replayed []placedOp) {
	answered := func(c *candidate) bool { return !model.Unplaced(c.op) }
	inOrder := func(a, b *candidate) int { return a.op.ID - b.op.ID }
	s.unanswered -= len(s.writes)
	s.writes = slices.DeleteFunc(s.writes, answered)
	s.unanswered += len(s.writes)
	slices.SortFunc(s.writes, inOrder)
	for _, log := range s.sessions {
		log.writes, log.owns, log.ownsUnder, log.known = slices.DeleteFunc(log.writes, answered), nil, nil, nil
		slices.SortFunc(log.writes, inOrder)
		for _, n := range log.session.Live {
			log.own(place{node: n})
		}
	}
	for _, c := range s.reapers {
		c.effects = nil
		s.register(c, place{node: c.reaps}, zk.NodeDeleted)
	}
	for _, c := range s.flickers {
		s.addWriter(c.flicker.parent, writer{c, model.Children, 0, ""})
	}
	for _, p := range replayed {
		if p.op.Outcome == history.OK && p.op.Request.Op.IsWrite() && p.op.Request.Op != zk.OpSetData {
			s.noteAnswered(p.op)
		}
	}
	for _, c := range s.writes {
		s.registerWrite(c)
	}
	s.pin()
	for _, log := range s.sessions {
		log.narrow()
		s.registerEnds(log)
	}
}

func (s *Search) addWriter(n *model.Node, w writer) {
	notes := s.note(n)
	notes.writers = append(notes.writers, w)
}

// register notes that a candidate could create or delete a node.
func (s *Search) register(c *candidate, p place, event zk.EventType) {
	if p.parent() == nil {
		return
	}
	c.effects = append(c.effects, effect{p, event})
	parent := s.note(p.parent())
	if p.prefix != "" {
		parent.sequentials = append(parent.sequentials, writer{c, model.WholeNode, event, p.prefix})
	} else {
		s.addWriter(p.node, writer{c, model.WholeNode, event, ""})
	}
	if last := len(parent.writers) - 1; last < 0 || parent.writers[last].candidate != c || parent.writers[last].aspects != model.Children {
		parent.writers = append(parent.writers, writer{c, model.Children, zk.NodeChildrenChanged, ""})
	}
}

func (s *Search) noteAnswered(op *history.Op) {
	model.EachPart(op, func(r *zk.Request, reply *zk.Reply) {
		switch {
		case r.Op == zk.OpSetACL:
			s.foresee(s.Node(r.Path), r, s.cut+1)
		case r.Op.IsCreate() && reply != nil:
			n := s.Node(reply.Path)
			if s.foresee(n, r, s.cut+1); r.Mode.IsEphemeral() {
				s.logOf(s.SessionOf(op)).own(place{node: n})
			}
		}
	})
}

func (s *Search) registerWrite(c *candidate) {
	if c.effects, c.pinned = nil, false; c.endsSession() {
		return
	}
	model.EachPart(c.op, func(r *zk.Request, _ *zk.Reply) {
		p := place{node: s.Target(r)}
		switch {
		case r.Op == zk.OpSetData:
			s.addWriter(p.node, writer{c, model.Content, zk.NodeDataChanged, ""})
			c.effects = append(c.effects, effect{p, zk.NodeDataChanged})
		case r.Op == zk.OpSetACL:
			s.addWriter(p.node, writer{c, model.Access | model.ACLVersion, 0, ""})
			c.effects = append(c.effects, effect{p, 0})
			s.foresee(p.node, r, c.from)
		case r.Op == zk.OpDelete:
			s.register(c, p, zk.NodeDeleted)
		case r.Op.IsCreate():
			if r.Mode.IsSequential() {
				p.prefix = r.Path
			} else {
				s.foresee(p.node, r, c.from)
			}
			if s.register(c, p, zk.NodeCreated); r.Mode.IsEphemeral() {
				s.logOf(c.session).own(p)
				s.addWriter(&c.session.Node, writer{c, model.Ephemerals, 0, ""})
			}
		}
	})
}

// foresee notes what a create or setACL makes possible for a node: to be unreadable, or to be reaped from some zxid on.
func (s *Search) foresee(n *model.Node, r *zk.Request, from zk.Zxid) {
	n.Guarded = n.Guarded || !model.ReadableByAll(r.ACL)
	if notesOf(n).reaper == nil && (r.Op == zk.OpCreateContainer || r.Op == zk.OpCreateTTL || r.Mode == zk.Container) {
		s.register(s.addReaper(n, from), place{node: n}, zk.NodeDeleted)
	}
}

func (s *Search) addReaper(n *model.Node, from zk.Zxid) *candidate {
	c := &candidate{reaps: n, from: from, before: model.EndOfTime}
	s.note(n).reaper, s.reapers = c, append(s.reapers, c)
	return c
}

// pin finds the unanswered writes whose data a read has shown, and keeps each at that zxid.
func (s *Search) pin() {
	var carriers map[string]*candidate // nil for data that several carry
	for i := range s.gaps {
		g := &s.gaps[i]
		for _, need := range g.needs {
			if need.aspect != model.Content || need.request.Op != zk.OpGetData || len(need.reply.Data) == 0 {
				continue
			}
			if carriers == nil {
				carriers = s.carriers()
			}
			if c := carriers[string(need.reply.Data)]; c != nil && !c.pinned && c.fits(g) {
				c.from, c.before, c.pinned = g.Zxid, g.Zxid+1, true
			}
		}
	}
}

func (s *Search) carriers() map[string]*candidate {
	carriers := map[string]*candidate{}
	for _, c := range s.writes {
		model.EachPart(c.op, func(r *zk.Request, _ *zk.Reply) {
			if other, repeated := carriers[string(r.Data)]; repeated && other != c {
				carriers[string(r.Data)] = nil
			} else {
				carriers[string(r.Data)] = c
			}
		})
	}
	return carriers
}
