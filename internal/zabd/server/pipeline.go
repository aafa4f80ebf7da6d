package server

import (
	"bytes"
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

const (
	// The node stops reading from a connection that has this much unanswered.
	maxQueued      = 1024
	maxQueuedBytes = 1 << 20
	// maxLocalsAhead is how many unanswered reads a write may overtake on its way to the
	// leader. They must be answered before it is applied, whether or not the client reads.
	maxLocalsAhead = 32
	// maxOutstandingBytes bounds a node's writes in flight, beside Config.OutstandingLimit.
	maxOutstandingBytes = 16 << 20
)

// route is how a request gets its answer.
type route uint8

const (
	local   route = iota // from this node's tree
	logged               // from its transaction
	synced               // from this node, after a barrier
	proving              // from this node, and it changes who the client is
)

func routeOf(op zk.Op, frame []byte) route {
	switch {
	case op.IsWrite(), op == zk.OpReconfig:
		if wire.IsCutShort(op, frame) {
			return local // to be refused in its turn
		}
		return logged
	case op == zk.OpSync:
		return synced
	case op == zk.OpAuth, op == zk.OpSASL:
		return proving
	default:
		return local
	}
}

type queued struct {
	xid     int32
	op      zk.Op
	route   route
	size    int
	arrived time.Duration
	frame   []byte // nil once a write is on its way
}

// pipeline is a connection's unanswered requests, which are answered strictly in order.
//
// Writes go to the leader ahead of their turn. A read between two writes is
// answered between their transactions, so it sees the first and not the second.
// A sync or an auth is a fence: no write behind it leaves until it is answered.
type pipeline struct {
	queue []queued
	// The first dispatched requests are under way, and the counts below are of those.
	dispatched             int
	writes, locals, fences int
	writeBytes             int
	// passedSyncs is how many of the oldest syncs have passed their barriers.
	passedSyncs int
	heldBytes   int
}

// barrier holds a sync or a resume until zxid is applied.
type barrier struct {
	conn *conn
	zxid zk.Zxid
}

// accept takes a request. It borrows the frame, and copies it only if the request has to wait.
func (n *Node) accept(c *conn, frame []byte) {
	xid, op, ok := wire.RequestHeader(frame)
	if !ok {
		n.closeAbusive(c, "request too short for a header")
		return
	}
	r := queued{xid: xid, op: op, route: routeOf(op, frame), size: len(frame), arrived: n.now.Monotonic, frame: frame}
	if c.state == established && len(c.queue) == 0 && r.route == local && !c.stalled {
		n.answerLocally(c, &r)
		return
	}
	c.queue = append(c.queue, r)
	c.heldBytes += r.size
	n.pump(c)
	if last := len(c.queue) - 1; last >= 0 {
		c.queue[last].frame = bytes.Clone(c.queue[last].frame)
	}
}

// pump takes a connection as far as it can go.
func (n *Node) pump(c *conn) {
	for c.state == established {
		n.answerDue(c)
		if c.state != established || !n.dispatch(c) {
			break
		}
	}
	must.Hold(c.dispatched == c.writes+c.locals+c.fences && c.passedSyncs <= c.fences, "each request under way is counted once")
	must.Hold(len(c.queue) > 0 || c.heldBytes == 0 && c.writeBytes == 0, "an empty pipeline holds no bytes")
	full := len(c.queue) >= maxQueued || c.heldBytes >= maxQueuedBytes
	if c.state != closed && full != c.paused && (full || len(c.queue) <= maxQueued/2) {
		c.paused = full
		n.env.Driver.PauseClient(c.id, full)
	}
}

// dispatch sets the next request on its way, if it may go.
func (n *Node) dispatch(c *conn) bool {
	if c.dispatched == len(c.queue) {
		return false
	}
	r := &c.queue[c.dispatched]
	if r.route == logged && (c.fences > 0 || c.locals > maxLocalsAhead || c.stalled || n.throttle(c)) {
		return false
	}
	if r.route == logged && !n.isAuthenticated(c) {
		r.route = local // to be refused in its turn
	}
	c.dispatched++
	switch r.route {
	case local:
		c.locals++
	case proving:
		c.fences++
	case synced:
		c.fences++
		n.toLeader(&errand{kind: errandSync, conn: c.id, boot: n.boot})
	case logged:
		frame := r.frame
		r.frame = nil
		c.heldBytes -= r.size
		n.countWrite(c, 1, r.size)
		n.toLeader(&errand{kind: errandWrite, conn: c.id, session: c.session, credentials: c.credentials, body: frame})
	}
	return true
}

func (n *Node) countWrite(c *conn, count, size int) {
	c.writes += count
	c.writeBytes += size
	n.outstanding += count
	n.outstandingBytes += size
	must.Hold(n.outstanding <= n.config.OutstandingLimit, "no more writes are in flight than the limit")
}

// answerDue answers requests from the front, up to one that waits for the leader.
func (n *Node) answerDue(c *conn) {
	for c.dispatched > 0 && (!c.stalled || c.writes > 0) {
		switch c.queue[0].route {
		case logged:
			return
		case synced:
			if c.passedSyncs == 0 {
				return
			}
			c.passedSyncs--
			c.fences--
		case proving:
			c.fences--
		case local:
			c.locals--
		}
		r := c.pop()
		c.heldBytes -= r.size
		n.answerLocally(c, &r)
	}
}

func (p *pipeline) pop() queued {
	r := p.queue[0]
	p.queue[0] = queued{}
	if len(p.queue) == 1 {
		p.queue = p.queue[:0] // a client with one request at a time keeps its slot
	} else {
		p.queue = p.queue[1:]
	}
	p.dispatched--
	return r
}

// completeWrite answers with the transaction that was just applied.
func (n *Node) completeWrite(c *conn) {
	switch {
	case c.state == opening && n.result.Opened:
		n.establish(c)
	case c.state == established && c.writes > 0:
		r := c.pop()
		must.Hold(r.route == logged, "the reads before a write are answered before it is applied")
		n.countWrite(c, -1, -r.size)
		n.respond(c, &r, &n.result.Reply)
		if !n.result.Closed {
			n.answerDue(c)
			n.makeReady(c)
		}
	}
}

func (n *Node) respond(c *conn, r *queued, reply *zk.Reply) {
	latency := n.now.Monotonic - r.arrived
	n.traffic.answer(latency)
	c.traffic.answer(latency)
	c.lastOp, c.lastXid, c.lastZxid, c.lastLatency, c.lastReplyMillis = r.op, r.xid, reply.Zxid, latency, n.now.WallMillis
	if c.paused {
		n.touch(c) // it cannot be heard while the node does not listen
	}
	n.frame = wire.AppendReply(n.frame[:0], r.xid, reply)
	n.send(c, n.frame)
}

func (n *Node) passBarriers() {
	n.barriers = slices.DeleteFunc(n.barriers, func(b barrier) bool {
		switch {
		case b.zxid > n.tree.Zxid():
			return false
		case b.conn.state == resuming:
			n.finishResume(b.conn)
		case b.conn.state == established:
			b.conn.passedSyncs++
			n.makeReady(b.conn)
		}
		return true
	})
}

func (n *Node) hasRoom() bool {
	return n.outstanding < n.config.OutstandingLimit && n.outstandingBytes < maxOutstandingBytes
}

// throttle reports whether a write must wait for room, and if so puts its connection in line.
func (n *Node) throttle(c *conn) bool {
	if n.hasRoom() && (len(n.throttled) == 0 || n.released == c) {
		return false
	}
	if !c.isThrottled {
		c.isThrottled = true
		n.throttled = append(n.throttled, c)
	}
	return true
}

func (n *Node) makeReady(c *conn) {
	if !c.isReady {
		c.isReady = true
		n.ready = append(n.ready, c)
	}
}

func (n *Node) runReady() {
	for len(n.throttled) > 0 && n.hasRoom() {
		c := n.throttled[0]
		n.throttled, n.released, c.isThrottled = n.throttled[1:], c, false
		n.pump(c)
	}
	n.released = nil
	for _, c := range n.ready {
		c.isReady = false
		n.pump(c)
	}
	clear(n.ready)
	n.ready = n.ready[:0]
}
