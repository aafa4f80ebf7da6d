package sim

import (
	"context"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/sched"
)

// trigger fires once. It is armed while its nodes' boards hold it.
type trigger struct {
	cluster.Trigger
	owner *Cluster
	// victim is the process that set it off, which may take steps more steps before the reflex.
	victim *process
	steps  int
	fired  bool
	done   sched.Signal
}

// Arm sets a trigger, which fires on one node only.
func (c *Cluster) Arm(_ context.Context, spec cluster.Trigger) (cluster.Armed, error) {
	sign, err := zabd().Resolve(spec)
	if err != nil {
		return nil, err
	}
	t := &trigger{Trigger: spec, owner: c, done: c.scheduler.NewSignal()}
	for _, node := range spec.Nodes {
		m, err := c.machine(node)
		if err == nil {
			err = m.triggers.Add(t, sign)
		}
		if err != nil {
			t.disarm()
			return nil, err
		}
	}
	return t, nil
}

func (t *trigger) Wait(ctx context.Context) ([]int, error) {
	if !t.fired {
		_ = t.done.Wait(ctx) // the end of ctx only means that it did not fire
	}
	t.disarm()
	if t.victim == nil {
		return nil, nil
	}
	t.fire()
	return []int{t.victim.config.ID}, nil
}

func (t *trigger) disarm() {
	for _, m := range t.owner.machines {
		m.triggers.Remove(t)
	}
}

func (t *trigger) fire() {
	if t.fired {
		return
	}
	t.fired = true
	switch t.Reflex {
	case cluster.KillNode:
		t.victim.kill()
	case cluster.PauseNode:
		t.victim.pause()
	}
	t.done.Raise()
}

// setOff lights the fuse of the trigger that this process has tripped, if there is one.
func (p *process) setOff(t *trigger) {
	if t == nil {
		return
	}
	c := p.cluster
	t.disarm()
	t.victim, t.steps = p, p.dice.IntN(max(c.options.ReflexSteps, 0)+1)
	if t.steps == 0 {
		t.fire()
		return
	}
	p.fuses = append(p.fuses, t)
	// A node that has gone quiet is hit all the same.
	c.scheduler.AfterFunc(p.config.Tick/2, t.fire)
}

// step comes before each effect and file-system call, and reports whether the process is alive to make it.
func (p *process) step() bool {
	if len(p.fuses) > 0 {
		p.fuses = slices.DeleteFunc(p.fuses, func(t *trigger) bool {
			if t.steps--; t.steps < 0 {
				t.fire()
			}
			return t.fired
		})
	}
	return !p.dead
}
