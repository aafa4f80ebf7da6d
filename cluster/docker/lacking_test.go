package docker_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/scenario"
)

// The built-ins that need neither mechanism are not run, as nothing changes for them.
func TestBuiltInScenariosDoWithoutClockAndCut(t *testing.T) {
	testenv.Docker(t)
	docker.Withhold(t, cluster.ClockControl, cluster.ConnectionCut)
	for _, name := range scenario.Builtins() {
		overrides := scenario.Overrides{Duration: 2 * time.Second}
		if name == "app" {
			continue // its cut is made by the application's proxy
		}
		plan := must(overrides.Load(name))(t)
		seed, kinds := seedThatNeedsClockOrCut(plan)
		if kinds == nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			r, err := runner.Run(t.Context(), plan, runner.Options{On: runner.Docker, Seed: &seed, Out: t.TempDir()})
			if name == "apache-stalled-log" { // which would pass for valid without its cut
				require.ErrorIs(t, err, cluster.ErrUnsupported)
				return
			}
			require.NoError(t, err)
			assert.NotEqual(t, checker.Invalid, r.Verdict)
			assert.Equal(t, kinds, r.LeftOut)
			for _, kind := range kinds {
				assert.Regexp(t, "Left out "+kind+", as this machine lacks", r.Notes)
			}
		})
	}

	own := must(scenario.Parse("own.yaml", []byte("{nodes: 1, workloads: [{kind: set}], faults: [{kind: clock}]}")))(t)
	_, err := runner.Run(t.Context(), own, runner.Options{On: runner.Docker, Out: t.TempDir()})
	assert.ErrorIs(t, err, cluster.ErrUnsupported)
	assert.ErrorContains(t, err, "--without clock")
}

func seedThatNeedsClockOrCut(plan *scenario.Scenario) (seed uint64, kinds []string) {
	for ; seed < 100; seed++ {
		drawn := plan.Drawn(seed)
		for _, kind := range []nemesis.Kind{nemesis.Clock, nemesis.Cut} {
			if drawn.Nodes <= 5 && slices.ContainsFunc(drawn.Script, func(step nemesis.Step) bool { return step.Kind == kind }) {
				kinds = append(kinds, string(kind))
			}
		}
		if kinds != nil {
			break
		}
	}
	return seed, kinds
}
