// Package bench measures an ensemble that speaks ZooKeeper's protocol. It
// touches only nodes that it has made, under a root of its own.
package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/zk"
)

const (
	sessionTimeout = 40 * time.Second

	maxConnections = 10_000
	maxInFlight    = 10_000
	// maxValueBytes leaves room for the rest of a request within ZooKeeper's default frame.
	maxValueBytes = 1_000_000
)

// ErrBadLoad is wrapped by the error for a Load that cannot be run anywhere.
var ErrBadLoad = errors.New("impossible load")

// Load is a closed loop of setData and getData: each connection has a node of
// its own, and sends a new request for each reply.
type Load struct {
	// Connections are spread evenly over the addresses.
	Connections int `json:"connections"`
	InFlight    int `json:"in_flight"`
	ValueBytes  int `json:"value_bytes"`
	ReadPercent int `json:"read_percent"`
}

// Result covers the time during which a load was measured.
type Result struct {
	Load
	Operations int64   `json:"operations"`
	Seconds    float64 `json:"seconds"`
	PerSecond  float64 `json:"per_second"`
	// The latencies are in milliseconds.
	Median float64 `json:"median_ms"`
	P99    float64 `json:"p99_ms"`
	P999   float64 `json:"p999_ms"`
	Max    float64 `json:"max_ms"`
}

// Meter says which part of a running load counts.
type Meter struct {
	on    atomic.Bool
	since time.Time
	total time.Duration
}

// Set starts or stops counting the replies that arrive.
func (m *Meter) Set(on bool) {
	switch was := m.on.Swap(on); {
	case on && !was:
		m.since = time.Now()
	case was && !on:
		m.total += time.Since(m.since)
	}
}

// Script runs beside a load, which ends when it returns.
type Script func(ctx context.Context, meter *Meter) error

// Timed is the script that waits out warmUp, and then measures for duration.
func Timed(warmUp, duration time.Duration) Script {
	return func(ctx context.Context, meter *Meter) error {
		if err := Sleep(ctx, warmUp); err != nil {
			return err
		}
		meter.Set(true)
		return Sleep(ctx, duration)
	}
}

// Sleep returns early, with the cause, if ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l Load) check(addresses []string) error {
	if len(addresses) == 0 {
		return fmt.Errorf("%w: no server is named", ErrBadLoad)
	}
	for _, field := range []struct {
		name                   string
		value, least, greatest int
	}{
		{"connections", l.Connections, 1, maxConnections},
		{"requests in flight", l.InFlight, 1, maxInFlight},
		{"value bytes", l.ValueBytes, 0, maxValueBytes},
		{"read percent", l.ReadPercent, 0, 100},
	} {
		if field.value < field.least || field.value > field.greatest {
			return fmt.Errorf("%w: %s must be from %d to %d, not %d", ErrBadLoad, field.name, field.least, field.greatest, field.value)
		}
	}
	return nil
}

// Run applies the load while script runs. Any refused request or lost connection is an error.
func (l Load) Run(ctx context.Context, addresses []string, script Script) (Result, error) {
	if err := l.check(addresses); err != nil {
		return Result{}, err
	}
	root := fmt.Sprintf("/zabotage-bench-%016x", rand.Uint64())
	conns, err := Connect(ctx, addresses, l.Connections)
	if err != nil {
		return Result{}, err
	}
	if _, err := conns[0].Do(rawclient.Create(root, nil)); err != nil {
		return Result{}, errors.Join(err, End(conns))
	}
	result, err := l.drive(ctx, conns, root, script)
	if err != nil {
		// Replies may be outstanding, so the sessions are left to expire.
		for _, c := range conns {
			c.Close()
		}
		return Result{}, fmt.Errorf("%w (the node %s is left behind)", err, root)
	}
	if err := End(conns); err != nil {
		return Result{}, err
	}
	return result, remove(context.WithoutCancel(ctx), addresses[0], root)
}

func (l Load) drive(ctx context.Context, conns []*rawclient.Conn, root string, script Script) (Result, error) {
	var (
		meter    Meter
		stop     atomic.Bool
		drivers  []*driver
		prepared errgroup.Group
	)
	for i, c := range conns {
		d := newDriver(l, c, fmt.Sprintf("%s/%d", root, i))
		drivers = append(drivers, d)
		prepared.Go(d.prepare)
	}
	if err := prepared.Wait(); err != nil {
		return Result{}, err
	}
	running, scriptCtx := errgroup.WithContext(ctx)
	for _, d := range drivers {
		running.Go(func() error { return d.run(&meter.on, &stop) })
	}
	running.Go(func() error {
		defer stop.Store(true)
		defer meter.Set(false)
		if err := script(scriptCtx, &meter); ctx.Err() == nil {
			return err
		}
		return nil // an interrupted load still cleans up, and reports what it has
	})
	if err := running.Wait(); err != nil {
		return Result{}, err
	}
	return l.sum(drivers, meter.total), nil
}

func (l Load) sum(drivers []*driver, measured time.Duration) Result {
	all := newHistogram()
	for _, d := range drivers {
		all.Merge(d.micros)
	}
	millis := func(percentile float64) float64 { return float64(all.ValueAtPercentile(percentile)) / 1000 }
	r := Result{
		Load: l, Operations: all.TotalCount(), Seconds: measured.Seconds(),
		Median: millis(50), P99: millis(99), P999: millis(99.9), Max: millis(100),
	}
	if r.Seconds > 0 {
		r.PerSecond = float64(r.Operations) / r.Seconds
	}
	return r
}

func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, time.Hour.Microseconds(), 2) }

func remove(ctx context.Context, address, path string) error {
	c, err := rawclient.Dial(ctx, address, rawclient.NewSession(sessionTimeout))
	if err != nil {
		return err
	}
	_, err = c.Do(zk.Request{Op: zk.OpDelete, Path: path, Version: zk.AnyVersion})
	return errors.Join(err, c.End())
}

// atOnce is how many sessions are opened or closed together. It fits the listen backlogs of three JVMs.
const atOnce = 64

// Connect opens sessions, spread evenly over the addresses.
func Connect(ctx context.Context, addresses []string, count int) ([]*rawclient.Conn, error) {
	conns := make([]*rawclient.Conn, count)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range conns {
		group.Go(func() (err error) {
			conns[i], err = rawclient.Dial(ctx, addresses[i%len(addresses)], rawclient.NewSession(sessionTimeout))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		_ = End(slices.DeleteFunc(conns, func(c *rawclient.Conn) bool { return c == nil })) // the first error says more
		return nil, fmt.Errorf("opening %d sessions (is the ensemble serving, and does maxClientCnxns allow that many?): %w", count, err)
	}
	return conns, nil
}

// End closes sessions.
func End(conns []*rawclient.Conn) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, c := range conns {
		group.Go(c.End)
	}
	return group.Wait()
}
