package workloads_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/sim"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/scenario"
	"github.com/zabotage/zabotage/workloads"
	"github.com/zabotage/zabotage/zk"
)

var seeds = flag.Uint64("seeds", 5, "how many simulator seeds each workload runs under faults")

const (
	tick      = 100 * time.Millisecond
	calmNodes = 3
)

func TestEveryWorkloadIsValidUnderFaults(t *testing.T) {
	for _, kind := range workloads.Kinds() {
		t.Run(kind.Name, func(t *testing.T) {
			s, err := scenario.Load("testdata/rough.yaml")
			require.NoError(t, err)
			s.Name, s.Workloads = kind.Name, []scenario.Workload{{Kind: kind.Name, Rate: 2 * kind.Rate}}
			out, err := os.MkdirTemp("", "workload-"+kind.Name)
			require.NoError(t, err)
			c, err := runner.Campaign(t.Context(), []*scenario.Scenario{s}, runner.CampaignOptions{
				On: runner.Sim, Out: out, Seeds: result.Seeds{First: 1, Last: *seeds},
			})
			require.NoError(t, err)
			t.Logf("%d valid, %d invalid, %d unknown, %d errors; operations: %+v", c.Valid, c.Invalid, c.Unknown, c.Errors, c.Operations)
			require.EqualValues(t, *seeds, c.Valid, "the other runs are in %s", out)
			require.NoError(t, os.RemoveAll(out))
		})
	}
}

// calm is a simulated run without faults.
type calm struct {
	specs []workloads.Spec
	lacks []zk.Op
	// modest drops the claims that zabd makes beyond every server's.
	modest bool
	// abort ends the run with Abort, not Finish.
	abort bool
}

func (r calm) run(t *testing.T) *history.History {
	t.Helper()
	h, err := r.try(t)
	require.NoError(t, err)
	return h
}

func (r calm) try(t *testing.T) (h *history.History, failure error) {
	config := map[string]string{"tickTime": "100", "extendedTypesEnabled": "true"}
	c, err := sim.New(cluster.Spec{Nodes: calmNodes, Seed: 1, Config: config}, sim.Options{Limit: time.Minute})
	require.NoError(t, err)
	s, claims := c.Scheduler(), c.Server().Claims
	if r.modest {
		claims = []string{history.ExistsNeedsRead}
	}
	recorder := history.NewRecorder(history.RecorderOptions{Now: s.Now, Keep: true, Header: history.Header{
		Simulated: true, Nodes: calmNodes, Tick: tick, Claims: claims, Workloads: workloads.Describe(r.specs),
	}})
	require.NoError(t, c.Run(t.Context(), func(ctx context.Context) {
		env := workloads.Env{Scheduler: s, Addresses: c.Addresses(), Recorder: recorder, Seed: 1, Tick: tick, Claims: claims, Lacks: r.lacks}
		var running *workloads.Running
		if running, failure = workloads.Start(ctx, env, r.specs); failure != nil {
			return
		}
		require.NoError(t, s.Sleep(ctx, 4*time.Second))
		if r.abort {
			running.Abort()
		} else {
			recorder.Healed()
			failure = running.Finish(ctx)
		}
		_, _, sent := recorder.Counts()
		require.NoError(t, s.Sleep(ctx, 4*time.Second))
		_, _, later := recorder.Counts()
		require.Equal(t, sent, later, "a client outlived the run")
	}))
	require.NoError(t, recorder.Close(!r.abort))
	return recorder.History(), failure
}

func everyKind() []workloads.Spec {
	var specs []workloads.Spec
	for _, kind := range workloads.Kinds() {
		specs = append(specs, workloads.Spec{Kind: kind.Name})
	}
	return specs
}

func requireValid(t *testing.T, h *history.History) {
	t.Helper()
	report := runner.Judge(h)
	require.Equal(t, checker.Valid, report.Verdict, "%+v", report)
}

