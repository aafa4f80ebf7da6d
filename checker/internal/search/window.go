package search

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// window is the evidence that the search has not let go of, and what tells it how much more can come.
type window struct {
	// ops are the answered ops that have a place in the order. The first sorted of them are in it.
	ops    []placedOp
	sorted int
	// cut is the zxid up to which the past reaches. Of the ops up to there, only those that an open question holds remain.
	// It starts at began, which reads may still be answered from.
	cut, began zk.Zxid
	// past is the gaps up to the cut, and sent when the last write up to it was sent.
	past []Span
	sent time.Duration
	// marks say when clients were first told of each higher zxid.
	marks

	now     time.Duration
	links   map[int]*link
	servers map[int]*server
	faults  []*history.Fault
	// unanswered counts the writes that became candidates, and got no reply after all.
	unanswered int
}

type placedOp struct {
	zxid zk.Zxid
	// rank puts a write before the reads of its zxid, and those in order of arrival. It is 0 for the op that owns the zxid.
	rank int
	op   *history.Op
	// node is its target, unless it has several. It is good for one round.
	node     *model.Node
	replayed bool
}

// link is a connection that is open, or that a candidate was sent on.
type link struct {
	*history.Conn
	log      *sessionLog
	server   *server
	inFlight []inFlight
	// seen is the highest zxid that it was shown, and floor that of its last write.
	seen, floor zk.Zxid
	// afterDial is the first zxid that can have committed after its handshake was sent.
	afterDial zk.Zxid
	closing   bool
	active    time.Duration
}

// inFlight is a request that waits for its reply.
type inFlight struct {
	op *history.Op
	// from is the first zxid at which a write can commit. It is zero for a read, and once the write is a candidate.
	from zk.Zxid
}

// server is the last state that one server answered from, unless it has since had to catch up with a leader.
type server struct {
	shown zk.Zxid
	at    time.Duration
	// marks are the window's, for this server alone.
	marks
}

// Observe takes the next record.
func (s *Search) Observe(r history.Record) {
	s.now = r.At
	switch r.Type {
	case history.ConnectRecord:
		l := s.link(r.Conn)
		l.seen, l.afterDial = r.Conn.LastZxid, s.firstAfter(r.Conn.Dialled)
		if r.Conn.Expired {
			s.disconnect(l)
		} else {
			s.noteAlive(l, l.server.firstAfter(r.Conn.Dialled)-1)
		}
	case history.DisconnectRecord:
		s.disconnect(s.link(r.Conn))
	case history.SendRecord:
		s.send(s.link(r.Conn), r.Op)
	case history.ReplyRecord:
		s.answer(s.link(r.Conn), r.Op)
	case history.FaultRecord:
		s.faults = append(s.faults, r.Fault)
	case history.RoleRecord:
		if known := s.servers[r.Role.Node]; known != nil && r.Role.Role != "unreachable" && r.Role.At >= known.at {
			known.shown = 0
		}
	default:
	}
}

func (s *Search) link(c *history.Conn) *link {
	l := s.links[c.ID]
	if l == nil {
		if s.servers[c.Node] == nil {
			s.servers[c.Node] = &server{}
		}
		l = &link{Conn: c, log: s.logOf(s.Session(c.Session)), server: s.servers[c.Node]}
		l.log.links, s.links[c.ID] = append(l.log.links, l), l
		l.stir(s.now)
	}
	return l
}

func (l *link) stir(now time.Duration) {
	l.active, l.log.forgotten, l.log.timeout = now, max(l.log.forgotten, now+l.Timeout), max(l.log.timeout, l.Timeout)
}

func (s *Search) disconnect(l *link) {
	for i := range l.inFlight {
		s.suspect(l, &l.inFlight[i])
	}
	l.stir(s.now)
	l.inFlight, l.log.links = nil, slices.DeleteFunc(l.log.links, func(other *link) bool { return other == l })
	delete(s.links, l.ID)
}

func (s *Search) send(l *link, op *history.Op) {
	l.stir(s.now)
	switch kind := op.Request.Op; {
	case kind.IsWrite() && !l.closing: // one behind a close cannot run unless that has, and then it must be refused
		l.inFlight = append(l.inFlight, inFlight{op, s.firstAfter(op.Call)})
		l.closing = kind == zk.OpCloseSession
	case kind.IsWrite() || model.IsRead(kind):
		l.inFlight = append(l.inFlight, inFlight{op: op})
	}
}

