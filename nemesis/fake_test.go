package nemesis

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/sched"
)

// fake is a cluster that writes down what is done to it, and when.
type fake struct {
	cluster.Cluster
	// stale, if set, follows in an epoch before the others'.
	stale int

	sched.Scheduler
	t            *testing.T
	nemesis      *Nemesis
	calls        []string
	down, paused map[int]bool
	leader       int
	skews        map[int]cluster.Skew
	deafClocks   bool
	packets      int64
	impairErr    error
	triggers     []*fakeTrigger
}

var three = Ensemble{Nodes: 3, Tick: 200 * time.Millisecond, SyncLimit: time.Second}

type played struct {
	Outcome
	calls  []string
	faults []history.Fault
	err    error
}

// play runs a script on three nodes, of which node 2 leads. Meanwhile runs beside it.
func play(t *testing.T, script []Step, duration time.Duration, meanwhile func(*fake)) played {
	t.Helper()
	plan := Plan{Script: script, Duration: duration}
	require.Empty(t, plan.Validate(three))
	v := sched.NewVirtual(sched.VirtualOptions{})
	f := &fake{Scheduler: v, t: t, down: map[int]bool{}, paused: map[int]bool{}, skews: map[int]cluster.Skew{}, leader: 2, packets: 7}
	recorder := history.NewRecorder(history.RecorderOptions{Now: v.Now, Keep: true})
	f.nemesis = New(fakeCluster{f}, three, recorder)
	var p played
	require.NoError(t, v.Run(t.Context(), func(ctx context.Context) {
		if meanwhile != nil {
			v.Go(func() { meanwhile(f) })
			_ = v.Sleep(ctx, 0)
		}
		p.Outcome, p.err = f.nemesis.Run(ctx, Draw(plan, three, 1), duration)
	}))
	require.NoError(t, recorder.Close(true))
	require.Empty(t, f.nemesis.Active())
	p.calls, p.faults = f.calls, recorder.History().Faults
	return p
}

func (f *fake) at(when time.Duration) { _ = f.Sleep(context.Background(), when-f.Now()) }

func (f *fake) log(format string, args ...any) {
	f.calls = append(f.calls, fmt.Sprint(f.Now(), " ", fmt.Sprintf(format, args...)))
}

func (f *fake) set(state map[int]bool, node int, to bool, verb string) (bool, error) {
	if state[node] == to {
		return false, nil
	}
	state[node] = to
	f.log("%s %d", verb, node)
	return true, nil
}

// exit is a server stopping by itself.
func (f *fake) exit(node int) (excused bool) {
	f.down[node] = true
	return f.nemesis.Excuses(node)
}

// fakeCluster is apart from fake only because both have a use for the name Scheduler.
type fakeCluster struct{ *fake }

func (f fakeCluster) Scheduler() sched.Scheduler { return f.fake.Scheduler }

func (f *fake) Kill(_ context.Context, node int) (bool, error) {
	f.paused[node] = false
	return f.set(f.down, node, true, "kill")
}

func (f *fake) Stop(_ context.Context, node int) (bool, error) {
	return f.set(f.down, node, true, "stop")
}

func (f *fake) Start(_ context.Context, node int) (bool, error) {
	return f.set(f.down, node, false, "start")
}

func (f *fake) Pause(_ context.Context, node int) (bool, error) {
	if f.down[node] {
		return false, nil
	}
	return f.set(f.paused, node, true, "pause")
}

func (f *fake) Resume(_ context.Context, node int) (bool, error) {
	return f.set(f.paused, node, false, "resume")
}

func (f *fake) Status(_ context.Context, node int) cluster.Status {
	switch {
	case f.down[node]:
		return cluster.Status{Role: cluster.Down}
	case f.leader == 0:
		return cluster.Status{Role: cluster.Looking}
	case node == f.leader:
		return cluster.Status{Role: cluster.Leader, Epoch: 1}
	case node == f.stale:
		return cluster.Status{Role: cluster.Follower}
	}
	return cluster.Status{Role: cluster.Follower, Epoch: 1}
}

func routeText(routes []cluster.Route) string {
	texts := make([]string, len(routes))
	for i, route := range routes {
		texts[i] = fmt.Sprintf("%d>%d", route.From, route.To)
	}
	slices.Sort(texts)
	return strings.Join(texts, " ")
}

func (f *fake) Impair(_ context.Context, link cluster.Link) (func(context.Context) (int64, error), error) {
	if f.impairErr != nil {
		return nil, f.impairErr
	}
	f.log("impair %s", routeText(link.Routes))
	return func(context.Context) (int64, error) {
		f.log("heal")
		return f.packets, nil
	}, nil
}

func (f *fake) Cut(_ context.Context, routes []cluster.Route) (int, error) {
	f.log("cut %s", routeText(routes))
	return 2, nil
}

func (f *fake) SetClock(_ context.Context, node int, skew cluster.Skew) error {
	f.skews[node] = skew
	f.log("clock %d %s %d", node, skew.Offset, skew.DriftPPM)
	return nil
}

func (f *fake) MeasureClock(_ context.Context, node int) (time.Duration, bool) {
	if f.deafClocks {
		return 0, true
	}
	return f.skews[node].Offset, true
}

func (f *fake) SetDisk(_ context.Context, node int, trouble cluster.DiskTrouble) (int64, error) {
	f.log("disk %d %v", node, trouble)
	return 3, nil
}

func (f *fake) LosePower(_ context.Context, node int, fate cluster.Unsynced) (int, error) {
	require.True(f.t, f.down[node])
	f.log("%s %d", fate, node)
	return 1, nil
}

func (f *fake) Wipe(_ context.Context, node int) (int, error) {
	require.True(f.t, f.down[node])
	f.log("wipe %d", node)
	return 4, nil
}

func (f *fake) Corrupt(_ context.Context, node int, _ cluster.Corruption) (string, error) {
	require.True(f.t, f.down[node])
	f.log("corrupt %d", node)
	return "flipped a bit", nil
}

type fakeTrigger struct {
	cluster.Trigger
	signal sched.Signal
	fired  []int
}

func (f *fake) Arm(_ context.Context, trigger cluster.Trigger) (cluster.Armed, error) {
	f.log("arm %s %v %s", trigger.Event, trigger.Nodes, trigger.Reflex)
	f.triggers = append(f.triggers, &fakeTrigger{Trigger: trigger, signal: f.NewSignal()})
	return f.triggers[len(f.triggers)-1], nil
}

func (f *fake) fire(node int) {
	trigger := f.triggers[len(f.triggers)-1]
	if trigger.Reflex == cluster.KillNode {
		_, _ = f.Kill(context.Background(), node)
	}
	trigger.fired = []int{node}
	trigger.signal.Raise()
}

func (t *fakeTrigger) Wait(ctx context.Context) ([]int, error) {
	err := t.signal.Wait(ctx)
	return t.fired, err
}
