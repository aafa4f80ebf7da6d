package checker

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// partitioned is ten seconds of reads and writes. A partition from 2 s to 4 s holds up a write for
// 3 s and a read for 1 s, costs one session of two that end, and keeps node 2 away until 6 s.
func partitioned() *history.History {
	const second = time.Second
	h := &history.History{
		Header: history.Header{Nodes: 3, Tick: second / 10, Workloads: []history.Workload{{Kind: "register"}}}, End: 10 * second,
		Faults: []history.Fault{{Kind: "partition", Start: 2 * second, End: 4 * second, TookEffect: true}},
		Roles:  []history.RoleChange{{At: 3 * second, Node: 2, Role: "looking"}, {At: 6 * second, Node: 2, Role: "follower"}},
		Notes:  []history.Note{{At: second, Kind: history.Froze, Session: 3}},
		Conns: []history.Conn{
			{ID: 0, Session: 1}, {ID: 1, Session: 2, Opened: second}, {ID: 2, Session: 3, Opened: second},
			{ID: 3, Session: 2, Resumed: true, Expired: true, Opened: 5 * second}, {ID: 4, Session: 3, Resumed: true, Expired: true, Opened: 5 * second},
		},
	}
	for at := second / 10; at < h.End; at += second / 10 {
		for op, down := range []time.Duration{3 * second, second} {
			request := history.Op{ID: len(h.Ops), Call: at, Return: at + 1, Outcome: history.OK, Request: zk.Request{Op: []zk.Op{zk.OpSetData, zk.OpGetData}[op]}}
			if at == 2*second+second/10 {
				request.Return = at + down
			} else if 2*second < at && at <= 2*second+second/10+down {
				continue
			}
			request.Seq = int(request.Return)
			h.Ops = append(h.Ops, request)
		}
	}
	return h
}

func TestLimits(t *testing.T) {
	const second = time.Second
	byFault := func(kind string, b history.Bounds) map[string]history.Bounds {
		return map[string]history.Bounds{kind: b}
	}
	for name, c := range map[string]struct {
		overall history.Bounds
		byFault map[string]history.Bounds
		broken  string
	}{
		"all kept":                {overall: history.Bounds{WriteOutage: 4 * second, ReadOutage: 2 * second, Recovery: 2 * second, SessionsLost: new(1)}},
		"writes":                  {overall: history.Bounds{WriteOutage: 2 * second, ReadOutage: 2 * second}, broken: outageTooLong},
		"reads":                   {overall: history.Bounds{ReadOutage: second / 2}, broken: outageTooLong},
		"recovery":                {overall: history.Bounds{Recovery: second}, broken: recoveryTooSlow},
		"sessions":                {overall: history.Bounds{SessionsLost: new(0)}, broken: sessionsLost},
		"a kind's own is tighter": {byFault: byFault("partition", history.Bounds{WriteOutage: 2 * second}), broken: outageTooLong},
		"a kind's own is looser":  {overall: history.Bounds{WriteOutage: second, SessionsLost: new(0)}, byFault: byFault("partition", history.Bounds{WriteOutage: 4 * second, SessionsLost: new(1)})},
		"another kind's":          {byFault: byFault("crash", history.Bounds{WriteOutage: 1, Recovery: 1, SessionsLost: new(0)})},
		"a kind's sessions":       {byFault: byFault("partition", history.Bounds{SessionsLost: new(0)}), broken: sessionsLost},
	} {
		judge := func(h *history.History) Finding {
			h.Header.Limits = &history.Limits{Bounds: c.overall, ByFault: c.byFault}
			observer := limitsOf(&h.Header)[0].Start(&h.Header)
			for r := range h.Records() {
				observer.Observe(r)
			}
			return observer.Finding()
		}
		f := judge(partitioned())
		assert.Empty(t, f.Unknown, name)
		if c.broken == "" {
			assert.Empty(t, f.Violations, name)
			continue
		}
		require.Len(t, f.Violations, 1, name)
		assert.Equal(t, c.broken, f.Violations[0].Rule, name)

		slow := partitioned()
		slow.Stalls = []history.Stall{{From: 2 * second, Until: 5 * second, Machine: 2 * second}}
		f = judge(slow)
		assert.Empty(t, f.Violations, name)
		assert.Contains(t, f.Unknown, "the machine stalled", name)
	}
}

func TestAKnownFailureHidesOnlyWhatItNames(t *testing.T) {
	faults := []history.Fault{
		{Kind: "crash", Start: 1, End: 3, TookEffect: true}, {Kind: "pause", Start: 4, End: 5}, {Kind: "partition", Start: 10, End: 20, TookEffect: true},
	}
	found := []Violation{{Rule: staleSync, At: 6, Path: "/a/b", Message: "first"}, {Rule: staleSync, At: 15, Path: "/ab", Message: "second"}}
	for known, stillNew := range map[history.Known][]string{
		{Rule: staleSync}:                     nil,
		{Rule: lostWrite}:                     {"first"},
		{Rule: staleSync, Path: "/a"}:         {"second"},
		{Rule: staleSync, Path: "/"}:          nil,
		{Rule: staleSync, Message: "sec"}:     {"first"},
		{Rule: staleSync, Fault: "crash"}:     {"second"},
		{Rule: staleSync, Fault: "partition"}: {"first"},
	} {
		violations := slices.Clone(found)
		markKnown(violations, []history.Known{known}, faults)
		var got []string
		for _, v := range rank(violations) {
			if v.Known != nil {
				break // the new ones come first
			}
			got = append(got, v.Message)
		}
		assert.Equal(t, stillNew, got, "%+v", known)
	}
}
