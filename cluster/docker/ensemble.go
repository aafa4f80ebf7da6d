package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/sched"
)

// ensemble is a cluster.Cluster of containers.
type ensemble struct {
	engine       *engine.Engine
	scheduler    sched.Scheduler
	layout       layout
	nodes        []*node
	listeners    sync.WaitGroup
	stopWatching func()
	// ids numbers impairments and triggers.
	ids atomic.Int64

	mu      sync.Mutex
	version string
	armed   map[int]*armed
	closing bool
	// loss is the first container that ended before its time.
	loss error
}

func (e *ensemble) Scheduler() sched.Scheduler { return e.scheduler }

// Server knows the version, and the claims that depend on it, once a node has served.
func (e *ensemble) Server() cluster.Server {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.layout.server.successor.narrow(e.layout.server.profile.Describe(e.version))
}

func (e *ensemble) Addresses() []string {
	var addresses []string
	for _, n := range e.nodes {
		addresses = append(addresses, n.clientAddress)
	}
	return addresses
}

func (e *ensemble) node(number int) (*node, error) {
	if number < 1 || number > len(e.nodes) {
		return nil, fmt.Errorf("there is no node %d among %d", number, len(e.nodes))
	}
	return e.nodes[number-1], nil
}

// require refuses a mechanism for which the containers were not prepared.
func (e *ensemble) require(mechanisms ...cluster.Mechanism) error {
	for _, mechanism := range mechanisms {
		if !e.layout.needs(mechanism) {
			return fmt.Errorf("%s %w: the cluster was started without it", mechanism, cluster.ErrUnsupported)
		}
	}
	return nil
}

// ask makes a call on one node.
func ask[In, Out any](ctx context.Context, e *ensemble, number int, method sidecar.Method[In, Out], in In, needs ...cluster.Mechanism) (out Out, err error) {
	n, err := e.node(number)
	if err = cmp.Or(err, e.require(needs...)); err != nil {
		return out, err
	}
	return call(ctx, n, method, in)
}

// change is ask for a call that changes the node. Once begun it is seen through, so that the caller learns what it did.
func change[In, Out any](ctx context.Context, e *ensemble, number int, method sidecar.Method[In, Out], in In, needs ...cluster.Mechanism) (out Out, err error) {
	if err := ctx.Err(); err != nil {
		return out, err
	}
	steady, cancel := seeThrough(ctx)
	defer cancel()
	return ask(steady, e, number, method, in, needs...)
}

func seeThrough(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
}

// inParallel waits for every call, and returns the first node's error, since the others' tend to repeat it.
func inParallel(nodes []*node, do func(*node) error) error {
	failures := make([]error, len(nodes))
	var group sync.WaitGroup
	for i, n := range nodes {
		group.Go(func() { failures[i] = do(n) })
	}
	group.Wait()
	return cmp.Or(failures...)
}

func (e *ensemble) Status(ctx context.Context, number int) cluster.Status {
	n, err := e.node(number)
	if err != nil {
		return cluster.Status{Role: cluster.Down}
	}
	return n.status(ctx)
}

func (e *ensemble) Logs(ctx context.Context, number int) ([]cluster.LogLine, error) {
	part, err := e.logSince(ctx, number, 0)
	return part.Lines, err
}

// TakeLogs returns the lines that no earlier call of it has. One caller at a time may use it.
func (e *ensemble) TakeLogs(ctx context.Context, number int) ([]cluster.LogLine, error) {
	n, err := e.node(number)
	if err != nil {
		return nil, err
	}
	part, err := e.logSince(ctx, number, int(n.logTaken.Load()))
	if err == nil {
		n.logTaken.Store(int64(part.End))
	}
	return part.Lines, err
}

func (e *ensemble) logSince(ctx context.Context, number, position int) (sidecar.LogPart, error) {
	part, err := ask(ctx, e, number, sidecar.CallLogs, position)
	for i := range part.Lines {
		part.Lines[i].At += e.nodes[number-1].epoch
	}
	return part, err
}

func (e *ensemble) Kill(ctx context.Context, node int) (bool, error) {
	return change(ctx, e, node, sidecar.CallAct, sidecar.Kill)
}

func (e *ensemble) Stop(ctx context.Context, node int) (bool, error) {
	return change(ctx, e, node, sidecar.CallAct, sidecar.Stop)
}

func (e *ensemble) Start(ctx context.Context, node int) (bool, error) {
	return change(ctx, e, node, sidecar.CallAct, sidecar.Start)
}

func (e *ensemble) Pause(ctx context.Context, node int) (bool, error) {
	return change(ctx, e, node, sidecar.CallAct, sidecar.Pause)
}

func (e *ensemble) Resume(ctx context.Context, node int) (bool, error) {
	return change(ctx, e, node, sidecar.CallAct, sidecar.Resume)
}

func (e *ensemble) SetClock(ctx context.Context, node int, skew cluster.Skew) error {
	_, err := change(ctx, e, node, sidecar.CallSetClock, skew, cluster.ClockControl)
	return err
}

func (e *ensemble) MeasureClock(ctx context.Context, node int) (time.Duration, bool) {
	reading, _ := ask(ctx, e, node, sidecar.CallMeasureClock, sidecar.None{}, cluster.ClockControl)
	return reading.Offset, reading.Seen
}

func (e *ensemble) SetDisk(ctx context.Context, node int, trouble cluster.DiskTrouble) (int64, error) {
	return change(ctx, e, node, sidecar.CallSetDisk, trouble, cluster.DiskControl)
}

func (e *ensemble) LosePower(ctx context.Context, node int, fate cluster.Unsynced) (int, error) {
	return change(ctx, e, node, sidecar.CallLosePower, fate, cluster.DiskControl)
}

func (e *ensemble) Wipe(ctx context.Context, node int) (int, error) {
	return change(ctx, e, node, sidecar.CallWipe, sidecar.None{})
}

func (e *ensemble) Corrupt(ctx context.Context, node int, damage cluster.Corruption) (string, error) {
	return change(ctx, e, node, sidecar.CallCorrupt, damage)
}

// PackData kills the node's server, and returns its files as a zip archive.
func (e *ensemble) PackData(ctx context.Context, node int) ([]byte, error) {
	if _, err := e.Kill(ctx, node); err != nil {
		return nil, err
	}
	return ask(ctx, e, node, sidecar.CallPackData, sidecar.None{})
}

func (e *ensemble) noteVersion(version string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.version = cmp.Or(e.version, version)
}

// Close works even if ctx has ended. It also reports a container that was lost during the run, unless the monitor has heard.
func (e *ensemble) Close(ctx context.Context) error {
	err := e.tearDown(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, heard := e.layout.spec.Monitor.(cluster.FailureMonitor); heard {
		return err
	}
	return errors.Join(e.loss, err)
}

func (e *ensemble) tearDown(ctx context.Context) error {
	e.mu.Lock()
	again := e.closing
	e.closing = true
	e.mu.Unlock()
	if again {
		return nil
	}
	defer e.engine.Close()
	for _, n := range e.nodes {
		n.disconnect()
	}
	e.stopWatching()
	e.listeners.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTimeout)
	defer cancel()
	runs, err := e.engine.Runs(ctx, e.layout.run)
	if remains := runs[e.layout.run]; remains != nil {
		err = e.engine.Remove(ctx, remains)
	}
	if err != nil {
		return fmt.Errorf("remove the run's containers (`zabotage clean` will try again): %w", err)
	}
	return nil
}
