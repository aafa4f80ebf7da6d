package checker

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// step is one thing to replay: an answered op, or room for unanswered ones.
type step struct {
	zxid zk.Zxid
	node *node // the op's target, unless it is a multi
	// ref is an op for an opStep, and otherwise indexes witness.gaps.
	ref  int32
	kind stepKind
}

type stepKind uint8

const (
	opStep   stepKind = iota
	gapStep           // hidden transactions may be applied here
	needStep          // what the gap before it must have done
)

// gap is a range of zxids that no answered write took. Each zxid that a reply
// mentions is a gap by itself, with room for one transaction. Transactions in
// any other gap all get its first zxid, which no reply can then match.
type gap struct {
	zxid, end zk.Zxid
	step      int32
	single    bool
	needs     []need
	// Whatever is here committed between from and until.
	from, until time.Duration
}

// need is a Stat that names a gap's zxid, and so shows one aspect of a node as that transaction left it.
type need struct {
	node    *node
	aspect  aspect
	op      *history.Op
	request *zk.Request
	reply   *zk.Reply
}

type placedOp struct {
	zxid zk.Zxid
	// rank puts a write before the reads of its zxid, and those in order of arrival. It is 0 for the op that owns the zxid.
	rank int32
	op   int32
}

// layOut puts the answered ops in order of zxid, with gaps between them.
func (w *witness) layOut() {
	placed := w.placeOps()
	var taken []zk.Zxid
	for i, p := range placed {
		if p.rank == 0 && (i == 0 || placed[i-1].zxid != p.zxid) {
			taken = append(taken, p.zxid)
		}
	}
	needs := w.collectNeeds(placed, taken)
	mentioned := make([]zk.Zxid, 0, len(needs))
	for zxid := range needs {
		mentioned = append(mentioned, zxid)
	}
	slices.Sort(mentioned)

	w.steps = make([]step, 0, len(placed)+len(placed)/8)
	var last zk.Zxid
	reach := func(zxid zk.Zxid, free bool) {
		if zxid <= last {
			return
		}
		if zxid > last+1 {
			w.addGap(gap{zxid: last + 1, end: zxid})
		}
		if last = zxid; free {
			w.addGap(gap{zxid: zxid, end: zxid + 1, single: true, needs: needs[zxid]})
		}
	}
	for _, p := range placed {
		for ; len(mentioned) > 0 && mentioned[0] <= p.zxid; mentioned = mentioned[1:] {
			reach(mentioned[0], true)
		}
		reach(p.zxid, p.rank != 0)
		w.addOp(&w.Ops[p.op])
	}
	reach(endOfTime, false)
	w.timeGaps()
}

func (w *witness) placeOps() []placedOp {
	if w.unusable != "" {
		return nil
	}
	placed := make([]placedOp, 0, len(w.Ops))
	for i := range w.Ops {
		switch op := &w.Ops[i]; {
		case !namesState(op):
		case ownsZxid(&w.Header, op):
			placed = append(placed, placedOp{op.Reply.Zxid, 0, int32(i)})
		case isRead(op.Request.Op) || op.Request.Op.IsWrite():
			placed = append(placed, placedOp{op.Reply.Zxid, int32(op.Seq) | 1<<30, int32(i)})
		}
	}
	slices.SortFunc(placed, func(a, b placedOp) int {
		if a.zxid != b.zxid {
			return cmp.Compare(a.zxid, b.zxid)
		}
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.op, b.op))
	})
	for i := 1; i < len(placed); i++ {
		if a, b := placed[i-1], placed[i]; b.rank == 0 && a.zxid == b.zxid {
			w.found.add(zxidReused, func() Violation {
				return w.violation("", w.Ops[b.op].Request.Path, fmt.Sprintf(
					"Two different writes were answered with the same transaction id, %v, so the servers do not have one history.", b.zxid),
					int(a.op), int(b.op))
			})
		}
	}
	return placed
}

