package frames

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// renumber makes a history that of a server on which a write that changes nothing takes no zxid, as on zetcd.
func renumber(h *history.History) (spared int) {
	var unused []zk.Zxid
	for i := range h.Ops {
		op := &h.Ops[i]
		onlyChecks := op.Request.Op == zk.OpMulti && !slices.ContainsFunc(op.Request.Ops, func(r zk.Request) bool { return r.Op != zk.OpCheck })
		if op.Request.Op.IsWrite() && showsState(op) && (op.Outcome == history.Failed || onlyChecks) {
			unused = append(unused, op.Reply.Zxid)
		}
	}
	slices.Sort(unused)
	shift := func(zxids ...*zk.Zxid) {
		for _, z := range zxids {
			before, _ := slices.BinarySearch(unused, zk.MakeZxid(max(*z, 0).Epoch(), 0))
			through, _ := slices.BinarySearch(unused, *z+1)
			*z -= zk.Zxid(through - before)
		}
	}
	for i := range h.Ops {
		op := &h.Ops[i]
		shift(&op.Reply.Zxid, &op.Reply.Stat.Czxid, &op.Reply.Stat.Mzxid, &op.Reply.Stat.Pzxid)
		for step := range op.Reply.Results {
			stat := &op.Reply.Results[step].Stat
			shift(&stat.Czxid, &stat.Mzxid, &stat.Pzxid)
		}
		if op.Request.Watches != nil {
			shift(&op.Request.Watches.Since)
		}
	}
	for i := range h.Events {
		shift(&h.Events[i].Zxid)
	}
	for i := range h.Conns {
		shift(&h.Conns[i].LastZxid)
	}
	return len(unused)
}

func TestAServerWhoseRefusalsTakeNoZxidIsNotAccused(t *testing.T) {
	spared := 0
	eachSimulated(t, func(seed uint64, h *history.History) {
		spared += renumber(h)
		h.Header.Claims = slices.DeleteFunc(slices.Clone(h.Header.Claims), func(claim string) bool { return claim == history.ExactZxids })
		assert.Empty(t, checker.Judge(h, checker.Options{}).Violations, "seed %d", seed)
	})
	assert.Positive(t, spared)
}