func TestARunRepeatsExactly(t *testing.T) {
	var texts [2]bytes.Buffer
	for i := range texts {
		require.NoError(t, history.Write(&texts[i], calm{specs: everyKind()}.run(t)))
	}
	require.True(t, bytes.Equal(texts[0].Bytes(), texts[1].Bytes()))
}

func TestAbortStopsEveryClient(t *testing.T) {
	h := calm{specs: everyKind(), abort: true}.run(t)
	for _, conn := range h.Conns {
		require.NotZero(t, conn.Closed, "%+v", conn)
	}
	for _, note := range h.Notes {
		require.NotContains(t, []string{"stuck", "view", "last-value"}, note.Kind, "an aborted client concludes nothing")
	}
}

// requestsOf returns what each client of one workload sent, less the session's upkeep.
func requestsOf(h *history.History, workload int) map[int][]zk.Request {
	requests := map[int][]zk.Request{}
	for _, op := range h.Ops {
		upkeep := slices.Contains([]zk.Op{zk.OpPing, zk.OpCloseSession}, op.Request.Op)
		if who := h.Conns[op.Conn].Client; who.Workload == workload && !upkeep {
			requests[who.ID] = append(requests[who.ID], op.Request)
		}
	}
	return requests
}

func TestRateAndOps(t *testing.T) {
	h := calm{specs: []workloads.Spec{
		{Kind: "set", Clients: 2, Rate: 100},
		{Kind: "set", Clients: 1, Rate: workloads.Unthrottled, Ops: 500},
	}}.run(t)
	require.Equal(t, "/set-2", h.Header.Workloads[1].Root)
	require.Len(t, requestsOf(h, 0), 2)
	for _, requests := range requestsOf(h, 0) {
		require.InEpsilon(t, 400, len(requests), 0.2)
	}
	require.Len(t, requestsOf(h, 1), 1)
	for _, requests := range requestsOf(h, 1) {
		require.InDelta(t, 502, len(requests), 2)
	}
}

func TestAClientsChoicesDoNotDependOnTheOthers(t *testing.T) {
	opening := func(specs ...workloads.Spec) (ops []zk.Op) {
		requests := requestsOf(calm{specs: specs}.run(t), len(specs)-1)
		for _, request := range requests[slices.Min(slices.Collect(maps.Keys(requests)))][:16] {
			ops = append(ops, request.Op)
		}
		return ops
	}
	require.Equal(t,
		opening(workloads.Spec{Kind: "set", Clients: 1}),
		opening(workloads.Spec{Kind: "register"}, workloads.Spec{Kind: "set", Clients: 4}))
}

func TestEveryServerIsReadBackInFull(t *testing.T) {
	h := calm{specs: []workloads.Spec{{Kind: "set", Rate: 100}, {Kind: "tree"}}}.run(t)
	var elements []string
	read := map[int][]string{}
	for _, op := range h.Ops {
		switch conn := h.Conns[op.Conn]; {
		case conn.Client.Final:
			require.Equal(t, history.OK, op.Outcome, "%v", &op)
			read[conn.Node] = append(read[conn.Node], op.Request.Path)
		case conn.Client.Workload == 0 && op.Request.Op.IsCreate() && op.Outcome == history.OK:
			elements = append(elements, op.Request.Path)
		}
	}
	require.Greater(t, len(elements), 512)
	for node := 1; node <= calmNodes; node++ {
		slices.Sort(read[node])
		for _, element := range elements {
			_, found := slices.BinarySearch(read[node], element)
			require.True(t, found, "%s was not read from node %d", element, node)
		}
	}
}

