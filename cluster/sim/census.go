package sim

import (
	"slices"

	"github.com/zabotage/zabotage/internal/zabd/server"
)

// census compares the totals that a node gives operators with its own lists. It is taken between turns.
func (w *promises) census(p *process) {
	if w.waived || p.node == nil || p.inTurn {
		return
	}
	status, conns, sessions, watches := p.node.Status(), p.node.Connections(), p.node.Sessions(), p.node.Watches()
	var ephemerals, queued, orphans, unknown int
	for _, session := range sessions {
		ephemerals += len(session.Ephemerals)
	}
	for _, c := range conns {
		queued += c.Queued
		if c.Session != 0 && !slices.ContainsFunc(sessions, func(s server.SessionStatus) bool { return s.ID == c.Session }) {
			unknown++
		}
	}
	for _, watch := range watches {
		if !slices.ContainsFunc(conns, func(c server.ConnStatus) bool { return c.ID == server.ConnID(watch.Watcher) }) {
			orphans++
		}
	}
	_, links, _ := p.board.Counts()
	for _, count := range []struct {
		what         string
		given, found int
	}{
		{"connections", status.Connections, len(conns)}, {"sessions", status.Sessions, len(sessions)},
		{"watches", status.Watches, len(watches)}, {"ephemeral nodes", status.Ephemerals, ephemerals},
		{"watches without a connection", 0, orphans}, {"connections without a session", 0, unknown},
		{"requests in flight", status.Outstanding, min(status.Outstanding, queued)},
		{"learners", status.Learners, min(max(status.Learners, status.SyncedFollowers+status.SyncedObservers), links)},
	} {
		if count.given != count.found {
			w.broken(ruleMiscounted, "Node %d counts %d %s, and has %d.", p.config.ID, count.given, count.what, count.found)
			return
		}
	}
}
