package nemesis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/sched"
)

// player is one playing of a script.
type player struct {
	*Nemesis
	// playing ends when the script's time is up, and every fault then heals.
	playing context.Context
	began   time.Duration
	tasks   *sched.Group
	// triggers are the ordered steps' triggers that no step has waited for yet.
	triggers []*pendingTrigger
}

// pendingTrigger is raised once its fault is in place, or its time has run out.
type pendingTrigger struct {
	settled sched.Signal
	when    Trigger
	fired   bool
}

func (p *player) sleep(d time.Duration) bool { return p.sched.Sleep(p.playing, max(d, 0)) == nil }

func (p *player) sleepUntil(at time.Duration) bool { return p.sleep(p.began + at - p.sched.Now()) }

func (p *player) playTimed(script []Step) {
	var heldBack time.Duration
	met := map[Kind]bool{}
	for _, step := range script {
		first := step.Kind != "" && !met[step.Kind]
		met[step.Kind] = true
		switch {
		case step.At == 0:
		case !p.sleepUntil(step.At + heldBack):
			if first { // or the history would not show that its kind was planned
				p.recordMiss(step.Fault, "the run ended before it was due")
			}
		case step.Until == "":
			p.tasks.Go(func() { p.play(step) })
		default:
			// A respite that does not come is no failure: the faults simply go on.
			began := p.sched.Now()
			_ = p.await(step)
			heldBack += p.sched.Now() - began
		}
	}
}

func (p *player) playOrdered(script []Step) {
	problem := ""
	number := 0
	for _, step := range script {
		if step.At > 0 || p.playing.Err() != nil {
			continue
		}
		number++
		p.locked(func() { p.waiting = p.awaited(step, number) })
		if problem = p.play(step); problem != "" {
			problem = fmt.Sprintf("ordered step %d: %s", number, problem)
			break
		}
	}
	if problem == "" {
		p.locked(func() { p.waiting = p.awaited(Step{Until: UntilFired}, number) })
		problem = p.awaitTriggers()
	}
	p.locked(func() { p.outcome.Unfinished, p.waiting = problem, "" })
}

// awaited words what an ordered step will wait for, if it is one that waits for the servers.
func (p *player) awaited(step Step, number int) string {
	what := ""
	switch {
	case step.Until == UntilFired && len(p.triggers) > 0:
		what = fmt.Sprintf("the trigger %s to fire", p.triggers[0].when)
	case step.Until == UntilOperations:
		what = english.Plural(max(step.Count, 1), "operation", "")
	case step.Until == UntilLeader, slices.Contains(step.Target.Parts(), Leader) && step.Until == "":
		what = "a leader"
	case step.Until == UntilServing:
		what = fmt.Sprintf("target %s to serve", cmp.Or(step.Target, All))
	default:
		return ""
	}
	return fmt.Sprintf("step %d waits for %s", number, what)
}

// play returns once the step is in place, or says why it could not be.
func (p *player) play(step Step) (problem string) {
	switch {
	case step.onReplica():
		p.playOnReplica(step.Fault)
	case step.Kind != "" && !step.When.IsZero():
		p.arm(step)
	case step.Kind != "":
		nodes := p.aim(step)
		if len(nodes) == 0 {
			problem = fmt.Sprintf("no node was %s", step.Target)
			p.recordMiss(step.Fault, problem)
			return problem
		}
		p.inject(step.Fault, nodes, nil)
	case step.Name != "":
		if len(p.aim(step)) == 0 {
			return fmt.Sprintf("no node was %s", step.Target)
		}
	case step.Heal != "":
		if step.Heal == All {
			p.healReplicas()
		}
		p.heal(p.observe(step.Heal, nil).candidates(step.Heal))
	case step.Until != "":
		if problem = p.await(step); !step.Optional {
			return problem
		}
	default:
		p.sleep(step.Wait.Min)
	}
	return ""
}

// aim chooses the step's nodes, waiting for a leader if it needs one, and gives them the step's name.
func (p *player) aim(step Step) []int {
	needsLeader := slices.Contains(step.Target.Parts(), Leader) || step.Name != "" && step.Target.dependsOnRoles()
	var c chooser
	p.poll(p.patience(step), func() bool {
		c = p.observe(step.Target, step.Order)
		return c.leader != 0 || !needsLeader
	})
	if needsLeader && c.leader == 0 {
		return nil
	}
	if step.Name != "" {
		for _, name := range slices.Sorted(maps.Keys(c.names)) {
			if name != step.Name {
				c.taken = append(c.taken, c.names[name]...)
			}
		}
	}
	nodes := c.choose(step.Target)
	p.name(step.Name, nodes)
	return nodes
}

