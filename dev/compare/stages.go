package main

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/procfs"

	"github.com/zabotage/zabotage/internal/bench"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
)

// stage measures a group of rows.
type stage struct {
	name string
	run  func(*trial, context.Context) error
}

// stages are in the order that keeps each fair: those that restart a JVM, and so chill it, come last.
var stages = []stage{
	{"writes", rate(row{"Writes", perSecond, 3}, pipelined(0))},
	{"mixed", rate(row{"90% reads", perSecond, 4}, pipelined(90))},
	{"reads", rate(row{"Reads", perSecond, 4}, pipelined(100))},
	{"serial", rate(row{"Writes, one in flight per connection, 100 B", perSecond, 1.5}, serial)},
	{"latency", (*trial).latency},
	{"memory", func(t *trial, _ context.Context) error {
		return t.memory(row{"Memory per node after that load", " MiB", 0.2})
	}},
	{"sessions", (*trial).sessions},
	{"watches", (*trial).watches},
	{"failover", (*trial).failover},
	{"large", (*trial).largeTree},
}

func pipelined(readPercent int) bench.Load {
	return bench.Load{Connections: 30, InFlight: 32, ValueBytes: 1024, ReadPercent: readPercent}
}

var serial = bench.Load{Connections: 30, InFlight: 1, ValueBytes: 100}

// trial is one server's turn in one round.
type trial struct {
	*plan
	ensemble *loopback.Ensemble
	record   func(row, float64)
}

// warmUp goes through each kind of load, so that the JVM has compiled every path that is measured.
func (t *trial) warmUp(ctx context.Context, total time.Duration) error {
	loads := []bench.Load{pipelined(90), serial, pipelined(100), pipelined(50), pipelined(0)}
	for _, load := range loads {
		if _, err := load.Run(ctx, t.ensemble.Addresses(), bench.Timed(total/time.Duration(len(loads)), 0)); err != nil {
			return err
		}
	}
	return nil
}

func rate(r row, load bench.Load) func(*trial, context.Context) error {
	return func(t *trial, ctx context.Context) error {
		var before, after float64
		result, err := load.Run(ctx, t.ensemble.Addresses(), func(ctx context.Context, meter *bench.Meter) (err error) {
			if err = bench.Sleep(ctx, t.duration/10); err == nil {
				before, _, err = t.usage()
			}
			if err == nil {
				err = bench.Timed(0, t.duration)(ctx, meter)
			}
			if err == nil {
				after, _, err = t.usage()
			}
			return err
		})
		if err != nil {
			return err
		}
		t.record(r, result.PerSecond)
		t.record(row{title: r.title + ": the three servers' CPU for each", unit: " µs"}, 1e6*(after-before)/float64(max(result.Operations, 1)))
		return nil
	}
}

// usage returns the CPU time of all the nodes, and the resident memory of the largest.
func (t *trial) usage() (seconds, mebibytes float64, err error) {
	for _, id := range t.ensemble.IDs() {
		process, err := procfs.NewProc(t.ensemble.PID(id))
		if err != nil {
			return 0, 0, err
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, 0, err
		}
		seconds, mebibytes = seconds+stat.CPUTime(), max(mebibytes, float64(stat.ResidentMemory())/(1<<20))
	}
	return seconds, mebibytes, nil
}

func (t *trial) memory(r row) error {
	_, mebibytes, err := t.usage()
	if err == nil {
		t.record(r, mebibytes)
	}
	return err
}

// roles finds the leader and a follower.
func (t *trial) roles(ctx context.Context) (leader, follower int, err error) {
	leader, err = t.ensemble.AwaitLeader(ctx)
	return leader, leader%3 + 1, err
}

func (t *trial) addressesWithout(id int) []string {
	all := t.ensemble.Addresses()
	return append(all[:id-1], all[id:]...)
}

// latency uses a follower, as two clients in three do.
func (t *trial) latency(ctx context.Context) error {
	_, follower, err := t.roles(ctx)
	if err != nil {
		return err
	}
	load := bench.Load{Connections: 1, InFlight: 1, ValueBytes: 100}
	result, err := load.Run(ctx, t.ensemble.Addresses()[follower-1:follower], bench.Timed(t.duration/10, t.duration/2))
	if err == nil {
		t.record(row{"One client's write, median", " ms", 1}, result.Median)
	}
	return err
}

const (
	killsPerRound = 3
	retryPause    = 2 * time.Millisecond
)

func (t *trial) failover(ctx context.Context) error {
	var millis []float64
	for range killsPerRound {
		outage, err := t.killLeader(ctx)
		if err != nil {
			return err
		}
		millis = append(millis, outage.Seconds()*1000)
	}
	t.record(row{"From kill -9 of the leader to the next write", " ms", 0.25}, median(millis))
	return nil
}

// killLeader times a follower's client, which resumes its session as eagerly as it can.
func (t *trial) killLeader(ctx context.Context) (time.Duration, error) {
	leader, follower, err := t.roles(ctx)
	if err != nil {
		return 0, err
	}
	c, err := rawclient.Dial(ctx, t.ensemble.Address(follower, "clientPort"), rawclient.NewSession(time.Minute))
	if err != nil {
		return 0, err
	}
	write := rawclient.Set("/", make([]byte, 100))
	_, err = c.Do(write)
	c.Close()
	if err != nil {
		return 0, err
	}

	start := time.Now()
	t.ensemble.Kill(leader)
	survivors := t.addressesWithout(leader)
	for attempt := 0; time.Since(start) < rawclient.Patience; attempt++ {
		if again, err := rawclient.Dial(ctx, survivors[attempt%len(survivors)], c.Resume); err == nil {
			if _, err = again.Do(write); err == nil {
				outage := time.Since(start)
				return outage, errors.Join(again.End(), t.ensemble.Launch(leader))
			}
			again.Close()
		}
		if err := bench.Sleep(ctx, retryPause); err != nil {
			return 0, err
		}
	}
	return 0, errors.New("no write succeeded after the leader was killed")
}
