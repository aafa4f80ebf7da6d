package trial

import (
	"context"
	"fmt"
	"slices"
	"strings"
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
const patiences = 3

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

func (s survey) allAnswer() bool {
	return !slices.ContainsFunc(s, func(status cluster.Status) bool {
		return status.Role == cluster.Down || status.Role == cluster.Unreachable
	})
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
	if t.recover(ctx) {
		t.recorder.Healed()
		t.readBack(ctx, clients)
		return
	}
	// The servers that do serve can still show what was lost.
	ctx, cancel := t.sched.WithTimeout(ctx, 100*t.Scenario.Tick())
	defer cancel()
	_ = clients.Finish(ctx)
}

func (t *trial) recover(ctx context.Context) bool {
	began := t.sched.Now()
	for stalled := t.newStall(); ; {
		nodes := t.survey(ctx)
		switch {
		case nodes.whole():
			return true
		case t.onlyTheDeadAreMissing(nodes):
			return false
		case stalled.tooLong(t.sched.Now(), nodes.serving(), nodes):
			t.neverRecovered("came no nearer to serving", nodes)
			return false
		case !t.simulated() && t.sched.Now()-began > patiences*t.patience():
			t.doubt(fmt.Sprintf("The ensemble did not serve again after healing, but the machine may be to blame: %s.", nodes))
			return false
		case !t.pause(ctx):
			return false
		}
		t.opts.Status.Update("Healed; %d of %d nodes serve", nodes.serving(), len(nodes))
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
	reading, stop := t.sched.WithTimeout(ctx, 10*t.patience())
	defer stop()
	var stuck survey
	watchdog := sched.NewGroup(t.sched)
	watchdog.Go(func() {
		defer stop()
		for stalled := t.newStall(); t.sched.Sleep(reading, time.Second) == nil; {
			t.opts.Status.Update("Reading everything back from every server")
			ok, _, _ := t.recorder.Counts()
			if nodes := t.survey(ctx); stalled.tooLong(t.sched.Now(), ok, nodes) {
				stuck = nodes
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
		t.neverRecovered("completed no request", stuck)
	default:
		t.doubt(fmt.Sprintf("The data was not read back from every server: %v.", err))
	}
}

func (t *trial) neverRecovered(symptom string, nodes survey) {
	t.monitor.incident(history.Incident{At: t.sched.Now(), Rule: history.NeverRecovered,
		Message: fmt.Sprintf("With every fault healed, the ensemble %s for %s: %s.", symptom, t.patience(), nodes)})
}
