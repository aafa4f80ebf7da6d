package sim

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

// tenure is the time in which a connection cannot yet have been silent for too long, by its server's clock.
type tenure struct {
	conn    server.ConnID
	session zk.SessionID
	until   time.Duration
	// cutShort is set if the server closes it in that time, while it serves and the session lives.
	cutShort bool
}

func (i *inspection) beginTenure(timeout time.Duration) {
	p := i.machines[i.config.ID-1].process
	if i.over || p == nil || p.node == nil {
		return
	}
	for _, c := range p.node.Connections() {
		if c.Session == i.session {
			i.tenure = &tenure{conn: c.ID, session: c.Session, until: p.chores.clients[c.ID].last + timeout}
			p.inspected = i.tenure
		}
	}
}

func (t *tenure) closed(p *process, conn server.ConnID) {
	if t != nil && t.conn == conn && p.node != nil && p.chores.now < t.until && p.node.Status().Role != server.Looking {
		t.cutShort = slices.ContainsFunc(p.node.Sessions(), func(s server.SessionStatus) bool { return s.ID == t.session })
	}
}