func (p *player) name(name string, nodes []int) {
	if name != "" {
		p.locked(func() { p.names[name] = nodes })
	}
}

// patience is how long a step waits for a leader, a trigger or a condition.
func (p *player) patience(step Step) time.Duration {
	if step.At > 0 && step.Until == "" {
		return cmp.Or(step.Within.Min, 10*p.ensemble.SyncLimit)
	}
	return cmp.Or(step.Within.Min, max(time.Minute, 20*p.ensemble.SyncLimit))
}

// poll reports whether the condition came true in time.
func (p *player) poll(patience time.Duration, condition func() bool) bool {
	deadline := p.sched.Now() + patience
	for !condition() {
		if p.sched.Now() >= deadline || !p.sleep(min(p.ensemble.Tick/4, 50*time.Millisecond)) {
			return false
		}
	}
	return true
}

func (n *Nemesis) chooser(order []int) chooser {
	n.mu.Lock()
	defer n.mu.Unlock()
	return chooser{Ensemble: n.ensemble, order: order, names: maps.Clone(n.names)}
}

// observe returns a chooser that knows the servers' roles, if the target depends on them.
func (n *Nemesis) observe(t Target, order []int) chooser {
	c := n.chooser(order)
	if !t.dependsOnRoles() {
		return c
	}
	c.serving = map[int]bool{}
	statuses := n.statuses(c.ranked())
	for i, status := range statuses {
		c.serving[i+1] = status.Serving()
		// A deposed leader may not know it yet, so the newest epoch decides.
		if status.Role == cluster.Leader && (c.leader == 0 || status.Epoch > statuses[c.leader-1].Epoch) {
			c.leader = i + 1
		}
	}
	return c
}

// statuses is indexed by node less one. It asks only the given nodes, and not those that cannot answer.
func (n *Nemesis) statuses(ids []int) []cluster.Status {
	statuses := make([]cluster.Status, len(n.nodes))
	_ = n.each(ids, func(node *node) error {
		if down, paused := node.held(); !down && !paused {
			statuses[node.id-1] = n.cluster.Status(n.context(), node.id)
		}
		return nil
	})
	return statuses
}

func (p *player) await(step Step) (problem string) {
	if step.Until == UntilFired {
		return p.awaitTriggers()
	}
	target := cmp.Or(step.Target, All)
	nodes := p.observe(target, nil).candidates(target)
	before, _, _ := p.recorder.Counts()
	met := func() bool {
		if step.Until == UntilOperations {
			ok, _, _ := p.recorder.Counts()
			return ok-before >= max(step.Count, 1)
		}
		statuses := p.statuses(nodes)
		if step.Until == UntilLeader {
			return slices.ContainsFunc(nodes, func(id int) bool { return statuses[id-1].Role == cluster.Leader })
		}
		// A follower whose leader vanished serves on for a while, in an epoch that the others have left.
		return !slices.ContainsFunc(nodes, func(id int) bool {
			return !statuses[id-1].Serving() || statuses[id-1].Epoch != statuses[nodes[0]-1].Epoch
		})
	}
	if p.poll(p.patience(step), met) {
		return ""
	}
	return fmt.Sprintf("waited %s in vain for \"until: %s\"", p.patience(step), step.Until)
}

func (p *player) awaitTriggers() (problem string) {
	for _, t := range p.triggers {
		_ = t.settled.Wait(context.Background())
		if !t.fired && problem == "" {
			problem = fmt.Sprintf("the trigger %s never fired", t.when)
		}
	}
	p.triggers = nil
	return problem
}

// heal ends every fault that is in place on the nodes.
func (p *player) heal(nodes []int) {
	var faults []*activeFault
	p.locked(func() { faults = slices.Clone(p.active) })
	group := sched.NewGroup(p.sched)
	for _, f := range faults {
		group.Go(func() { f.release(nodes) })
	}
	_ = group.Wait(context.Background())
}