func TestWorkloadsReachWhatTheyAreFor(t *testing.T) {
	h := calm{specs: []workloads.Spec{{Kind: "session", Clients: 10, Rate: 60}, {Kind: "tree", Rate: 150}, {Kind: "watch", Rate: 60}}}.run(t)
	requireValid(t, h)
	reached := map[string]bool{}
	for _, op := range h.Ops {
		reached[op.Request.Op.String()], reached[op.Reply.Err.Error()] = true, true
	}
	for _, conn := range h.Conns {
		reached[fmt.Sprintf("resumed=%v expired=%v wrong=%v", conn.Resumed, conn.Expired, conn.WrongPassword)] = true
	}
	for _, want := range []string{
		"create", "create2", "createContainer", "createTTL", "delete", "setData", "setACL", "multi", "multiRead", "exists", "getACL",
		"getChildren", "getEphemerals", "getAllChildrenNumber", "sync", "addWatch", "removeWatches", "checkWatches", "setWatches", "setWatches2",
		"NoNode", "NodeExists", "BadVersion", "NotEmpty", "NoAuth", "InvalidACL", "BadArguments", "NoChildrenForEphemerals",
		"resumed=true expired=false wrong=false", "resumed=true expired=true wrong=false", "resumed=true expired=true wrong=true",
	} {
		require.True(t, reached[want], want)
	}
}

func TestRacesThatApacheLosesNeedAClaim(t *testing.T) {
	h := calm{specs: []workloads.Spec{{Kind: "tree", Rate: 150}}, modest: true}.run(t)
	requireValid(t, h)
	guarded, reapable := map[string]bool{}, map[string]bool{}
	for _, op := range h.Ops {
		for _, r := range append([]zk.Request{op.Request}, op.Request.Ops...) {
			require.False(t, r.Op.IsWrite() && guarded[r.Path], "%v", &op)
			require.False(t, r.Op.IsCreate() && reapable[r.Path], "%v", &op)
			switch r.Op {
			case zk.OpSetACL:
				guarded[r.Path] = true
			case zk.OpCreateContainer, zk.OpCreateTTL:
				reapable[r.Path] = true
			}
		}
	}
	require.NotEmpty(t, guarded)
	require.NotEmpty(t, reapable)
}

func TestWhatAServerLacksIsNotSent(t *testing.T) {
	lacks := []zk.Op{zk.OpCreate2, zk.OpGetChildren2, zk.OpMulti, zk.OpSync, zk.OpAddWatch, zk.OpRemoveWatches, zk.OpCheckWatches, zk.OpGetEphemerals}
	h := calm{specs: []workloads.Spec{{Kind: "register"}, {Kind: "set"}, {Kind: "watch"}, {Kind: "session"}}, lacks: lacks}.run(t)
	requireValid(t, h)
	for _, op := range h.Ops {
		require.NotContains(t, lacks, op.Request.Op)
	}
	_, err := calm{specs: []workloads.Spec{{Kind: "bank"}}, lacks: lacks}.try(t)
	require.EqualError(t, err, "workload bank needs multi, which this server lacks")
}

func TestTheRecipesDoWithoutCreate2(t *testing.T) {
	var specs []workloads.Spec
	for _, kind := range []string{"config", "discovery", "sequencer", "lock", "fair-lock", "rwlock", "election"} {
		specs = append(specs, workloads.Spec{Kind: kind})
	}
	h := calm{specs: specs, lacks: []zk.Op{zk.OpCreate2}}.run(t)
	requireValid(t, h)
	for _, op := range h.Ops {
		for _, r := range append(op.Request.Ops, op.Request) {
			require.NotEqual(t, zk.OpCreate2, r.Op)
		}
	}
}

func TestBadSpecsAndKindsAreRefused(t *testing.T) {
	_, err := calm{specs: []workloads.Spec{{Kind: "regster"}}}.try(t)
	require.ErrorContains(t, err, `no workload "regster"; the workloads are register, set`)
	_, err = calm{specs: []workloads.Spec{{Kind: "set", Clients: -1}}}.try(t)
	require.ErrorContains(t, err, "cannot be negative")

	for _, name := range []string{"set", "barrier", "set-2", "a/b", ""} {
		kind := workloads.Kinds()[0]
		kind.Name = name
		require.Panics(t, func() { workloads.Register(kind) }, name)
	}
	require.Panics(t, func() { workloads.Register(workloads.Kind{Name: "idle"}) })
}
