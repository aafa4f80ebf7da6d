package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/runner/internal/app"
	"github.com/zabotage/zabotage/scenario"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/workloads"
	"github.com/zabotage/zabotage/zk"
)

// trial is one run in progress. From form to finish it blocks only through the
// cluster's scheduler, so the same code serves both worlds.
type trial struct {
	Outcome
	opts Settings
	recording
	// stopped is set once FailFast has ended the faults.
	stopped  atomic.Bool
	brokeOff error

	cluster   cluster.Cluster
	sched     sched.Scheduler
	running   runningTime
	monitor   monitor
	server    cluster.Server
	nemesis   *nemesis.Nemesis
	apps      *app.Fleet // nil if the scenario has none
	rarePaths map[string]int
	// leftOut are the kinds of fault that were taken out of the scenario.
	leftOut []string
}

func newTrial(drawn *scenario.Scenario, opts Settings) *trial {
	return &trial{Outcome: Outcome{Scenario: drawn}, opts: opts}
}

func (t *trial) simulated() bool { return t.opts.On == Sim }

func (t *trial) execute(ctx context.Context) (*Outcome, error) {
	t.leaveOutAsAsked()
	runIn := t.inDocker
	if t.simulated() {
		runIn = t.inSimulator
	}
	err := runIn(ctx)
	if ctx.Err() != nil {
		err = ctx.Err() // whatever else went wrong followed from that
	}
	if t.recorder == nil {
		return nil, err
	}
	r := t.Result
	r.Scenario, r.Seed, r.On = t.Scenario.Name, *t.Scenario.Seed, t.opts.On
	r.Server, r.ServerVersion = t.opts.Server, t.server.Version
	r.RarePaths, r.Interrupted = t.rarePaths, ctx.Err() != nil
	r.LeftOut, r.TriggersFired = t.leftOut, t.script.Fired
	r.Notes = append(r.Notes, t.opts.Notes...)
	if t.brokeOff != nil && !r.Interrupted {
		r.Notes = append(r.Notes, "The run broke off: "+t.brokeOff.Error())
	}
	if r.FailFast = t.stopped.Load(); r.FailFast {
		r.Notes = append(r.Notes, "The faults were ended at the first violation.")
	}
	o := t.Outcome // a copy, which does not keep the judge alive
	return &o, err
}

// end closes the history, if there is one, and has it judged. What goes wrong later, such as in removing the containers, takes nothing from the verdict.
func (t *trial) end(ctx context.Context, err error) error {
	if t.brokeOff = err; t.recorder == nil {
		return err
	}
	t.opts.Status.Update("Judging the last operations")
	err = errors.Join(err, t.endRecording(err == nil && ctx.Err() == nil))
	t.Result = t.verdict()
	return err
}

func (t *trial) spec() cluster.Spec {
	s := t.Scenario
	var events []cluster.Event
	for _, step := range s.Script {
		if step.When.Event != "" {
			events = append(events, step.When.Event)
		}
	}
	ops := map[zk.Op]string{}
	for _, kind := range workloads.Kinds() {
		if slices.ContainsFunc(s.Workloads, func(w scenario.Workload) bool { return w.Kind == kind.Name }) {
			for _, op := range kind.Needs {
				ops[op] = "the workload " + kind.Name
			}
		}
	}
	return cluster.Spec{
		Events: events, Ops: ops, Upgrade: cluster.Upgrade(s.Upgrade),
		Nodes: s.Nodes, Observers: s.Observers, Config: s.ServerConfig(), Needs: nemesis.Needs(s.Script), Seed: *s.Seed, Monitor: &t.monitor, Trace: t.opts.Trace,
	}
}

// conduct takes a started cluster through the whole run.
func (t *trial) conduct(ctx context.Context, c cluster.Cluster) error {
	t.cluster, t.sched = c, c.Scheduler()
	if err := t.form(ctx); err != nil {
		// In the simulator nothing but the server can be to blame, and the incident says how.
		if t.simulated() && t.monitor.firstIncident() != "" {
			return t.record()
		}
		return err
	}
	if err := t.record(); err != nil {
		return err
	}
	defer t.measureStalls(ctx)()
	clients, err := t.startClients(ctx)
	if err != nil {
		if t.monitor.firstIncident() != "" && ctx.Err() == nil {
			return nil
		}
		return err
	}
	defer clients.Abort()
	defer t.stopApps(ctx)
	working, err := t.startApps(ctx)
	if working {
		err = t.disturb(ctx)
	}
	if err != nil {
		return err
	}
	t.faultsOver()
	t.finish(ctx, clients)
	return ctx.Err()
}

func (t *trial) claims() []string {
	claims := slices.Concat(t.server.Claims, t.Scenario.Claims)
	if skip := t.Scenario.Config["skipACL"]; skip == "yes" {
		claims = append(claims, history.SkipsACLs)
	}
	if t.opts.Exec != "" || len(StepCommands(t.Scenario)) > 0 {
		claims = append(claims, history.SharedTree)
	}
	slices.Sort(claims)
	return slices.Compact(claims)
}

func (t *trial) workloads() []workloads.Spec {
	specs := make([]workloads.Spec, len(t.Scenario.Workloads))
	for i, w := range t.Scenario.Workloads {
		specs[i] = workloads.Spec(w)
	}
	return specs
}

func (t *trial) startClients(ctx context.Context) (*workloads.Running, error) {
	ctx, cancel := t.sched.WithTimeout(ctx, t.patience())
	defer cancel()
	return workloads.Start(ctx, workloads.Env{
		Scheduler: t.sched, Addresses: t.cluster.Addresses(), Recorder: t.recorder, Seed: *t.Scenario.Seed,
		Tick: t.Scenario.Tick(), Claims: t.claims(), Lacks: t.server.Lacks,
		Ran: t.ran, ReapEvery: t.reapEvery(), Lookouts: t.mayCutOff(),
	}, t.workloads())
}

// disturb plays the faults, and leaves them all healed.
func (t *trial) disturb(ctx context.Context) (err error) {
	defer t.watch(ctx)()
	defer t.playCommands()()
	if t.apps != nil {
		defer t.stopFaultsWhen(t.appsBroke)()
	}
	if t.opts.Exec != "" {
		err = t.disturbCommand(ctx)
	} else {
		t.script, err = t.nemesis.Run(ctx, t.Scenario.Script, t.Scenario.Duration)
	}
	if err != nil {
		return fmt.Errorf("inject faults: %w", err)
	}
	switch {
	case t.stopped.Load():
	case t.script.Unfinished != "":
		t.doubt("The script did not run to its end: " + t.script.Unfinished + ".")
	case t.nothingIsLeft():
		t.doubt("Every fault of the plan was left out.")
	case t.opts.NeedsTrigger && t.script.Fired == 0:
		t.doubt("No trigger fired, so this did not repeat the saved run.")
	}
	return nil
}
