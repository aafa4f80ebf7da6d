package checks

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Connections holds each connection to the order of its requests, and to what its session had already seen.
type Connections struct {
	*Run
	found Findings
	open  map[int]*connection
	// parted holds the last reply of each session on a connection that has ended, until the session is next heard from.
	parted map[zk.SessionID]floor
	reads  int
}

type connection struct {
	inFlight []*history.Op
	floor    floor
	// own is set once the floor is a reply on this connection.
	own bool
}

// floor is the newest state that a client has seen, and the op that showed it, if that is known.
type floor struct {
	zxid  zk.Zxid
	shown bool
	by    citation
	kind  zk.Op
}

// NewConnections starts that check.
func NewConnections(r *Run) *Connections {
	return &Connections{Run: r, open: map[int]*connection{}, parted: map[zk.SessionID]floor{}}
}

// Observe is part of Check.
func (c *Connections) Observe(r history.Record) {
	if r.Type == history.DisconnectRecord {
		if conn := c.open[r.Conn.ID]; conn != nil && conn.own && conn.floor.kind != zk.OpCloseSession {
			c.parted[r.Conn.Session] = conn.floor
		}
		delete(c.open, r.Conn.ID)
	}
	op := r.Op
	if op == nil || op.Request.Op == zk.OpPing || op.Request.Op == zk.OpAuth || op.Request.Op == zk.OpSASL {
		return // these may be answered out of turn
	}
	conn := c.open[op.Conn]
	if conn == nil {
		conn = c.begin(r.Conn)
	}
	switch r.Type {
	case history.SendRecord:
		conn.inFlight = append(conn.inFlight, op)
	case history.ReplyRecord:
		c.answered(conn, op)
	default:
	}
}

func (c *Connections) begin(of *history.Conn) *connection {
	conn := &connection{floor: floor{zxid: of.LastZxid}}
	if last, known := c.parted[of.Session]; known && last.zxid == of.LastZxid {
		conn.floor = last
	}
	delete(c.parted, of.Session)
	for id, other := range c.open {
		if other.own && other.floor.zxid == of.LastZxid && c.tree.Conn(id).Session == of.Session && other.floor.by.id >= conn.floor.by.id {
			conn.floor = other.floor
		}
	}
	c.open[of.ID] = conn
	return conn
}

func (c *Connections) answered(conn *connection, op *history.Op) {
	if i := slices.Index(conn.inFlight, op); i >= 0 {
		if i > 0 {
			previous := conn.inFlight[i-1]
			c.found.Add(ClientOrder, func() Violation {
				return c.violation("", op.Request.Path, fmt.Sprintf("Node %d answered a %v before the %v that was sent ahead of it on the same connection.",
					c.server(op), op.Request.Op, previous.Request.Op), previous, op)
			})
		}
		conn.inFlight = slices.Delete(conn.inFlight, i, i+1)
	}
	if !model.NamesState(op) {
		return
	}
	if model.IsRead(op.Request.Op) {
		c.reads++
	}
	switch {
	case conn.own && conn.floor.by.id > op.ID: // it was overtaken, which has been reported
	case c.tooEarly(op, conn.floor.zxid):
		c.reportSetback(conn, op)
	default:
		conn.floor, conn.own = floor{op.Reply.Zxid, true, cite(op), op.Request.Op}, true
	}
}

func (c *Connections) reportSetback(conn *connection, op *history.Op) {
	floor, proof := conn.floor, []citation{cite(op)}
	if floor.shown {
		proof = append(proof, floor.by)
	}
	if conn.own && (op.Request.Op.IsWrite() || floor.kind.IsWrite()) {
		c.found.Add(ClientOrder, func() Violation {
			return c.citing("", op.Request.Path, fmt.Sprintf("Node %d ran a %v at zxid %v, before the %v at %v that was sent ahead of it on the same connection.",
				c.server(op), op.Request.Op, op.Reply.Zxid, floor.kind, floor.zxid), proof...)
		})
		return
	}
	c.found.Add(WentBack, func() Violation {
		return c.citing("", op.Request.Path, fmt.Sprintf("Session %v had seen zxid %v, and then node %d answered it from the older %v.",
			c.tree.Conn(op.Conn).Session, floor.zxid, c.server(op), op.Reply.Zxid), proof...)
	})
}

// Settle forgets the sessions that left long ago.
func (c *Connections) Settle(*search.Order) {
	c.outOfTurn = len(c.found.list) > 0
	maps.DeleteFunc(c.parted, func(_ zk.SessionID, last floor) bool { return last.by.returned < c.now-10*time.Minute })
}

// Finding is part of Check.
func (c *Connections) Finding() Finding {
	return Finding{Violations: c.found.List(), Covered: plural(c.reads, "read") + " compared with the tree at their zxid", Unknown: c.zxids.unreplayedReads()}
}
