package trial

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster/sim"
)

func TestTheProgressLineSaysWhatAScriptWaitsFor(t *testing.T) {
	s := shortRun(t, "script: [{kind: crash, target: 1}, {until: serving, target: 1, within: 2s}]")
	waiting := newTrial(s.Drawn(1), Settings{Options: Options{On: Sim}})
	c, err := sim.New(waiting.spec(), sim.Options{})
	require.NoError(t, err)
	var line string
	require.NoError(t, c.Run(t.Context(), func(ctx context.Context) {
		c.Scheduler().AfterFunc(1500*time.Millisecond, func() { line = progress{waiting, time.Second}.String() })
		assert.NoError(t, waiting.conduct(ctx, c))
	}))
	assert.Contains(t, line, "1s of 3s, step 2 waits for target 1 to serve  no violation")
	assert.Empty(t, waiting.nemesis.Waiting())
}