func (s *Search) answer(l *link, op *history.Op) {
	if i := slices.IndexFunc(l.inFlight, func(f inFlight) bool { return f.op == op }); i >= 0 {
		if model.Unplaced(op) {
			s.suspect(l, &l.inFlight[i])
		}
		l.inFlight = slices.Delete(l.inFlight, i, i+1)
	}
	if !model.NamesState(op) {
		return
	}
	zxid, write := op.Reply.Zxid, op.Request.Op.IsWrite()
	l.seen, l.server.shown, l.server.at = max(l.seen, zxid), zxid, s.now
	l.server.add(op)
	if !write && !model.IsRead(op.Request.Op) {
		return
	}
	p := placedOp{zxid: zxid, rank: max(op.Seq, 1), op: op}
	if write {
		if model.OwnsZxid(s.Header, op) {
			p.rank = 0
		}
		s.bound(l, p)
	}
	l.log.newest = max(l.log.newest, zxid)
	if !l.Expired {
		s.noteAlive(l, zxid)
	}
	s.add(op)
	if zxid < s.cut || zxid == s.cut && (s.cut != s.began || p.rank == 0) {
		s.doubt("operation %d (%v) was answered from a state so old that the search had let go of it", op.ID, op)
		return
	}
	s.ops = append(s.ops, p)
}

// Size is about how much work a round would be.
func (s *Search) Size() int { return len(s.ops) + len(s.writes) + len(s.reapers) + len(s.sessions) }

const (
	// A write in flight holds up the replay for so long, and is then a candidate until its reply comes.
	replayWaits = 2 * time.Second
	// A connection's client is taken to have gone after so long and so many timeouts, though no record says so.
	patience, patienceTimeouts = time.Minute, 4
	// Checks keep no more than so many ops behind the replay.
	hindsightOps = 20_000
)

// awaited returns the first request on a link whose reply can still be expected.
func (s *Search) awaited(l *link) *history.Op {
	for _, f := range l.inFlight {
		if s.now-f.op.Call < patience+patienceTimeouts*l.Timeout {
			return f.op
		}
	}
	return nil
}

// advanceWindow decides how far this round goes, and returns the ops that it replays, in order.
func (s *Search) advanceWindow(ended bool) []placedOp {
	s.sort()
	last := model.EndOfTime
	s.through = math.MaxInt64
	if !ended {
		s.through, last = s.now, s.firstAfter(s.now+1)-1
		for _, l := range s.links {
			if op := s.awaited(l); op != nil {
				s.through = min(s.through, op.Call)
			}
			for _, f := range l.inFlight {
				if f.from != 0 && s.now-f.op.Call < replayWaits {
					last = min(last, f.from-1)
				}
			}
		}
		if s.behind = s.Hindsight; len(s.ops) > hindsightOps {
			s.behind = min(s.Hindsight, s.now-s.ops[len(s.ops)-hindsightOps].op.Return)
		}
		s.through -= s.behind
		last = max(last, s.cut)
	}
	for _, l := range s.links {
		for i := range l.inFlight {
			if f := &l.inFlight[i]; ended || s.now-f.op.Call >= replayWaits {
				s.suspect(l, f)
			}
		}
	}
	return s.ops[:sort.Search(len(s.ops), func(i int) bool { return s.ops[i].zxid > last })]
}

// sort puts the newest ops in their places, which are seldom far from the end.
func (s *Search) sort() {
	lowest := model.EndOfTime
	for _, p := range s.ops[s.sorted:] {
		lowest = min(lowest, p.zxid)
	}
	from := sort.Search(s.sorted, func(i int) bool { return s.ops[i].zxid >= lowest })
	slices.SortFunc(s.ops[from:], func(a, b placedOp) int {
		if a.zxid != b.zxid {
			return cmp.Compare(a.zxid, b.zxid)
		}
		if a.rank != b.rank {
			return a.rank - b.rank
		}
		return a.op.ID - b.op.ID
	})
	s.sorted = len(s.ops)
}

// oldestToCome is the lowest zxid that a correct server can still answer from.
func (s *Search) oldestToCome() zk.Zxid {
	oldest := model.EndOfTime
	for _, l := range s.links {
		if s.awaited(l) != nil {
			oldest = min(oldest, cmp.Or(l.seen, l.afterDial))
		}
	}
	for node, server := range s.servers {
		if server.shown != 0 && s.mayBeBehind(node, server.at) {
			oldest = min(oldest, server.shown)
		}
	}
	return oldest
}

// mayBeBehind reports whether a server may still be in the state that it was in when last heard from.
func (s *Search) mayBeBehind(node int, heard time.Duration) bool {
	// One that no fault touches is taken to have kept up after a while, though no client heard from it.
	serverSilence := 5 * s.Hindsight
	until, stopped := heard, false
	for _, f := range s.faults {
		switch does, named := f.Does(), slices.Contains(f.Nodes, node); {
		case does.Stops:
			stopped = stopped || named && f.TookEffect && f.End > heard
		case f.Start <= until+serverSilence && (does.Holds || named):
			until = max(until, cmp.Or(f.End, s.now))
		}
	}
	return s.now <= until+serverSilence && (until > heard || !stopped)
}
