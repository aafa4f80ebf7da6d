package trial

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster/sim"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/scenario"
)

func TestADiskFaultExcusesAStopButNotAPanic(t *testing.T) {
	s := shortRun(t, "script: [{kind: disk-full, target: 1}]")
	trial := newTrial(s.Drawn(1), Settings{Options: Options{On: Sim}})
	c, err := sim.New(trial.spec(), sim.Options{})
	require.NoError(t, err)
	require.NoError(t, c.Run(t.Context(), func(ctx context.Context) {
		c.Scheduler().AfterFunc(2*time.Second, func() {
			trial.monitor.Exited(2*time.Second, 1, "exit status 1\nno space left on device")
			trial.monitor.Exited(2*time.Second, 1, "exit status 2\npanic: index out of range")
			trial.monitor.Exited(2*time.Second, 2, "exit status 1")
		})
		assert.NoError(t, trial.conduct(ctx, c))
	}))
	h, err := trial.History()
	require.NoError(t, err)
	incidents := h.Incidents
	require.Len(t, incidents, 2)
	assert.Equal(t, history.ServerDied, incidents[0].Rule)
	assert.Contains(t, incidents[0].Message, "panic: index out of range")
	assert.Equal(t, 2, incidents[1].Node)
}

func shortRun(t *testing.T, more string) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("test.yaml", []byte("nodes: 3\nduration: 3s\nworkloads: [{kind: set}]\n"+more))
	require.NoError(t, err)
	return s
}
