package nemesis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/zabotage/zabotage/cluster"
)

// String says in words what the trigger waits for.
func (t Trigger) String() string {
	switch {
	case t.Skip > 0:
		first := t
		first.Skip = 0
		return fmt.Sprintf("%s for the %s time", first, humanize.Ordinal(t.Skip+1))
	case t.File != "":
		return fmt.Sprintf("%s %s", t.File, t.action())
	case t.Log != "":
		return fmt.Sprintf("log line %q", t.Log)
	}
	return string(t.Event)
}

func (t Trigger) action() cluster.FileAction {
	if t.File == "" {
		return ""
	}
	return cmp.Or(t.Action, cluster.FileWritten)
}

// reflex is the part of the fault that the cluster does on the spot.
func (f Fault) reflex() cluster.Reflex {
	if !f.After.IsZero() {
		return ""
	}
	return f.Kind.info().reflex
}

// arm returns once the step's trigger is in place. Its fault follows by itself.
func (p *player) arm(step Step) {
	pending := &pendingTrigger{settled: p.sched.NewSignal(), when: step.When}
	if step.At == 0 {
		p.triggers = append(p.triggers, pending)
	}
	watched := p.observe(step.Target, nil).candidates(step.Target)
	if len(watched) == 0 {
		p.recordMiss(step.Fault, fmt.Sprintf("no node was %s", step.Target))
		pending.settled.Raise()
		return
	}
	armed, err := p.cluster.Arm(p.context(), cluster.Trigger{
		Nodes: watched, Event: step.When.Event, File: step.When.File, FileAction: step.When.action(), Log: step.When.Log,
		Skip: step.When.Skip, Reflex: step.reflex(),
	})
	if err != nil {
		p.fail(fmt.Errorf("trigger %s: %w", step.When, err))
		pending.settled.Raise()
		return
	}
	p.locked(func() { p.outcome.Armed++ })
	p.tasks.Go(func() {
		pending.fired = p.awaitFiring(step, armed)
		pending.settled.Raise()
	})
}

func (p *player) awaitFiring(step Step, armed cluster.Armed) bool {
	ctx, cancel := p.sched.WithTimeout(p.playing, p.patience(step))
	defer cancel()
	fired, err := armed.Wait(ctx)
	if err != nil && ctx.Err() == nil {
		p.fail(fmt.Errorf("trigger %s: %w", step.When, err))
	}
	if len(fired) == 0 {
		p.recordMiss(step.Fault, "its trigger never fired")
		return false
	}
	p.locked(func() { p.outcome.Fired++ })
	p.name(step.Name, fired)
	if !step.After.IsZero() && !p.sleep(step.After.Min) {
		p.recordMiss(step.Fault, "the run ended just after its trigger fired")
		return true
	}
	c := p.observe(step.Also, step.Order)
	c.taken = fired
	nodes := union(slices.Clone(fired), c.choose(step.Also)...)
	if len(step.Order) > 0 {
		nodes = without(c.ranked(), without(c.ranked(), nodes))
	}
	p.inject(step.Fault, nodes, fired)
	return true
}

// MarshalYAML writes a trigger on an event as that one word.
func (t Trigger) MarshalYAML() (any, error) {
	if t == (Trigger{Event: t.Event}) {
		return string(t.Event), nil
	}
	type fields Trigger
	return fields(t), nil
}
