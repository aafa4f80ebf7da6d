package checker

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// noOp stands where no request is meant.
const noOp = -1

// index is a history with the look-ups that several checks share.
type index struct {
	*history.History
	conns []connection
	// newest[i] is the reply with the highest zxid among those that came before op i was sent, or noOp.
	newest []int32
	// unusable, if set, says why the server's zxids order nothing.
	unusable string
	zxids    numbering
}

// connection is what passed on one connection, in order of sending and of arrival.
type connection struct {
	ops, events []int32
	auths       []*history.Op
	// reached is the highest zxid that its server had answered from, to anyone, before the handshake was sent.
	reached zk.Zxid
}

func newIndex(h *history.History) *index {
	x := &index{History: h, conns: make([]connection, len(h.Conns)), newest: make([]int32, len(h.Ops))}
	type arrival struct {
		at   time.Duration
		zxid zk.Zxid
		op   int32
	}
	arrivals := make([]arrival, 0, len(h.Ops))
	for i := range h.Ops {
		op := &h.Ops[i]
		c := &x.conns[op.Conn]
		c.ops = append(c.ops, int32(i))
		if op.Request.Op == zk.OpAuth || op.Request.Op == zk.OpSASL {
			c.auths = append(c.auths, op)
		}
		if x.zxids.note(op); namesState(op) {
			arrivals = append(arrivals, arrival{op.Return, op.Reply.Zxid, int32(i)})
		}
	}
	x.unusable = x.zxids.unusable(&h.Header)
	for i := range h.Events {
		c := &x.conns[h.Events[i].Conn]
		c.events = append(c.events, int32(i))
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	byNode := map[int][]arrival{} // each later than the last, and from a higher zxid
	for _, a := range arrivals {
		node := x.server(&h.Ops[a.op])
		if rising := byNode[node]; len(rising) == 0 || a.zxid > rising[len(rising)-1].zxid {
			byNode[node] = append(rising, a)
		}
	}
	for i, c := range h.Conns {
		rising := byNode[c.Node]
		if before := sort.Search(len(rising), func(i int) bool { return rising[i].at >= c.Dialled }); before > 0 {
			x.conns[i].reached = rising[before-1].zxid
		}
	}
	best := arrival{op: noOp}
	for i := range h.Ops {
		for ; len(arrivals) > 0 && arrivals[0].at < h.Ops[i].Call; arrivals = arrivals[1:] {
			if arrivals[0].zxid > best.zxid {
				best = arrivals[0]
			}
		}
		x.newest[i] = best.op
	}
	return x
}

// server is the node that an op was sent to.
func (x *index) server(op *history.Op) int { return x.Conns[op.Conn].Node }

// violation starts a violation that the last of ops to be answered revealed.
func (x *index) violation(rule, path, message string, ops ...int) Violation {
	v := Violation{Rule: rule, Path: path, Message: message}
	for _, id := range ops {
		if id == noOp || slices.Contains(v.Ops, id) {
			continue
		}
		op := &x.Ops[id]
		v.Ops, v.At = append(v.Ops, id), max(v.At, op.Call, op.Return)
		if !slices.Contains(v.Nodes, x.server(op)) {
			v.Nodes = append(v.Nodes, x.server(op))
		}
	}
	slices.Sort(v.Ops)
	slices.Sort(v.Nodes)
	return v
}

// eachPart visits an op's request and reply or, for a multi, those of each step. The reply is nil if there is none.
func eachPart(op *history.Op, visit func(*zk.Request, *zk.Reply)) {
	if op.Request.Op != zk.OpMulti && op.Request.Op != zk.OpMultiRead {
		if op.Outcome == history.Unknown {
			visit(&op.Request, nil)
		} else {
			visit(&op.Request, &op.Reply)
		}
		return
	}
	for i := range op.Request.Ops {
		var result *zk.Reply
		if i < len(op.Reply.Results) {
			result = &op.Reply.Results[i]
		}
		visit(&op.Request.Ops[i], result)
	}
}

// statOf returns the Stat that a reply carries, or nil.
func statOf(r *zk.Request, reply *zk.Reply) *zk.Stat {
	if reply == nil || reply.Err != zk.OK || reply.Op == zk.OpError {
		return nil
	}
	switch r.Op {
	case zk.OpExists, zk.OpGetData, zk.OpSetData, zk.OpGetACL, zk.OpSetACL, zk.OpGetChildren2:
		return &reply.Stat
	}
	// Within a multi, whether a create is answered with a Stat depends on the server's version.
	if r.Op.IsCreate() && reply.Stat != (zk.Stat{}) {
		return &reply.Stat
	}
	return nil
}

func isRead(op zk.Op) bool {
	switch op {
	case zk.OpExists, zk.OpGetData, zk.OpGetACL, zk.OpGetChildren, zk.OpGetChildren2,
		zk.OpGetAllChildrenNumber, zk.OpGetEphemerals, zk.OpMultiRead:
		return true
	}
	return false
}

func isListing(op zk.Op) bool { return op == zk.OpGetChildren || op == zk.OpGetChildren2 }

// findings collects violations. Of each rule it keeps the first few and counts
// the rest, since one bug can break a rule a million times.
type findings struct {
	list  []Violation
	count map[string]int
	last  map[string]int
}

const keptPerRule = 8

func (f *findings) add(rule string, describe func() Violation) {
	if f.count == nil {
		f.count, f.last = map[string]int{}, map[string]int{}
	}
	if f.count[rule]++; f.count[rule] > keptPerRule {
		f.list[f.last[rule]].Count++
		return
	}
	v := describe()
	v.Rule, v.Count = rule, max(v.Count, 1)
	f.last[rule] = len(f.list)
	f.list = append(f.list, v)
}

func (f *findings) addNow(v Violation) { f.add(v.Rule, func() Violation { return v }) }
