package sim

import (
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

// A server that drops a link, leaves its leader or steps down recovers, and so breaks no promise. These checks ask it for a reason.

// steadyFor reports whether a process has run for a while, unpaused and by a true clock. It may be nil.
func (p *process) steadyFor(d time.Duration) bool {
	return p != nil && p.node != nil && !p.paused && !p.stopping && p.clock.skew.DriftPPM == 0 && p.cluster.now()-p.upsetAt >= d
}

// noteSlowDisk counts a job that keeps a node from acknowledging in time.
func (p *process) noteSlowDisk() {
	if now := p.cluster.now(); p.writingSince != 0 && now-p.writingSince > p.config.Tick/2 {
		p.slowAt = now
	}
}

// calm reports whether nothing has lately befallen two processes that could make either time out.
func (w *promises) calm(a, b *process) bool {
	if !w.inTouch(a, b) {
		return false
	}
	a.noteSlowDisk()
	b.noteSlowDisk()
	return w.cluster.now()-max(a.slowAt, b.slowAt) >= w.lately(a)
}

// lately is how long a fault may go on to cause timeouts.
func (w *promises) lately(p *process) time.Duration {
	return time.Duration(p.config.SyncLimit+2)*p.config.Tick + mostBackoff*w.cluster.options.Retransmit
}

// inTouch is calm, whatever the disks do.
func (w *promises) inTouch(a, b *process) bool {
	c, config := w.cluster, &a.config
	travel := c.options.Latency.Max + c.options.TurnTime
	if c.options.SpikePercent > 0 {
		travel += (spikeFactor - 1) * c.options.Latency.Max
	}
	if b == nil || c.retunes || 2*travel+config.Tick >= time.Duration(min(config.SyncLimit, config.InitLimit))*config.Tick {
		return false
	}
	for _, ends := range [...][2]*process{{a, b}, {b, a}} {
		route := &c.network.routes[ends[0].config.ID][ends[1].config.ID]
		if !ends[0].steadyFor(w.lately(a)) || len(route.damage) > 0 || c.now()-route.clearAt < w.lately(a) {
			return false
		}
	}
	return true
}

// expectedComplaints are the warnings that a client, or a history that is only behind, can cause.
var expectedComplaints = []server.Mark{server.MarkReconfigRefused, server.MarkConnectionAbused, server.MarkKeptOut, server.MarkStayingOut}

// logged hears each line of a server's log.
func (w *promises) logged(p *process, entry *logEntry) {
	if !w.binding(p) {
		return
	}
	switch mark := server.Mark(entry.text); {
	case mark == server.MarkLinkDropped:
		peer := w.cluster.machines[entry.value("peer").Int64()-1].process
		if entry.value("reason").String() != "silent for too long" || w.calm(p, peer) {
			w.broken(ruleNeedlessUpset, "Node %d dropped its link to a sound peer: %v.", p.config.ID, entry)
		}
	case mark == server.MarkReconfigProposed:
		p.changedAt = p.chores.now
	case mark == server.MarkSessionExpired:
		named := func(s server.SessionStatus) bool { return s.ID.String() == entry.value("session").String() }
		if p.isUpToDate() && !slices.ContainsFunc(p.node.Sessions(), named) {
			w.broken(ruleNeedlessUpset, "Node %d expired a session that had ended: %v.", p.config.ID, entry)
		}
	case mark == server.MarkFilesKept && w.cluster.bareSnapshots:
	case entry.level >= slog.LevelWarn && !slices.Contains(expectedComplaints, mark):
		w.broken(ruleNeedlessUpset, "Node %d complained of a sound ensemble: %v.", p.config.ID, entry)
	}
}

func (p *process) isUpToDate() bool { return p.node.Status().Zxid == p.node.LastLogged() }

// allegiance is the leader that a node last chose or served under, and the epoch that it then led, if any.
type allegiance struct {
	leader int
	epoch  zk.Epoch
}

func (p *process) chooseLeader(id int) {
	p.allegiance = allegiance{leader: id}
	if leader := p.cluster.machines[id-1].process; leader != nil && leader.leads() {
		p.allegiance.epoch = leader.status.Epoch
	}
}

// leaves is called as a node gives up following, or is told to.
func (w *promises) leaves(p *process) {
	leader, epoch := p.linkedTo(p.allegiance.leader), p.allegiance.epoch
	superseded := slices.ContainsFunc(w.words, func(other word) bool { return other.led > epoch })
	if w.calm(p, leader) && leader.leads() && leader.status.Epoch == epoch && !superseded {
		w.broken(ruleNeedlessUpset, "Node %d parted from node %d, which led epoch %d, with no fault on either.", p.config.ID, leader.config.ID, epoch)
	}
}

// stepsDown is called as a leader stops serving, with the reason that it gave.
func (w *promises) stepsDown(p *process, reason server.Mark) {
	if !w.binding(p) {
		return
	}
	id, needless := p.config.ID, false
	switch reason {
	case server.MarkNewerEpoch:
	case server.MarkCounterWrap:
		needless = p.node.LastLogged().Counter() != math.MaxUint32 || !p.isUpToDate()
	case server.MarkRetired:
		// It is to wait a heartbeat for what it has proposed.
		needless = slices.Contains(slices.Concat(p.node.Electorates()...), id) || !p.isUpToDate() && p.chores.now-p.changedAt < p.config.Tick/2
	default:
		follows := func(other int) bool {
			f := p.linkedTo(other)
			return w.calm(p, f) && f.status.Serving() && f.allegiance == allegiance{id, p.status.Epoch}
		}
		// The one reason that it does not give is a disk that hangs.
		needless = p.isQuorum(follows) || reason != server.MarkQuorumLost && w.calm(p, p)
	}
	if needless {
		w.broken(ruleNeedlessUpset, "Node %d stopped leading epoch %d with no cause. Its last step was %q.", id, p.status.Epoch, reason)
	}
}
