package sim

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

// count is a figure that a node gives, and the range that it must lie in.
type count struct {
	what               string
	given, least, most int64
}

func exactly[T int | int64](what string, given, found T) count {
	return within(what, given, found, found)
}

func within[T int | int64 | time.Duration](what string, given, least, most T) count {
	return count{what, int64(given), int64(least), int64(most)}
}

// census compares the totals that a node gives operators with its own lists, and with what its driver saw. It is taken between turns.
func (w *promises) census(p *process) {
	if w.waived || p.node == nil || p.inTurn {
		return
	}
	status, conns := p.node.Status(), p.node.Connections()
	for _, c := range slices.Concat(holdings(p, status, conns), traffic(p, status, conns), office(p, status)) {
		if c.given < c.least || c.given > c.most {
			w.broken(ruleMiscounted, "Node %d gives %d for its %s, where %d to %d would fit.", p.config.ID, c.given, c.what, c.least, c.most)
			return
		}
	}
	w.checkChores(p, status, conns)
}

// lastCensus is for a node that is about to be killed, and so has no more use for its statistics.
func (w *promises) lastCensus(p *process) {
	if w.census(p); w.waived || p.node == nil || p.inTurn {
		return
	}
	p.node.ResetServerStats()
	p.node.ResetConnectionStats()
	counts := func(c server.ConnStatus) bool { return c.Traffic != server.Traffic{} }
	if p.node.Status().Traffic != (server.Traffic{}) || slices.ContainsFunc(p.node.Connections(), counts) {
		w.broken(ruleMiscounted, "Node %d kept statistics that it was told to reset.", p.config.ID)
	}
}

func holdings(p *process, status server.Status, conns []server.ConnStatus) []count {
	sessions, watches := p.node.Sessions(), p.node.Watches()
	var ephemerals, queued, orphans, strays int
	unattended := map[zk.SessionID]bool{}
	for _, session := range sessions {
		ephemerals += len(session.Ephemerals)
		unattended[session.ID] = true
	}
	for _, c := range conns {
		if queued += c.Queued; c.Session != 0 && !unattended[c.Session] {
			strays++
		}
		delete(unattended, c.Session)
	}
	for _, watch := range watches {
		if !slices.ContainsFunc(conns, func(c server.ConnStatus) bool { return c.ID == server.ConnID(watch.Watcher) }) {
			orphans++
		}
	}
	// The board may have dropped some that the node has yet to hear of.
	sockets, dropped := p.board.Clients(), 0
	if p.board.HasNews() {
		dropped = len(conns)
	}
	return []count{
		exactly("connections", status.Connections, len(conns)), exactly("sessions", status.Sessions, len(sessions)),
		exactly("watches", status.Watches, len(watches)), exactly("ephemeral nodes", status.Ephemerals, ephemerals),
		exactly("watches without a connection", orphans, 0), exactly("connections without a session of their own", strays, 0),
		within("requests in flight", status.Outstanding, 0, queued),
		within("connections, beside its sockets", len(conns), sockets, sockets+dropped),
	}
}

func traffic(p *process, status server.Status, conns []server.ConnStatus) (counts []count) {
	var answered, received int64
	for _, c := range conns {
		answered, received = answered+c.Answered, received+c.Received
		counts = append(counts,
			exactly("frames sent on a connection", c.Sent, p.chores.clients[c.ID].frames),
			exactly("frames received on a connection, less the handshake", c.Received-1, c.Answered+int64(c.Queued)),
			within("last latency on a connection", c.LastLatency, c.MinLatency, c.MaxLatency))
		if c.Answered > 0 {
			counts = append(counts,
				within("last latency on a connection", c.LastLatency, status.MinLatency, status.MaxLatency),
				within("last zxid on a connection", int64(c.LastZxid), 0, int64(status.Zxid)),
				within("last reply's time on a connection", c.LastReplyMillis, 1, int64(never)))
		}
	}
	others := time.Duration(status.Answered - 1)
	return append(counts,
		exactly("frames sent", status.Sent, p.chores.frames),
		within("frames received", status.Received, max(received, status.Answered), int64(never)),
		within("requests answered", status.Answered, answered, status.Sent),
		within("total latency", status.TotalLatency, status.MaxLatency+others*status.MinLatency, status.MinLatency+others*status.MaxLatency))
}

func office(p *process, status server.Status) []count {
	_, links, _ := p.board.Counts()
	counts := []count{within("learners", status.Learners, status.SyncedFollowers+status.SyncedObservers, links)}
	if !p.config.Reconfig {
		counts = append(counts, exactly("voters", status.Voters, len(p.config.Voters)))
	}
	if status.Role != server.Leader {
		return counts
	}
	if !p.config.Reconfig {
		counts = append(counts,
			within("followers", status.SyncedFollowers, len(p.config.Voters)/2, len(p.config.Voters)-1),
			within("observers", status.SyncedObservers, 0, len(p.config.Observers)))
	}
	if p.node.LastLogged().Epoch() == status.Epoch {
		counts = append(counts, within("last proposal's size", status.LastProposal, status.MinProposal, status.MaxProposal),
			within("smallest proposal's size", status.MinProposal, 1, status.MaxProposal))
	}
	return append(counts, exactly("leader", status.Leader, p.config.ID))
}
