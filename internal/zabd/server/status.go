package server

import (
	"time"

	"github.com/zabotage/zabotage/watch"
	"github.com/zabotage/zabotage/zk"
)

func (n *Node) role() Role {
	switch {
	case !n.serving():
		return Looking
	case n.sequencer != nil:
		return Leader
	case n.membership.observing:
		return Observing
	default:
		return Follower
	}
}

func (t *Traffic) answer(latency time.Duration) {
	if t.Answered == 0 || latency < t.MinLatency {
		t.MinLatency = latency
	}
	t.Answered++
	t.MaxLatency = max(t.MaxLatency, latency)
	t.TotalLatency += latency
}

// Status describes the node.
func (n *Node) Status() Status {
	counts := n.tree.Counts()
	status := Status{
		Role: n.role(), Epoch: n.epoch, Zxid: n.tree.Zxid(), Leader: n.leaderID,
		Members: n.Members(), Voters: len(n.zab.Voters()[0]),
		Nodes: counts.Nodes, Ephemerals: counts.Ephemerals, Sessions: counts.Sessions, DataBytes: counts.DataBytes,
		Watches: n.watches.Count(), Connections: len(n.conns), Outstanding: n.outstanding, Traffic: n.traffic,
	}
	if s := n.sequencer; s != nil {
		status.Learners, status.SyncedFollowers, status.SyncedObservers = n.zab.Learners()
		status.PendingSyncs = len(s.unconfirmed)
		status.LastProposal, status.MinProposal, status.MaxProposal = s.lastSize, s.minSize, s.maxSize
	}
	return status
}

// LastLogged is the zxid at the end of the log, committed or not.
func (n *Node) LastLogged() zk.Zxid { return n.zab.Last() }

// Connections describes the client connections, oldest first.
func (n *Node) Connections() []ConnStatus {
	var all []ConnStatus
	for _, c := range n.sortedConns() {
		status := ConnStatus{
			ID: c.id, Remote: c.remote, EstablishedMillis: c.establishedMillis, Queued: len(c.queue),
			LastOp: c.lastOp, LastXid: c.lastXid, LastZxid: c.lastZxid,
			LastReplyMillis: c.lastReplyMillis, LastLatency: c.lastLatency, Traffic: c.traffic,
		}
		if c.state == established {
			status.Session, status.Timeout = c.session, c.timeout
		}
		all = append(all, status)
	}
	return all
}

// Sessions describes every session of the ensemble, by id.
func (n *Node) Sessions() []SessionStatus {
	var all []SessionStatus
	for _, session := range n.tree.Sessions() {
		all = append(all, SessionStatus{ID: session.ID, Timeout: session.Timeout, Ephemerals: n.tree.Ephemerals(session.ID)})
	}
	return all
}

// Watches lists the watches. Each one's Watcher is a ConnID.
func (n *Node) Watches() []watch.Watch { return n.watches.All() }

// ResetServerStats zeroes the node's Traffic.
func (n *Node) ResetServerStats() { n.traffic = Traffic{} }

// ResetConnectionStats zeroes each connection's Traffic.
func (n *Node) ResetConnectionStats() {
	for _, c := range n.conns {
		c.traffic = Traffic{}
	}
}
