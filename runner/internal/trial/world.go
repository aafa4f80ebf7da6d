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
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	t.monitor.fail = fail
	c, err := t.startDocker(ctx, docker.Options{
		Server:   t.opts.Server,
		Progress: func(message string) { t.opts.Status.Step("%s", message) },
	})
	if errors.Is(err, docker.ErrBadServer) {
		return input.Errorf("%w", err)
	} else if err != nil {
		return err
	}
	if err = t.conduct(running, c); err != nil && running.Err() != nil {
		err = context.Cause(running)
	}
	t.monitor.detach()
	err = t.end(ctx, err)
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	logs := map[int][]cluster.LogLine{}
	for node := 1; node <= t.Scenario.Nodes; node++ {
		logs[node] = restOfLog(closing, c, node)
	}
	t.logs = func(node int) []cluster.LogLine { return logs[node] }
	if t.keepsData() {
		packed := packData(closing, c, t.Scenario.Nodes)
		t.data = func() []packedData { return packed }
	}
	if closeErr := c.Close(closing); closeErr != nil {
		// It is said now as well, since an interrupted run reports only the interruption.
		t.opts.Status.Step("While removing the containers: %v", closeErr)
		err = errors.Join(err, closeErr)
	}
	if err != nil && t.recorder == nil && t.opts.Live && ctx.Err() == nil {
		var saveErr error
		if t.dir, saveErr = folder.MakeRun(t.opts.Out, t.Scenario); saveErr == nil && t.saveLogs() == nil {
			err = fmt.Errorf("%w\nThe servers' logs are in %s", err, filepath.Join(t.dir, folder.Logs))
		}
	}
	return err
}

func (t *trial) inSimulator(ctx context.Context) error {
	c, err := sim.New(t.spec(), simOptions(t.Scenario.Sim))
	if err != nil {
		return input.Errorf("%w", err)
	}
	t.logs = func(node int) []cluster.LogLine { return restOfLog(context.Background(), c, node) }
	var failure error
	if err := c.Run(ctx, func(ctx context.Context) { failure = t.conduct(ctx, c) }); err != nil {
		return t.end(ctx, fmt.Errorf("the simulator stopped: %w", err))
	}
	t.rarePaths = c.Reached()
	if err = t.end(ctx, failure); t.keepsData() {
		nodes := t.Scenario.Nodes
		t.data = func() []packedData { return packData(context.Background(), c, nodes) }
	}
	return err
}

func simOptions(s scenario.Sim) sim.Options {
	return sim.Options{
		Latency: sim.Span(s.Latency), Retransmit: s.Retransmit, SyncTime: sim.Span(s.Fsync), TurnTime: s.Turn,
		SplitPercent: s.Splits, SpikePercent: s.Spikes, ReflexSteps: s.ReflexSteps, Inspect: s.Inspect, NoInvariants: s.NoInvariants,
	}
}
