package sim

import (
	"context"
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/scenario"
	"github.com/zabotage/zabotage/workloads"
)

var outageSeeds = flag.Uint64("outage-seeds", 10, "how many seeds the figure for write outages is tested on")

const outages = `
nodes: 3
duration: 10s
faults:
  - {kind: crash, target: majority, every: 3s..9s, for: 100ms..2s}
  - {kind: partition, shape: any, every: 3s..9s, for: 100ms..2s}
  - {kind: pause, target: leader, every: 3s..9s, for: 100ms..2s}
`

// The figure comes from what clients saw. The simulator knows better: it sees each server's tree grow.
func TestTheWriteOutageIsWithinATickOfWhatTheServersDid(t *testing.T) {
	base, err := scenario.Parse("outages.yaml", []byte(outages))
	require.NoError(t, err)
	var worst time.Duration
	for seed := range *outageSeeds {
		s := base.Drawn(seed)
		seen := &standstill{}
		c, err := New(cluster.Spec{Nodes: s.Nodes, Config: s.ServerConfig(), Seed: seed, Monitor: seen}, Options{NoInvariants: true})
		require.NoError(t, err)
		seen.Cluster = c
		recorder := history.NewRecorder(history.RecorderOptions{Now: c.now, Keep: true, Header: history.Header{Nodes: s.Nodes, Tick: s.Tick()}})
		require.NoError(t, c.Run(t.Context(), func(ctx context.Context) {
			env := workloads.Env{Scheduler: c.scheduler, Addresses: c.Addresses(), Recorder: recorder, Seed: seed, Tick: s.Tick()}
			clients, err := workloads.Start(ctx, env, []workloads.Spec{{Kind: "set", Clients: 9, Rate: 20}})
			require.NoError(t, err)
			defer clients.Abort()
			c.scheduler.Go(func() { seen.measure(ctx) })
			_, err = nemesis.New(c, s.Ensemble(), recorder).Run(ctx, s.Script, s.Duration)
			require.NoError(t, err)
			require.NoError(t, c.scheduler.Sleep(ctx, 20*s.Tick()))
		}))
		require.NoError(t, recorder.Close(false))
		longest := seen.longest
		reported := time.Duration(result.New(recorder.History(), checker.Report{}).WriteOutage * float64(time.Second))
		if worst = max(worst, (reported - longest).Abs()); (reported - longest).Abs() > s.Tick() {
			t.Errorf("seed %d: the report says %v, and no tree grew for %v", seed, reported, longest)
		}
	}
	t.Log("the largest difference is", worst)
}

// standstill finds the longest time in which no server, while it served, created a node.
type standstill struct {
	cluster.Monitor
	*Cluster
	// trees has the size of each serving node's tree.
	trees         [4]int
	grew, longest time.Duration
}

// RoleChanged passes over what a server commits while it has no clients.
func (s *standstill) RoleChanged(_ time.Duration, node int, status cluster.Status) {
	if s.Cluster == nil {
		return
	}
	s.look(node)
	if s.trees[node] = 0; status.Serving() {
		s.trees[node] = s.machines[node-1].process.node.Status().Nodes
	}
}

func (s *standstill) look(node int) {
	p := s.machines[node-1].process
	if p == nil || p.node == nil || s.trees[node] == 0 {
		return
	}
	status := p.node.Status()
	if status.Nodes > s.trees[node] {
		s.grew, s.longest = s.now(), max(s.longest, s.now()-s.grew)
	}
	s.trees[node] = status.Nodes
}

func (s *standstill) measure(ctx context.Context) {
	for s.grew = s.now(); s.scheduler.Sleep(ctx, 5*time.Millisecond) == nil; {
		for node := range s.machines {
			s.look(node + 1)
		}
	}
}
