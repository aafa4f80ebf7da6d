package sim

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
)

// Servers are at rest when nothing is on its way between them, and no disk is busy. Only a timer can then
// move them, so whatever they have left undone has been forgotten. The next heartbeat or request would
// usually hide that, and a client would see no more than a pause.

const (
	looksPerTick = 4
	// mostStrandedLooks allows for a node that a leader has turned away, and that waits for a heartbeat before it asks again.
	mostStrandedLooks = looksPerTick
)

// patrol looks at the ensemble several times a tick.
func (w *promises) patrol() {
	c := w.cluster
	if w.waived {
		return
	}
	w.looks++
	w.patrolTimer.Reset(c.machines[0].config.Tick / looksPerTick)
	if c.rehearsal != nil {
		return
	}
	w.resting = w.resting[:0]
	for _, m := range c.machines {
		if p := m.process; p.steadyFor(2 * m.config.Tick) {
			if w.checkLinks(p); p.isIdle() {
				w.resting = append(w.resting, p)
			}
		}
	}
	// Taking one out can unsettle those that are linked to it.
	for {
		restless := slices.IndexFunc(w.resting, w.mayBeMoved)
		if restless < 0 {
			break
		}
		w.resting = slices.Delete(w.resting, restless, restless+1)
	}
	for i, p := range w.resting {
		if !p.status.Serving() {
			w.checkStranded(p)
		} else if (w.looks+i)%2 == 0 {
			w.checkFinished(p)
		}
	}
	if len(w.resting) > 0 && w.dice.percent(5) {
		w.census(oneOf(w.dice, w.resting...))
	}
}

func (p *process) isIdle() bool {
	return p.jobs == p.snapshotJobs && len(p.inputs) == 0 && !p.board.HasNews()
}

// mayBeMoved reports whether a process has a link that is busy or unsound, or that leads to one that is not at rest.
func (w *promises) mayBeMoved(p *process) bool {
	for id := range p.peers {
		if link := p.peers[id].link; link != nil && !p.hasGivenUpOn(id) {
			s, far := link.socket, p.linkedTo(id)
			if far == nil || s.backlog() > 0 || s.far.backlog() > 0 || len(s.route.damage)+len(s.back.damage) > 0 || !slices.Contains(w.resting, far) {
				return true
			}
		}
	}
	return false
}

// hasGivenUpOn reports whether a peer has missed so many heartbeats that an election must go on without it, though its link is still open.
func (p *process) hasGivenUpOn(id int) bool {
	return p.looking && p.cluster.now()-p.peers[id].heard > 2*p.config.Tick
}

// linkedTo returns the process at the other end of a link that both hold open, or nil.
func (p *process) linkedTo(id int) *process {
	near := p.peers[id].link
	if near == nil || !near.socket.open() || !near.socket.far.open() {
		return nil
	}
	far := near.socket.far.owner.(*stream)
	if far.process.peers[p.config.ID].link != far {
		return nil
	}
	return far.process
}

// checkStranded is for a node that does not serve. It must not be in touch with a leader, or with a quorum that could elect one.
func (w *promises) checkStranded(p *process) {
	group, led, serving, clique := []int{p.config.ID}, false, false, true
	for id := range p.peers {
		if far := p.linkedTo(id); far != nil && !p.hasGivenUpOn(id) {
			clique = clique && !slices.ContainsFunc(group, func(other int) bool { return far.linkedTo(other) == nil || far.hasGivenUpOn(other) })
			led, serving = led || far.leads(), serving || far.status.Serving()
			group = append(group, id)
		}
	}
	// After an upgrade to another tickTime, sound peers may take each other for silent.
	if w.cluster.retunes || !led && (serving || !clique || !w.cluster.progress.isQuorum(group)) {
		p.strandedLooks = 0
	} else if p.strandedLooks++; p.strandedLooks > mostStrandedLooks {
		w.broken(ruleLeftWaiting, "Node %d served no client, though nodes %v had sound links and nothing to do.", p.config.ID, group)
	}
}

func (p *process) leads() bool { return server.Role(p.status.Role) == server.Leader }

// checkFinished is for a node that serves. It must be up to date, and owe nobody an answer.
func (w *promises) checkFinished(p *process) {
	status, conns := p.node.Status(), p.node.Connections()
	undone := func(what string) {
		w.broken(ruleLeftWaiting, "Node %d had nothing to wait for, and %s.", p.config.ID, what)
	}
	leader := p
	if !p.leads() {
		leader = p.linkedTo(status.Leader)
	}
	_, _, unread := p.board.Counts()
	switch {
	case leader == nil || !leader.leads() || leader.status.Epoch != status.Epoch:
		undone("served without a leader")
	case p.leads() && !p.isQuorum(func(id int) bool { return p.linkedTo(id) != nil }):
		undone("led without a quorum")
	case status.Zxid != leader.node.LastLogged():
		undone("had not applied all that was proposed")
	case p.config.Reconfig && len(p.node.Electorates()) > 1:
		undone("still went by two memberships")
	case status.Outstanding+status.PendingSyncs > 0,
		unread == 0 && slices.ContainsFunc(conns, func(c server.ConnStatus) bool { return c.Queued > 0 || c.Session == 0 }):
		undone("had not answered a client")
	}
	w.checkChores(p, status, conns)
}

// checkLinks holds a node to its heartbeats, and to giving up on a peer that has none.
func (w *promises) checkLinks(p *process) {
	now, tick := w.cluster.now(), p.config.Tick
	late := max(tick/2, time.Millisecond) + tick/8 + w.cluster.options.TurnTime
	for id := range p.peers {
		switch to := &p.peers[id]; {
		case to.link == nil || !to.link.socket.open():
		case now-to.spoke > late:
			w.neglected(p, "sent node %d nothing for %v", id, now-to.spoke)
		case now-max(to.heard, p.upsetAt) > time.Duration(p.config.SyncLimit)*tick+late:
			w.neglected(p, "kept its link to node %d, which had been silent for %v", id, now-to.heard)
		}
	}
}