// collectNeeds finds the zxids in Stats that no answered write took.
func (w *witness) collectNeeds(placed []placedOp, taken []zk.Zxid) map[zk.Zxid][]need {
	needs := map[zk.Zxid][]need{}
	for _, p := range placed {
		op := &w.Ops[p.op]
		eachPart(op, func(r *zk.Request, reply *zk.Reply) {
			stat := statOf(r, reply)
			if stat == nil || r.Op.IsCreate() {
				return
			}
			note := func(zxid zk.Zxid, a aspect) {
				if zxid <= 0 || zxid > p.zxid || zxid == p.zxid && p.rank == 0 {
					return
				}
				if _, answered := slices.BinarySearch(taken, zxid); answered {
					return
				}
				next := need{w.node(r.Path), a, op, r, reply}
				switch i := slices.IndexFunc(needs[zxid], func(n need) bool { return n.node == next.node && n.aspect == a }); {
				case i < 0:
					needs[zxid] = append(needs[zxid], next)
				case r.Op == zk.OpGetData && needs[zxid][i].request.Op != zk.OpGetData:
					needs[zxid][i] = next // it shows the data too
				}
			}
			note(stat.Czxid, life)
			note(stat.Mzxid, content)
			note(stat.Pzxid, brood)
		})
	}
	return needs
}

func (w *witness) addGap(g gap) {
	g.step = int32(len(w.steps))
	w.steps = append(w.steps, step{zxid: g.zxid, ref: int32(len(w.gaps)), kind: gapStep})
	if len(g.needs) > 0 {
		w.steps = append(w.steps, step{zxid: g.zxid, ref: int32(len(w.gaps)), kind: needStep})
	}
	w.gaps = append(w.gaps, g)
}

func (w *witness) addOp(op *history.Op) {
	at := int32(len(w.steps))
	s := step{zxid: op.Reply.Zxid, ref: int32(op.ID)}
	switch op.Request.Op {
	case zk.OpMulti, zk.OpMultiRead, zk.OpCloseSession, zk.OpGetEphemerals:
	default:
		s.node = w.target(&op.Request)
	}
	w.steps = append(w.steps, s)
	w.eachSighting(op, s.node, func(n *node, r *zk.Request, reply *zk.Reply) {
		stat := statOf(r, reply)
		if isListing(r.Op) && reply.Err == zk.OK {
			n.listings = append(n.listings, at)
			if stat == nil {
				return
			}
		}
		if stat != nil {
			w.checkTimes(op, n, stat)
		}
		n.sightings = append(n.sightings, sighting{at, stat})
	})
}

// eachSighting visits the parts of an op whose reply shows a node, its children's names, or its absence.
func (w *witness) eachSighting(op *history.Op, target *node, visit func(*node, *zk.Request, *zk.Reply)) {
	if op.Outcome != history.OK && op.Request.Op.IsWrite() {
		return
	}
	eachPart(op, func(r *zk.Request, reply *zk.Reply) {
		switch {
		case reply == nil || reply.Err != zk.OK && reply.Err != zk.ErrNoNode:
		case r.Op == zk.OpCheck || r.Op == zk.OpCloseSession || r.Op == zk.OpGetEphemerals || r.Op == zk.OpGetAllChildrenNumber:
		case r.Op.IsCreate() && r.Mode.IsSequential():
			visit(w.node(reply.Path), r, reply)
		case target != nil:
			visit(target, r, reply)
		default:
			visit(w.node(r.Path), r, reply)
		}
	})
}

// checkTimes holds a Stat's times to the one before it. They order nothing, but each belongs to one transaction.
func (w *witness) checkTimes(op *history.Op, n *node, stat *zk.Stat) {
	if len(n.sightings) == 0 || n.top.horizon == 0 {
		return
	}
	last := n.sightings[len(n.sightings)-1]
	if was := last.stat; was != nil && (was.Czxid == stat.Czxid && was.Ctime != stat.Ctime || was.Mzxid == stat.Mzxid && was.Mtime != stat.Mtime) {
		w.found.add(wrongStat, func() Violation {
			return w.violation("", n.path, fmt.Sprintf("Two replies give different times for the same change to %s.", n.path),
				int(w.steps[last.step].ref), op.ID)
		})
	}
}

// timeGaps bounds each gap by the last write sent that is before it, and the first reply that is after it.
func (w *witness) timeGaps() {
	from, until := time.Duration(0), time.Duration(math.MaxInt64)
	for _, s := range w.steps {
		if s.kind == gapStep {
			w.gaps[s.ref].from = from
		} else if s.kind == opStep && w.Ops[s.ref].Request.Op.IsWrite() {
			from = max(from, w.Ops[s.ref].Call)
		}
	}
	for _, s := range slices.Backward(w.steps) {
		switch s.kind {
		case gapStep:
			w.gaps[s.ref].until = until
		case opStep:
			until = min(until, w.Ops[s.ref].Return)
		}
	}
}
