package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/zabd/streams"
	"github.com/zabotage/zabotage/sched"
)

// progress demands that a healthy quorum serves, though the other nodes stay
// away. It needs only what a server tells any operator, so NoInvariants leaves it on.
type progress struct {
	cluster *Cluster
	// timer fires when nothing has been done to the ensemble for patience.
	timer    *sched.Timer
	patience time.Duration
	excused  bool
}

func newProgress(c *Cluster) *progress {
	config := &c.machines[0].config
	// Long enough for dead links to be noticed and dialled again, and for one attempt at an epoch to time out.
	limits := time.Duration(config.InitLimit+config.SyncLimit) * config.Tick
	p := &progress{cluster: c, patience: 2*limits + mostBackoff*c.options.Retransmit + streams.GreetingTimeout(config)}
	if config.Reconfig {
		p.patience += streams.NewPauses(config, config.ID+1).Longest
	}
	p.timer = c.scheduler.NewTimer(p.check)
	return p
}

// disturbed starts the wait afresh.
func (p *progress) disturbed() { p.timer.Reset(p.patience) }

func (p *progress) check() {
	c := p.cluster
	// An ensemble that never formed is the runner's to report.
	if p.excused || c.rehearsal != nil || len(c.invariants.leaders) == 0 {
		return
	}
	p.disturbed()
	quorum := p.healthyQuorum()
	for _, id := range quorum {
		m := c.machines[id-1]
		if !m.process.status.Serving() && m.lastServed < c.now()-p.patience {
			p.excused = true
			c.monitor.InvariantBroken(c.now(), history.NeverRecovered, fmt.Sprintf(
				"Nodes %v were a healthy quorum for %v, and node %d served no client in all that time.", quorum, p.patience, id))
			return
		}
	}
}

// healthyQuorum finds a majority of the voters that are well, reach each other
// without damage, and have no dealings with any other voter.
func (p *progress) healthyQuorum() []int {
	voters := p.possibleVoters()
	for _, first := range voters {
		group := slices.DeleteFunc(slices.Clone(voters), func(id int) bool { return !p.inTouch(first, id) })
		if p.isQuorum(group) && !slices.ContainsFunc(group, func(id int) bool { return !p.isWell(id, group) }) {
			return group
		}
	}
	return nil
}

func (p *progress) possibleVoters() []int {
	config := &p.cluster.machines[0].config
	if config.Reconfig {
		return slices.Concat(config.Voters, config.Observers)
	}
	return config.Voters
}

// isQuorum reports whether a group of running nodes is a majority of every membership that one of them goes by.
func (p *progress) isQuorum(group []int) bool {
	for _, id := range group {
		member := p.cluster.machines[id-1].process
		if member.node == nil || !member.isQuorum(func(other int) bool { return slices.Contains(group, other) }) {
			return false
		}
	}
	return len(group) > 0
}

func (p *progress) inTouch(a, b int) bool {
	c := p.cluster
	runs := func(id int) bool { return c.machines[id-1].process != nil && !c.machines[id-1].process.paused }
	return runs(a) && runs(b) && !c.network.routes[a][b].blocked() && !c.network.routes[b][a].blocked()
}

func (p *progress) isWell(id int, group []int) bool {
	m := p.cluster.machines[id-1]
	for _, other := range p.possibleVoters() {
		inGroup := slices.Contains(group, other)
		if inGroup && len(p.cluster.network.routes[id][other].damage) > 0 || !inGroup && p.inTouch(id, other) {
			return false
		}
	}
	return m.drive.isWell(p.cluster.now()-p.patience) && m.clock.skew.DriftPPM == 0
}
