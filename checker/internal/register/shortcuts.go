package register

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/zabotage/zabotage/history/jepsen"
)

// expected is the value that an operation needs to find, if it needs one.
func expected(op *Op) (int32, bool) {
	if op.Kind == jepsen.SwapOp {
		return op.From, true
	}
	return op.Value, op.Kind == jepsen.ReadOp
}

// WithoutUnseen leaves out the writes of unknown outcome that no order has a use for.
// That changes no verdict, and each one that goes halves the worst search.
//
// Such a write is only needed directly before an operation that expects its value. So it
// goes if all of those had returned before it was sent, or earlier copies of it suffice for them all.
func WithoutUnseen(ops []Op) []Op {
	type demand struct {
		until   int64
		count   int
		writers []int
	}
	demands := map[int32]*demand{}
	for i, op := range ops {
		if op.Return == jepsen.Never {
			if demands[op.Value] == nil {
				demands[op.Value] = &demand{until: math.MinInt64}
			}
			demands[op.Value].writers = append(demands[op.Value].writers, i)
		}
	}
	if len(demands) == 0 {
		return ops
	}
	var seen []*Op
	for i := range ops {
		if value, needs := expected(&ops[i]); needs && demands[value] != nil {
			if demands[value].count++; ops[i].Return != jepsen.Never {
				seen = append(seen, &ops[i])
			}
		}
	}
	// A swap of unknown outcome passes the demand for its value on to the one that it replaces.
	// Going from the latest demand to the earliest, each value is reached only once.
	slices.SortFunc(seen, func(a, b *Op) int { return cmp.Compare(b.Return, a.Return) })
	needed := make([]bool, len(ops))
	for _, op := range seen {
		first, _ := expected(op)
		for values := []int32{first}; len(values) > 0; values = values[1:] {
			d := demands[values[0]]
			if d == nil || d.until >= op.Return {
				continue
			}
			d.until = op.Return
			slices.SortStableFunc(d.writers, func(a, b int) int { return cmp.Compare(ops[a].Call, ops[b].Call) })
			copies := map[Op]int{}
			for _, i := range d.writers {
				w := &ops[i]
				alike := Op{Kind: w.Kind, From: w.From}
				if copies[alike]++; w.Call <= d.until && copies[alike] <= d.count {
					if needed[i] = true; w.Kind == jepsen.SwapOp {
						values = append(values, w.From)
					}
				}
			}
		}
	}
	kept := make([]Op, 0, len(ops))
	for i, op := range ops {
		if op.Return != jepsen.Never || needed[i] {
			kept = append(kept, op)
		}
	}
	return kept
}

// Unwritten refutes a history, without a search, if an operation found a value that nobody can
// have written since the register last held another. It decides nothing about any other history.
func Unwritten(ops []Op, initial int32) Result {
	e := exact{ops: ops}
	var byCall, byReturn []int32
	writers := map[int32][]int32{}
	for i := range int32(len(ops)) {
		if byCall = append(byCall, i); ops[i].Return != jepsen.Never {
			byReturn = append(byReturn, i)
		}
	}
	slices.SortStableFunc(byCall, func(a, b int32) int { return cmp.Compare(ops[a].Call, ops[b].Call) })
	slices.SortStableFunc(byReturn, func(a, b int32) int { return cmp.Compare(ops[a].Return, ops[b].Return) })
	// Each value keeps only the writers that return later than all that were called before them.
	for _, i := range byCall {
		if list := writers[ops[i].Value]; ops[i].Kind != jepsen.ReadOp && (list == nil || ops[i].Return > ops[list[len(list)-1]].Return) {
			writers[ops[i].Value] = append(list, i)
		}
	}
	// Of the operations that have returned, newest was called last, and rival last among those that left another value.
	newest, rival := int32(none), int32(none)
	for _, i := range byCall {
		op := &ops[i]
		for ; len(byReturn) > 0 && ops[byReturn[0]].Return < op.Call; byReturn = byReturn[1:] {
			passed := byReturn[0]
			if e.call(passed) > e.call(newest) {
				passed, newest = newest, passed
			}
			if passed != none && ops[passed].Value != ops[newest].Value {
				rival = e.calledLater(rival, passed)
			}
		}
		value, needs := expected(op)
		if !needs || op.Return == jepsen.Never {
			continue
		}
		other := newest
		if other != none && ops[other].Value == value {
			other = rival
		}
		list, writer := writers[value], int32(none)
		if sent := sort.Search(len(list), func(j int) bool { return ops[list[j]].Call > op.Return }); sent > 0 {
			writer = list[sent-1]
		}
		switch {
		case writer == none && value != initial && list == nil:
			e.refute("a value was seen that nobody wrote", i)
		case writer == none && value != initial:
			e.refute("a value was seen before it was written", i, list[0])
		case other != none && (writer == none || ops[writer].Return < ops[other].Call):
			e.refute("a value was seen after another had replaced it", writer, other, i)
		default:
			continue
		}
		return Result{Decided: true, Proof: e.proof, Why: e.why}
	}
	return Result{}
}
