package server

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/watch"
	"github.com/zabotage/zabotage/zk"
)

const (
	// handshakeTimeout is how long a new connection may stay silent.
	handshakeTimeout = 10 * time.Second
	// maxBacklog is the unread output at which a connection is closed. Replies stop
	// far earlier, at ClientHighWater, but events cannot wait.
	maxBacklog = 64 << 20
)

type connState uint8

const (
	greeting connState = iota // no handshake yet
	opening                   // its new session is proposed
	resuming                  // it waits at a barrier
	established
	closed
)

// conn is a client's connection.
type conn struct {
	id     ConnID
	remote netip.AddrPort
	state  connState

	session   zk.SessionID
	timeout   time.Duration
	handshake wire.ConnectRequest
	// identities are also kept encoded, as each write takes them to the leader.
	identities  []zk.Identity
	credentials []byte
	login       login

	pipeline
	heard time.Duration
	// touchedFor is the sweep that will report its session as alive.
	touchedFor time.Duration
	// stalled means that the client is not reading, and paused that the node is not.
	stalled, paused      bool
	isReady, isThrottled bool
	abusive              bool

	establishedMillis, lastReplyMillis int64
	lastOp                             zk.Op
	lastXid                            int32
	lastZxid                           zk.Zxid
	lastLatency                        time.Duration
	traffic                            Traffic
}

func (c *conn) caller() store.Caller {
	return store.Caller{Session: c.session, Identities: c.identities}
}

func (c *conn) watcher() watch.Watcher { return watch.Watcher(c.id) }

// ClientConnected reports a new connection.
func (n *Node) ClientConnected(id ConnID, remote netip.AddrPort) {
	c := &conn{id: id, remote: remote, timeout: handshakeTimeout, heard: n.now.Monotonic, establishedMillis: n.now.WallMillis}
	c.addIdentity(zk.Identity{Scheme: "ip", ID: remote.Addr().Unmap().WithZone("").String()})
	n.conns[id] = c
}

// ClientFrame takes a frame from a client.
func (n *Node) ClientFrame(id ConnID, frame []byte) {
	c := n.conns[id]
	if c == nil || n.failed {
		return
	}
	n.traffic.Received++
	c.traffic.Received++
	n.touch(c)
	if c.state == greeting {
		n.greet(c, frame)
	} else {
		n.accept(c, frame)
	}
}

// ClientDrained reports that a connection's backlog is written.
func (n *Node) ClientDrained(id ConnID) {
	if c := n.conns[id]; c != nil {
		c.stalled = false
		n.makeReady(c)
	}
}

// ClientClosed reports that a connection has ended. Its session lives on.
func (n *Node) ClientClosed(id ConnID) {
	if c := n.conns[id]; c != nil {
		n.forget(c)
	}
}

func (n *Node) closeConn(c *conn) {
	if c.state != closed {
		n.forget(c)
		n.env.Driver.CloseClient(c.id)
	}
}

func (n *Node) closeAbusive(c *conn, reason string) {
	n.note(MarkConnectionAbused, "client", c.remote.String(), "reason", reason)
	c.abusive = true
	n.closeConn(c)
}

func (n *Node) forget(c *conn) {
	delete(n.conns, c.id)
	if n.bySession[c.session] == c {
		delete(n.bySession, c.session)
	}
	n.watches.RemoveWatcher(c.watcher())
	n.outstanding -= c.writes
	n.outstandingBytes -= c.writeBytes
	c.state, c.pipeline = closed, pipeline{}
}

// touch notes a sign of life, which renews the session at the next sweep.
func (n *Node) touch(c *conn) {
	c.heard = n.now.Monotonic
	if c.state == established && c.touchedFor != n.nextSweep {
		c.touchedFor = n.nextSweep
		n.touched = append(n.touched, c.session)
	}
}

func (n *Node) closeSilentConns() {
	var silent []*conn
	for _, c := range n.conns {
		if n.now.Monotonic-c.heard > c.timeout {
			silent = append(silent, c)
		}
	}
	slices.SortFunc(silent, compareConns)
	for _, c := range silent {
		n.closeConn(c)
	}
}

func compareConns(a, b *conn) int { return cmp.Compare(a.id, b.id) }

func (n *Node) sortedConns() []*conn { return slices.SortedFunc(maps.Values(n.conns), compareConns) }

// send is the one ordered stream of a connection's replies and events.
func (n *Node) send(c *conn, frame []byte) {
	if c.state == closed {
		must.Hold(c.abusive, "a connection is closed after its last answer, unless it does not read")
		return
	}
	n.traffic.Sent++
	c.traffic.Sent++
	backlog := n.env.Driver.SendClient(c.id, frame)
	c.stalled = c.stalled || backlog > ClientHighWater
	if backlog-len(frame) > maxBacklog {
		n.closeAbusive(c, "it does not read what it is sent")
	}
}
