package trial

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/cluster/sim"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/scenario"
)

// cleanupTime bounds what is still done after Ctrl-C.
const cleanupTime = 2 * time.Minute

func (t *trial) inDocker(ctx context.Context) error {
	c, err := docker.Start(ctx, t.spec(), docker.Options{
		Server:   t.opts.Server,
		Progress: func(message string) { t.opts.Status.Step("%s", message) },
	})
	if errors.Is(err, docker.ErrBadServer) {
		return input.Errorf("%w", err)
	} else if err != nil {
		return err
	}
	err = t.conduct(ctx, c)
	t.monitor.detach()
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	logs := readLogs(closing, c)
	t.logs = func() map[int][]cluster.LogLine { return logs }
	if closeErr := c.Close(closing); closeErr != nil {
		// It is said now as well, since an interrupted run reports only the interruption.
		t.opts.Status.Step("While removing the containers: %v", closeErr)
		err = errors.Join(err, closeErr)
	}
	if err != nil && t.recorder == nil && t.saved && ctx.Err() == nil {
		if dir, saveErr := folder.MakeRun(t.opts.Out, t.Scenario); saveErr == nil && folder.WriteLogs(dir, logs) == nil {
			err = fmt.Errorf("%w\nThe servers' logs are in %s", err, filepath.Join(dir, folder.Logs))
		}
	}
	return err
}

func (t *trial) inSimulator(ctx context.Context) error {
	c, err := sim.New(t.spec(), simOptions(t.Scenario.Sim))
	if err != nil {
		return input.Errorf("%w", err)
	}
	t.logs = func() map[int][]cluster.LogLine { return readLogs(context.Background(), c) }
	var failure error
	if err := c.Run(ctx, func(ctx context.Context) { failure = t.conduct(ctx, c) }); err != nil {
		return fmt.Errorf("the simulator stopped: %w", err)
	}
	t.rarePaths = c.Reached()
	return failure
}

func simOptions(s scenario.Sim) sim.Options {
	return sim.Options{
		Latency: sim.Span(s.Latency), Retransmit: s.Retransmit, SyncTime: sim.Span(s.Fsync), TurnTime: s.Turn,
		SplitPercent: s.Splits, SpikePercent: s.Spikes, ReflexSteps: s.ReflexSteps, NoInvariants: s.NoInvariants,
	}
}

func readLogs(ctx context.Context, c cluster.Cluster) map[int][]cluster.LogLine {
	logs := map[int][]cluster.LogLine{}
	for i := range c.Addresses() {
		lines, err := c.Logs(ctx, i+1)
		if err != nil {
			lines = append(lines, cluster.LogLine{At: c.Scheduler().Now(), Text: "zabotage could not read this log: " + err.Error()})
		}
		logs[i+1] = lines
	}
	return logs
}
