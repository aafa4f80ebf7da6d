package sim

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/sched"
)

// trigger fires once. It is armed while the cluster lists it.
type trigger struct {
	cluster.Trigger
	owner   *Cluster
	pattern *regexp.Regexp
	// victim is the process that set it off, which may take steps more steps before the reflex.
	victim *process
	steps  int
	fired  bool
	done   sched.Signal
}

// Arm sets a trigger, which fires on one node only.
func (c *Cluster) Arm(_ context.Context, spec cluster.Trigger) (cluster.Armed, error) {
	for _, node := range spec.Nodes {
		if _, err := c.machine(node); err != nil {
			return nil, err
		}
	}
	if _, err := path.Match(spec.File, ""); err != nil {
		return nil, fmt.Errorf("the trigger's file %q: %w", spec.File, err)
	}
	t := &trigger{Trigger: spec, owner: c, done: c.scheduler.NewSignal()}
	if spec.Log != "" {
		var err error
		if t.pattern, err = regexp.Compile(spec.Log); err != nil {
			return nil, fmt.Errorf("the trigger's log pattern: %w", err)
		}
	}
	c.triggers = append(c.triggers, t)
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
	t.owner.triggers = slices.DeleteFunc(t.owner.triggers, func(other *trigger) bool { return other == t })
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

// offer sets off the first trigger on this node that matches. Any others wait for
// the next time, so that two alike can hit two nodes, or one node twice.
func (p *process) offer(matches func(*trigger) bool) {
	c := p.cluster
	index := slices.IndexFunc(c.triggers, func(t *trigger) bool {
		return slices.Contains(t.Nodes, p.config.ID) && matches(t)
	})
	if index < 0 || p.dead {
		return
	}
	t := c.triggers[index]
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
