package search

import (
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// step is one thing to replay: an answered op, or room for unanswered ones.
type step struct {
	zxid zk.Zxid
	op   *history.Op // of an opStep
	node *model.Node // the op's target, unless it has several
	gap  int32       // of the other kinds
	kind stepKind
	// fresh is set if no earlier round replayed the op, and held if the next must.
	fresh, held bool
}

type stepKind uint8

const (
	opStep   stepKind = iota
	gapStep           // hidden transactions may be applied here
	needStep          // what the gap before it must have done
)

// Span is a range of zxids that no answered write took. Each zxid that a reply
// mentions is a span by itself, with room for one transaction. Transactions in
// any other all get its first zxid, which no reply can then match.
type Span struct {
	Zxid, End zk.Zxid
	// Whatever is here committed between From and until.
	From, until time.Duration
	single      bool
}

// gap is a span that has a step in this round.
type gap struct {
	Span
	step  int32
	needs []need
}

// need is a Stat that names a gap's zxid, and so shows one aspect of a node as that transaction left it.
type need struct {
	node    *model.Node
	aspect  model.Aspect
	op      *history.Op
	request *zk.Request
	reply   *zk.Reply
}

// mentions is what the Stats of a round say of zxids.
type mentions struct {
	needs map[zk.Zxid][]need
	// stops are zxids of the past, just before which something may have to be placed.
	stops []zk.Zxid
}

// layOut makes the steps: the answered ops, with gaps between them.
func (s *Search) layOut(ops []placedOp) {
	m := s.collectMentions(ops)
	mentioned := slices.Sorted(maps.Keys(m.needs))
	old := sort.Search(len(ops), func(i int) bool { return ops[i].zxid > s.cut })
	recent, _ := slices.BinarySearch(mentioned, s.cut+1)
	s.steps = slices.Grow(s.steps, len(ops)+len(ops)/8)
	s.layOutPast(ops[:old], mentioned[:recent], m)

	first, last := len(s.steps), s.cut
	reach := func(zxid zk.Zxid, free bool) {
		if zxid <= last {
			return
		}
		if zxid > last+1 {
			s.addGap(Span{Zxid: last + 1, End: zxid}, nil)
		}
		if last = zxid; free {
			s.addGap(Span{Zxid: zxid, End: zxid + 1, single: true}, m.needs[zxid])
		}
	}
	mentioned = mentioned[recent:]
	for i := old; i < len(ops); i++ {
		p := &ops[i]
		for ; len(mentioned) > 0 && mentioned[0] <= p.zxid; mentioned = mentioned[1:] {
			reach(mentioned[0], true)
		}
		reach(p.zxid, p.rank != 0)
		s.addOp(p)
	}
	reach(model.EndOfTime, false)
	s.timeGaps(s.steps[first:])
}

// layOutPast makes steps of the ops that were held, and of as few of the gaps between them as will do.
// Of a run of gaps that nothing tells apart, the last with room for many transactions serves for those before it.
func (s *Search) layOutPast(ops []placedOp, mentioned []zk.Zxid, m mentions) {
	stops := m.stops
	stops = append(stops, s.cut+1)
	for _, zxid := range mentioned {
		s.isolate(zxid)
		stops = append(stops, zxid, zxid+1)
	}
	for _, p := range ops {
		stops = append(stops, p.zxid+1)
	}
	for _, c := range slices.Concat(s.writes, s.flickers) {
		if c.before <= s.cut {
			stops = append(stops, c.before)
		}
	}
	slices.Sort(stops)
	done := 0
	for _, stop := range slices.Compact(stops) {
		end := sort.Search(len(s.past), func(i int) bool { return s.past[i].Zxid >= stop })
		from := end - 1
		for from > done && s.past[from].single {
			from--
		}
		for _, span := range s.past[max(from, done):end] {
			s.addGap(span, m.needs[span.Zxid])
		}
		for done = end; len(ops) > 0 && ops[0].zxid < stop; ops = ops[1:] {
			s.addOp(&ops[0])
		}
	}
}

// pastSpan finds the span of the past that holds a zxid.
func (s *Search) pastSpan(zxid zk.Zxid) (int, bool) {
	i := sort.Search(len(s.past), func(i int) bool { return s.past[i].End > zxid })
	return i, i < len(s.past) && s.past[i].Zxid <= zxid
}

// isolate makes a zxid of the past a span by itself.
func (s *Search) isolate(zxid zk.Zxid) {
	i, _ := s.pastSpan(zxid)
	before, at, after := s.past[i], s.past[i], s.past[i]
	before.End, at.Zxid, at.End, at.single, after.Zxid = zxid, zxid, zxid+1, true, zxid+1
	s.past = slices.Replace(s.past, i, i+1, slices.DeleteFunc([]Span{before, at, after}, func(part Span) bool { return part.Zxid == part.End })...)
}

// collectMentions finds the zxids in Stats that no answered write took.
func (s *Search) collectMentions(ops []placedOp) mentions {
	m := mentions{needs: map[zk.Zxid][]need{}}
	taken := make([]zk.Zxid, 0, len(ops))
	for i := range ops {
		p := &ops[i]
		if p.rank == 0 {
			taken = append(taken, p.zxid)
		}
		switch p.op.Request.Op {
		case zk.OpMulti, zk.OpMultiRead, zk.OpCloseSession, zk.OpGetEphemerals:
		default:
			p.node = s.Target(&p.op.Request)
		}
		model.EachPart(p.op, func(r *zk.Request, reply *zk.Reply) {
			stat := model.StatOf(r, reply)
			if stat == nil || r.Op.IsCreate() {
				return
			}
			n := p.node
			if n == nil {
				n = s.Node(r.Path)
			}
			known := &s.note(n).taken
			for i, zxid := range [...]zk.Zxid{stat.Czxid, stat.Mzxid, stat.Pzxid} {
				aspect := [...]model.Aspect{model.Life, model.Content, model.Children}[i]
				switch {
				case zxid == known[i] || zxid <= 0 || zxid > p.zxid:
				case zxid == p.zxid && p.rank == 0:
					known[i] = zxid
				case s.isFree(zxid, taken):
					m.add(zxid, need{n, aspect, p.op, r, reply})
				case zxid <= s.cut && aspect == model.Children:
					m.stops = append(m.stops, zxid)
					fallthrough
				default:
					known[i] = zxid
				}
			}
		})
	}
	return m
}

func (s *Search) isFree(zxid zk.Zxid, taken []zk.Zxid) bool {
	if zxid <= s.cut {
		_, free := s.pastSpan(zxid)
		return free
	}
	// It is most often among the last few.
	const few = 32
	if len(taken) > few && taken[len(taken)-few] <= zxid {
		taken = taken[len(taken)-few:]
	}
	_, answered := slices.BinarySearch(taken, zxid)
	return !answered
}

// add keeps one need for each aspect of a node: the first, unless a later one shows the data or the names too.
func (m *mentions) add(zxid zk.Zxid, next need) {
	fuller := func(n *need) bool {
		return n.aspect == model.Children && model.IsListing(n.request.Op) || n.aspect != model.Children && n.request.Op == zk.OpGetData
	}
	needs := m.needs[zxid]
	switch i := slices.IndexFunc(needs, func(n need) bool { return n.node == next.node && n.aspect == next.aspect }); {
	case i < 0:
		m.needs[zxid] = append(needs, next)
	case fuller(&next) && !fuller(&needs[i]):
		needs[i] = next
	}
}

func (s *Search) addGap(span Span, needs []need) {
	g := gap{Span: span, step: int32(len(s.steps)), needs: needs}
	s.steps = append(s.steps, step{zxid: g.Zxid, gap: int32(len(s.gaps)), kind: gapStep})
	if len(needs) > 0 {
		s.steps = append(s.steps, step{zxid: g.Zxid, gap: int32(len(s.gaps)), kind: needStep})
	}
	s.gaps = append(s.gaps, g)
}

func (s *Search) addOp(p *placedOp) {
	at, next := int32(len(s.steps)), step{zxid: p.zxid, op: p.op, node: p.node, fresh: !p.replayed}
	s.steps, p.replayed = append(s.steps, next), true
	s.eachSighting(p.op, next.node, func(n *model.Node, r *zk.Request, reply *zk.Reply) {
		notes, stat := s.note(n), model.StatOf(r, reply)
		if model.IsListing(r.Op) && reply.Err == zk.OK {
			if notes.listings = append(notes.listings, at); stat == nil {
				return
			}
		}
		if r.Op.IsCreate() && r.Mode.IsSequential() && n.Parent != nil {
			parent := s.note(n.Parent)
			parent.numberings = append(parent.numberings, at)
		}
		notes.sightings = append(notes.sightings, sighting{at, revealedBy(r, reply), stat})
	})
}

func revealedBy(r *zk.Request, reply *zk.Reply) model.Aspect {
	switch {
	case reply.Err == zk.ErrNoNode || r.Op == zk.OpDelete || r.Op.IsCreate():
		return model.WholeNode
	case r.Op == zk.OpGetData || r.Op == zk.OpSetData:
		return model.Content
	case r.Op == zk.OpSetACL || r.Op == zk.OpGetACL && !slices.ContainsFunc(reply.ACL, masked):
		return model.Access
	}
	return 0
}

func masked(entry zk.ACL) bool { return strings.HasSuffix(entry.ID, ":x") }

// eachSighting visits the parts of an op whose reply shows a node, its children's names, or its absence.
func (s *Search) eachSighting(op *history.Op, target *model.Node, visit func(*model.Node, *zk.Request, *zk.Reply)) {
	if op.Outcome != history.OK && op.Request.Op.IsWrite() {
		return
	}
	model.EachPart(op, func(r *zk.Request, reply *zk.Reply) {
		switch {
		case reply == nil || reply.Err != zk.OK && reply.Err != zk.ErrNoNode:
		case r.Op == zk.OpCheck || r.Op == zk.OpCloseSession || r.Op == zk.OpGetEphemerals || r.Op == zk.OpGetAllChildrenNumber:
		case r.Op.IsCreate() && r.Mode.IsSequential():
			visit(s.Node(reply.Path), r, reply)
		case target != nil:
			visit(target, r, reply)
		default:
			visit(s.Node(r.Path), r, reply)
		}
	})
}

// timeGaps bounds each gap by the last write sent that is before it, and the first reply that is after it.
func (s *Search) timeGaps(steps []step) {
	from, until := s.sent, time.Duration(math.MaxInt64)
	for i := range steps {
		if at := &steps[i]; at.kind == gapStep {
			s.gaps[at.gap].From = from
		} else if at.kind == opStep && at.op.Request.Op.IsWrite() {
			from = max(from, at.op.Call)
		}
	}
	for i := len(steps) - 1; i >= 0; i-- {
		if at := &steps[i]; at.kind == gapStep {
			s.gaps[at.gap].until = until
		} else if at.kind == opStep {
			until = min(until, at.op.Return)
		}
	}
}
