package runner

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster/sim"
	"github.com/zabotage/zabotage/history"
)

func TestADiskFaultExcusesAStopButNotAPanic(t *testing.T) {
	s := scenarioFrom(t, shortRun+"script: [{kind: disk-full, target: 1}]")
	trial := newTrial(s.Drawn(1), Options{On: Sim})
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
	incidents := trial.recorder.History().Incidents
	require.Len(t, incidents, 2)
	assert.Equal(t, history.ServerDied, incidents[0].Rule)
	assert.Contains(t, incidents[0].Message, "panic: index out of range")
	assert.Equal(t, 2, incidents[1].Node)
}
