package register

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/zabotage/zabotage/history/jepsen"
)

const none = -1

// cluster is one value: the operation that wrote it, and those that saw it.
type cluster struct {
	writer int32
	// next is the swap that replaced it.
	next int32
	// Among its reads, first returned soonest and last was called latest.
	first, last int32
	seen        bool
}

// zone is the span of a run of values that only swaps join, into which no other
// write can come. first is its operation that returned soonest, last the one called latest.
type zone struct {
	first, last int32
	from, until int64 // first's return and last's call
}

// Exact decides a history in O(n log n) time, provided that no value is written twice.
//
// Each read then names its write, so in any legal order a write and its reads
// stand together, and a swap stands directly behind the value that it replaced.
// Such a run of operations must cover the time from its earliest return to its
// latest call, if that is the earlier of the two, and can otherwise be squeezed
// into any instant between them. The history is linearizable if each run is in
// order within itself, no two must cover the same time, and none is squeezed
// inside another. See Gibbons and Korach, "Testing Shared Memories".
func Exact(ops []Op, initial int32) Result {
	e := exact{ops: ops, initial: initial}
	if !e.gather() {
		return Result{}
	}
	if e.link() && e.measure() {
		e.compare()
	}
	return Result{Decided: true, Linearizable: e.why == "", Proof: e.proof, Why: e.why}
}

type exact struct {
	ops      []Op
	initial  int32
	clusters []cluster
	zones    []zone
	proof    []int
	why      string
}

func (e *exact) refute(why string, ops ...int32) bool {
	e.why = why
	for _, op := range ops {
		if op != none {
			e.proof = append(e.proof, int(op))
		}
	}
	slices.Sort(e.proof)
	e.proof = slices.Compact(e.proof)
	return false
}

func (e *exact) call(op int32) int64 {
	if op == none {
		return math.MinInt64
	}
	return e.ops[op].Call
}

func (e *exact) calledLater(a, b int32) int32 {
	if e.call(b) > e.call(a) {
		return b
	}
	return a
}

func (e *exact) returnedSooner(a, b int32) int32 {
	if a == none || b != none && e.ops[b].Return < e.ops[a].Return {
		return b
	}
	return a
}

// gather groups the operations by value. It is false if a value is written twice.
func (e *exact) gather() bool {
	most := e.initial
	for i := range e.ops {
		most = max(most, e.ops[i].Value, e.ops[i].From)
	}
	e.clusters = slices.Repeat([]cluster{{writer: none, next: none, first: none, last: none}}, int(most)+1)
	for i := range e.ops {
		op, id := &e.ops[i], int32(i)
		c := &e.clusters[op.Value]
		switch {
		case op.Kind == jepsen.ReadOp:
			c.seen, c.first, c.last = true, e.returnedSooner(c.first, id), e.calledLater(c.last, id)
		case c.writer != none || op.Value == e.initial:
			return false
		default:
			c.writer, c.seen = id, c.seen || op.Return != jepsen.Never
		}
	}
	return true
}

// link joins each swap that took effect to the value that it replaced. One whose
// outcome is unknown took effect only if its value was seen: otherwise it is best left out.
func (e *exact) link() bool {
	for value := range e.clusters {
		for c, seer := &e.clusters[value], e.clusters[value].first; c.seen; {
			if c.writer == none {
				if c == &e.clusters[e.initial] {
					break
				}
				return e.refute("a value was seen that nobody wrote", seer)
			}
			op := &e.ops[c.writer]
			if op.Kind != jepsen.SwapOp {
				break
			}
			from := &e.clusters[op.From]
			if from.next == c.writer {
				break
			}
			if from.next != none {
				return e.refute("two compare-and-sets both replaced the same value", from.writer, from.next, c.writer)
			}
			from.next, from.seen = c.writer, true
			c, seer = from, c.writer
		}
	}
	return true
}

// measure checks each run within itself, and finds its zone.
func (e *exact) measure() bool {
	for value := range e.clusters {
		c := &e.clusters[value]
		if int32(value) == e.initial || c.seen && e.ops[c.writer].Kind == jepsen.WriteOp {
			if !e.measureRun(c) {
				return false
			}
		}
	}
	for _, c := range e.clusters {
		if c.seen {
			return e.refute("compare-and-sets each replaced the other's value, in a ring that nothing began", c.writer, c.next)
		}
	}
	return true
}

func (e *exact) measureRun(c *cluster) bool {
	z := zone{first: none, last: none}
	initial := c.writer == none
	for {
		c.seen = false // it has been measured
		if c.writer != none && e.ops[c.writer].Return < e.call(z.last) {
			return e.refute("a value was used after a compare-and-set had replaced it", c.writer, z.last)
		}
		z.last = e.calledLater(z.last, c.writer)
		if c.first != none && e.ops[c.first].Return < e.call(z.last) {
			why := "a value was read after a later one had been"
			if z.last == c.writer {
				why = "a value was read before it was written"
			}
			return e.refute(why, c.writer, c.first, z.last)
		}
		z.first, z.last = e.returnedSooner(e.returnedSooner(z.first, c.writer), c.first), e.calledLater(z.last, c.last)
		if c.next == none {
			break
		}
		c = &e.clusters[e.ops[c.next].Value]
	}
	if z.from, z.until = math.MinInt64, e.call(z.last); initial {
		z.first = none
	} else {
		z.from = e.ops[z.first].Return
	}
	if z.last != none {
		e.zones = append(e.zones, z)
	}
	return true
}

// compare checks the runs against each other.
func (e *exact) compare() {
	var held []zone // those that must cover a span
	for _, z := range e.zones {
		if z.from < z.until {
			held = append(held, z)
		}
	}
	slices.SortFunc(held, func(a, b zone) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.until, b.until)) })
	for i := 1; i < len(held); i++ {
		if a, b := held[i-1], held[i]; b.from < a.until {
			e.refuteOverlap(a, b)
			return
		}
	}
	for _, z := range e.zones {
		if z.from < z.until {
			continue
		}
		i := sort.Search(len(held), func(i int) bool { return held[i].from >= z.until }) - 1
		if i >= 0 && z.from < held[i].until {
			e.refuteOverlap(held[i], z)
			return
		}
	}
}

func (e *exact) refuteOverlap(a, b zone) {
	writer := func(op int32) int32 { return e.clusters[e.ops[op].Value].writer }
	e.refute("a value was seen after another had replaced it", a.first, writer(a.last), a.last, b.first, writer(b.last), b.last)
}
