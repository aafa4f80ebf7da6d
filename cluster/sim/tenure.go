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

// noteHandshake is for a connection's first frame. The inspector alone comes from another address than loopback.
func (p *process) noteHandshake(conn server.ConnID) {
	for _, c := range p.node.Connections() {
		if c.ID == conn && c.Session != 0 && !c.Remote.Addr().IsLoopback() {
			p.inspected, p.expectsInspector = &tenure{conn: conn, session: c.Session, until: p.chores.now + c.Timeout}, false
		}
	}
}

func (t *tenure) closed(p *process, conn server.ConnID) {
	if t != nil && t.conn == conn && p.node != nil && p.chores.now < t.until && p.node.Status().Role != server.Looking {
		t.cutShort = slices.ContainsFunc(p.node.Sessions(), func(s server.SessionStatus) bool { return s.ID == t.session })
	}
}
