package trial

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/workloads"
)

// patience is how long a healthy ensemble may go without progress. It is
// never under a minute, so that a slow machine cannot make a run invalid.
func (t *trial) patience() time.Duration {
	s := t.Scenario
	return max(time.Minute, 4*(s.InitLimit()+s.Ensemble().SyncLimit), 100*s.Tick())
}

// patiences is how many times over a run waits, while it cannot tell a stuck ensemble from a slow machine.
const patiences = 5

func (t *trial) pause(ctx context.Context) bool {
	return t.sched.Sleep(ctx, min(t.Scenario.Tick()/2, 100*time.Millisecond)) == nil
}

// survey is how every node is, in node order.
type survey []cluster.Status

func (t *trial) survey(ctx context.Context) survey {
	statuses := make(survey, t.Scenario.Nodes)
	group := sched.NewGroup(t.sched)
	for i := range statuses {
		group.Go(func() { statuses[i] = t.cluster.Status(ctx, i+1) })
	}
	_ = group.Wait(context.Background()) // Status soon gives up by itself
	return statuses
}

func (s survey) serving() (count int) {
	for _, status := range s {
		if status.Serving() {
			count++
		}
	}
	return count
}

// whole reports whether every node serves, under one leader.
func (s survey) whole() bool {
	leaders := slices.DeleteFunc(slices.Clone(s), func(status cluster.Status) bool { return status.Role != cluster.Leader })
	return s.serving() == len(s) && len(leaders) == 1
}

func (s survey) String() string {
	roles := make([]string, len(s))
	for i, status := range s {
		roles[i] = fmt.Sprintf("node %d is %s", i+1, status.Role)
	}
	return strings.Join(roles, ", ")
}

// form waits for the ensemble to serve for the first time.
func (t *trial) form(ctx context.Context) error {
	for deadline := t.sched.Now() + 2*t.patience(); ; {
		nodes := t.survey(ctx)
		switch incident := t.monitor.firstIncident(); {
		case incident != "":
			return fmt.Errorf("the ensemble never formed. %s", incident)
		case nodes.whole():
			return nil
		case t.sched.Now() > deadline:
			return fmt.Errorf("the ensemble never formed: after %s, %s", 2*t.patience(), nodes)
		case !t.pause(ctx):
			return ctx.Err()
		}
		t.opts.Status.Update("Waiting for a leader: %d of %d nodes serve", nodes.serving(), len(nodes))
	}
}

// finish waits for the healed ensemble to serve, and reads everything back from every server.
func (t *trial) finish(ctx context.Context, clients *workloads.Running) {
	if t.recover(ctx) && t.demandWrites(ctx, clients.AwaitWrite) {
		t.recorder.Healed()
		t.settleApps(ctx)
		t.stopApps(ctx)
		t.readBack(ctx, clients)
		return
	}
	t.stopApps(ctx)
	// The servers that do serve can still show what was lost.
	ctx, cancel := t.sched.WithTimeout(ctx, 100*t.Scenario.Tick())
	defer cancel()
	_ = clients.Finish(ctx)
}

// recover waits for every node to say that it serves.
func (t *trial) recover(ctx context.Context) bool {
	return t.await(ctx, "serve", func(nodes survey) (int, bool) { return nodes.serving(), nodes.whole() },
		func(nodes survey) { t.neverRecovered(0, "the ensemble came no nearer to serving", t.patience(), nodes) })
}

// demandWrites waits for every node to prove that it serves.
func (t *trial) demandWrites(ctx context.Context, write func(ctx context.Context, node int) error) bool {
	asking, stop := t.sched.WithCancel(ctx)
	answered, count, group := make([]atomic.Bool, t.Scenario.Nodes), atomic.Int64{}, sched.NewGroup(t.sched)
	for i := range answered {
		group.Go(func() {
			if write(asking, i+1) == nil {
				answered[i].Store(true)
				count.Add(1)
			}
		})
	}
	defer func() { stop(); _ = group.Wait(context.Background()) }()
	return t.await(ctx, "take a write", func(survey) (int, bool) { return int(count.Load()), int(count.Load()) == len(answered) }, func(nodes survey) {
		if count.Load() == 0 {
			t.neverRecovered(0, "no node acknowledged a write", t.patience(), nodes)
			return
		}
		for i := range answered {
			if !answered[i].Load() {
				t.neverRecovered(i+1, fmt.Sprintf("node %d acknowledged no write", i+1), t.patience(), nodes)
			}
		}
	})
}

// await waits for all nodes to do something, for as long as more and more of them do. Blame is called if the machine cannot be at fault.
func (t *trial) await(ctx context.Context, deed string, progress func(survey) (count int, done bool), blame func(survey)) bool {
	began := t.sched.Now()
	for still := t.newStandstill(); ; {
		nodes := t.survey(ctx)
		count, done := progress(nodes)
		switch {
		case done:
			return true
		case t.onlyTheDeadAreMissing(nodes):
			return false
		case still.length(count) >= t.patience():
			blame(nodes)
			return false
		case !t.simulated() && t.sched.Now()-began > patiences*t.patience():
			t.doubt(fmt.Sprintf("Not every node would %s after healing, but the machine stalled, and may be to blame: %s.", deed, nodes))
			return false
		case !t.pause(ctx):
			return false
		}
		t.opts.Status.Update("Healed; %d of %d nodes %s", count, len(nodes), deed)
	}
}

// onlyTheDeadAreMissing reports that there is nothing more to wait for: a server
// has died again since its restart, and the others serve or are too few to.
func (t *trial) onlyTheDeadAreMissing(nodes survey) bool {
	dead, deadVoters, voters := 0, 0, t.Scenario.Nodes-t.Scenario.Observers
	for i, status := range nodes {
		if status.Role == cluster.Down && t.monitor.died(i+1) {
			if dead++; i < voters {
				deadVoters++
			}
		}
	}
	return dead > 0 && (dead+nodes.serving() == len(nodes) || 2*deadVoters >= voters)
}

// readBack gives the last reads as long as they make progress, since a large tree takes long to walk.
func (t *trial) readBack(ctx context.Context, clients *workloads.Running) {
	_, lull := clients.Progress()
	reading, stop := t.sched.WithTimeout(ctx, 10*(t.patience()+lull))
	defer stop()
	var stuck survey
	watchdog := sched.NewGroup(t.sched)
	watchdog.Go(func() {
		defer stop()
		for still := t.newStandstill(); t.sched.Sleep(reading, time.Second) == nil; {
			t.opts.Status.Update("Reading everything back from every server")
			progress, owed := clients.Progress()
			if lull = max(lull, owed); still.length(progress) >= t.patience()+lull {
				stuck = t.survey(ctx)
				return
			}
		}
	})
	err := clients.Finish(reading)
	stop()
	_ = watchdog.Wait(context.Background())
	switch {
	case err == nil || ctx.Err() != nil:
	case stuck != nil:
		t.neverRecovered(0, "clients waited in vain for the servers", t.patience()+lull, stuck)
	default:
		t.doubt(fmt.Sprintf("The data was not read back from every server: %v.", err))
	}
}

func (t *trial) neverRecovered(node int, symptom string, waited time.Duration, nodes survey) {
	t.monitor.incident(history.Incident{At: t.sched.Now(), Rule: history.NeverRecovered, Node: node,
		Message: fmt.Sprintf("With every fault healed, %s for %s: %s.", symptom, waited, nodes)})
}
