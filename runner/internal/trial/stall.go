package trial

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/heartbeat"
	"github.com/zabotage/zabotage/sched"
)

// measureEvery is how often real machines are asked how long they stalled.
const measureEvery = 200 * time.Millisecond

// runningTime adds up the time in which the machines were not stalled.
type runningTime struct {
	measured bool
	total    atomic.Int64
}

// ran is a clock that stands still while a machine stalls.
func (t *trial) ran() time.Duration {
	if t.running.measured {
		return time.Duration(t.running.total.Load())
	}
	return t.sched.Now()
}

// measureStalls records the stalls of the harness and of each node until it is stopped.
func (t *trial) measureStalls(ctx context.Context) (stop func()) {
	machines, ok := t.cluster.(cluster.Stalling)
	if !ok {
		return func() {}
	}
	t.running.measured = true
	measuring, end := t.sched.WithCancel(ctx)
	beat, task := heartbeat.Start(measuring), sched.NewGroup(t.sched)
	task.Go(func() {
		t.askForStalls(ctx, machines) // what came before the run does not count
		// Two more are taken at the end, as each is needed to vouch for the one before it.
		for from, last := t.sched.Now(), 2; last > 0 && ctx.Err() == nil; {
			if t.sched.Sleep(measuring, measureEvery) != nil {
				last--
			}
			asked := t.sched.Now()
			stall := t.askForStalls(ctx, machines)
			// The question takes the same way as orders to the nodes, and as clients' traffic if that is tunnelled.
			stall.From, stall.Machine = from, max(beat.Take(), t.sched.Now()-asked).Round(time.Millisecond)
			stall.Until = t.recorder.Stalled(stall)
			t.running.total.Add(int64(stall.Until - from - stall.Lost()))
			from = stall.Until
		}
	})
	return func() {
		end()
		_ = task.Wait(context.Background())
	}
}

func (t *trial) askForStalls(ctx context.Context, machines cluster.Stalling) (all history.Stall) {
	ctx, cancel := t.sched.WithTimeout(ctx, t.patience())
	defer cancel()
	stalls, group := make([]cluster.Stall, t.Scenario.Nodes), sched.NewGroup(t.sched)
	for i := range stalls {
		group.Go(func() {
			var err error
			if stalls[i], err = machines.Stalled(ctx, i+1); err != nil {
				stalls[i].Held = time.Hour // nothing vouches for any of the time
			}
		})
	}
	_ = group.Wait(context.Background())
	for _, stall := range stalls {
		all.Nodes, all.ClockStep = append(all.Nodes, stall.Held.Round(time.Millisecond)), max(all.ClockStep, stall.ClockStep)
	}
	return all
}

// longStall is enough to make servers give each other up, and so to undo their progress.
const longStall = 2 * time.Second

// standstill times a lack of progress that the machine cannot be blamed for.
type standstill struct {
	now, ran func() time.Duration
	progress int
	// since is the running time of the last progress. The machine was last seen to run at lookedAt, by when it had run ranBy.
	since, lookedAt, ranBy time.Duration
}

func (t *trial) newStandstill() *standstill {
	return &standstill{now: t.sched.Now, ran: t.ran, since: t.ran(), lookedAt: t.sched.Now(), ranBy: t.ran()}
}

// length is how long the machines have run since progress last rose, or since they were all but frozen.
func (s *standstill) length(progress int) time.Duration {
	now, ran, frozen := s.now(), s.ran(), false
	if now-s.lookedAt >= longStall {
		frozen = 10*(ran-s.ranBy) < now-s.lookedAt
		s.lookedAt, s.ranBy = now, ran
	}
	if progress > s.progress || frozen {
		s.since, s.progress = ran, max(progress, s.progress)
	}
	return ran - s.since
}
