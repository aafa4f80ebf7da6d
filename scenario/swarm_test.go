package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/scenario"
	"github.com/zabotage/zabotage/workloads"
)

func TestSwarmDrawsEverythingButDamagesDisksOnlyOneFollowerAtATime(t *testing.T) {
	drawn := map[any]bool{}
	for seed := range uint64(400) {
		s := scenario.Swarm(seed)
		require.NoError(t, s.Validate(), "seed %d", seed)
		require.NoError(t, s.Drawn(seed).Validate(), "seed %d", seed)
		require.Equal(t, s, scenario.Swarm(seed))
		require.NotContains(t, s.Config, "forceSync")
		drawn[s.Nodes] = true
		for _, w := range s.Workloads {
			drawn[w.Kind] = true
		}
		for i, step := range s.Script {
			if step.Kind == nemesis.Wipe || step.Kind == nemesis.Corrupt {
				require.Equal(t, nemesis.Follower, step.Target)
				require.Equal(t, nemesis.UntilServing, s.Script[i+1].Until)
				require.True(t, i == 0 || s.Script[i-1].Until == nemesis.UntilServing)
			}
		}
		for _, step := range s.Drawn(seed).Script {
			drawn[step.Kind], drawn[step.Shape] = true, true
		}
	}
	for nodes := range 10 {
		require.Equal(t, 1 <= nodes && nodes <= 7, drawn[nodes], "%d nodes", nodes)
	}
	for _, kind := range workloads.Kinds() {
		require.Equal(t, kind.Name != "sweep", drawn[kind.Name], kind.Name)
	}
	for _, info := range nemesis.Kinds() {
		if info.Kind == nemesis.Upgrade || info.Kind == nemesis.Command { // these need something of the user's
			require.False(t, drawn[info.Kind])
			continue
		}
		require.True(t, drawn[info.Kind], info.Kind)
		for _, shape := range info.Shapes {
			require.True(t, drawn[shape], shape)
		}
	}
}
