package shrink_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/runner/internal/shrink"
	"github.com/zabotage/zabotage/scenario"
)

func crowded(t *testing.T) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("crowded", []byte(`
nodes: 7
observers: 2
duration: 60s
config: {snapCount: 10, commitLogCount: 5}
sim: {splits: 10, noInvariants: true}
workloads: [{kind: register}, {kind: set, clients: 9}, {kind: watch}]
faults:
  - {kind: partition, every: 2s..4s, flap: 100ms}
  - {kind: power-loss, every: 2s..4s, target: majority, stagger: 1s}
  - {kind: pause, every: 2s..4s}
`))
	require.NoError(t, err)
	return s.Drawn(1)
}

// needs is a made-up bug: a pause and later a power loss, under two clients of set and with early snapshots.
func needs(s *scenario.Scenario) bool {
	pause := slices.IndexFunc(s.Script, func(step nemesis.Step) bool { return step.Kind == nemesis.Pause })
	return pause >= 0 && s.Nodes >= 3 && s.Config["snapCount"] != "" &&
		slices.ContainsFunc(s.Script[pause:], func(step nemesis.Step) bool { return step.Kind == nemesis.PowerLoss }) &&
		slices.ContainsFunc(s.Workloads, func(w scenario.Workload) bool { return w.Kind == "set" && w.Clients >= 2 })
}

func TestOnlyWhatTheFailureNeedsRemains(t *testing.T) {
	start := crowded(t)
	// The failure shows only to the higher effort, as a rare one would.
	small := shrink.Search(t.Context(), start, []int{1, 5, 25}, func(c *scenario.Scenario, tries int) *scenario.Scenario {
		require.NoError(t, c.Validate())
		if needs(c) && tries > 1 {
			return c
		}
		return nil
	})
	require.Len(t, small.Script, 2)
	require.True(t, needs(small))
	require.Zero(t, small.Script[1].Stagger)
	require.Equal(t, 3, small.Nodes)
	require.Less(t, small.Duration, time.Second)
	require.Equal(t, []scenario.Workload{{Kind: "set", Clients: 2, Rate: 1, Ops: 1}}, small.Workloads)
	require.NotContains(t, small.Config, "commitLogCount")
	require.Equal(t, scenario.Sim{NoInvariants: true}, small.Sim)
	require.Equal(t, crowded(t), start, "the search changed its input")
}

func TestTheSearchEndsWhateverTheOracleSays(t *testing.T) {
	for seed := range uint64(8) {
		calls := uint64(0)
		start := scenario.Swarm(seed).Drawn(seed)
		shrink.Search(t.Context(), start, []int{1}, func(c *scenario.Scenario, _ int) *scenario.Scenario {
			calls++
			require.Less(t, calls, uint64(10_000))
			if len(c.Script) >= len(start.Script)/2 && (calls+seed)%3 != 0 {
				return c
			}
			return nil
		})
	}
}

func TestTheBestSoFarIsReturnedWhenTimeRunsOut(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var accepted *scenario.Scenario
	small := shrink.Search(ctx, crowded(t), []int{1}, func(c *scenario.Scenario, _ int) *scenario.Scenario {
		require.Nil(t, accepted)
		cancel()
		accepted = c
		return c
	})
	require.Same(t, accepted, small)
}
