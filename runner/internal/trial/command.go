package trial

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/runner/internal/shell"
)

// disturbCommand plays the script while Options.Exec runs: once in full, and then over again until the command ends.
func (t *trial) disturbCommand(ctx context.Context) error {
	ctx, stopCommand := context.WithCancel(ctx)
	defer stopCommand()
	var repeating atomic.Bool
	ended := make(chan struct{})
	go func() {
		t.runCommand(ctx)
		close(ended)
		if repeating.Load() {
			t.nemesis.Stop()
		}
	}()
	var err error
	for t.script, err = t.nemesis.Run(ctx, t.Scenario.Script, t.Scenario.Duration); err == nil && !t.stopped.Load(); {
		repeating.Store(true)
		select {
		case <-ended:
			return nil
		default:
			_, err = t.nemesis.Run(ctx, t.Scenario.Script, t.Scenario.Duration)
		}
	}
	stopCommand()
	<-ended
	return err
}

func (t *trial) runCommand(ctx context.Context) {
	var err error
	t.commandOutput, err = shell.Run(ctx, t.opts.Exec, t.opts.Progress,
		"ZABOTAGE_CONNECT="+strings.Join(t.cluster.Addresses(), ","), fmt.Sprint("ZABOTAGE_SEED=", *t.Scenario.Seed))
	if err != nil && ctx.Err() == nil {
		t.monitor.incident(history.Incident{At: t.sched.Now(), Rule: history.CommandFailed, Message: "The command given to --exec failed: " + err.Error()})
	}
}
