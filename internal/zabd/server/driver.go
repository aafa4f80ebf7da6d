// Package server is one zabd node: it joins the replication of package zab, the
// tree of package store and the tables of package watch to the client protocol.
//
// A Node is pure. It has no goroutine, socket or clock, and a driver (package
// host, or the simulator) runs it in turns, one call at a time:
//
//	node.Advance(now)
//	node.ClientFrame(...), node.PeerFrame(...), node.JobDone(...) and so on, any number
//	wake := node.Flush()
//
// The driver starts a turn whenever something arrives, and at the monotonic time
// wake at the latest. Longer turns make larger batches.
//
// Each pair of servers shares one ordered link. The one with the higher id dials,
// and dials again shortly after any failure. Where the membership can change, so may the other. A driver reports a link's end with
// PeerDown before it reports the next with PeerUp.
//
// On both kinds of stream a frame is a 4-byte big-endian length and that many
// bytes. The node is given frames without the length and does not keep them;
// what it sends is whole frames, lengths included.
package server

import (
	"io"
	"log/slog"
	"net/netip"
	"time"

	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// Time is a reading of the node's clocks.
type Time struct {
	// Monotonic never falls, and measures every timeout.
	Monotonic time.Duration
	// WallMillis is Unix time, and serves only for ctime, mtime and TTLs.
	WallMillis int64
}

// ConnID names a client connection. A driver never uses one twice for a Node, nor zero.
type ConnID uint64

// Driver carries out a node's effects. Its methods neither block nor call the
// node, and copy any bytes that they keep.
type Driver interface {
	// SendClient queues bytes and returns how many are waiting to be written, these included.
	// If that is above ClientHighWater, the driver owes a ClientDrained once they all are.
	SendClient(conn ConnID, frames []byte) (backlog int)
	// PauseClient stops or resumes reading. Frames already read may still be delivered.
	PauseClient(conn ConnID, paused bool)
	// CloseClient closes a connection after a brief try at writing what is queued.
	// The node has forgotten it, and ignores anything more about it.
	CloseClient(conn ConnID)
	// SendPeer queues bytes on a link that is up. The node bounds what is outstanding.
	SendPeer(peer int, frames []byte)
	// ClosePeer drops a link. The node already counts it as down, and ignores its frames until PeerUp.
	ClosePeer(peer int)
	// Start has job.Run called outside the node's turns, and then JobDone in one.
	// At most two jobs run at once: the log's and a snapshot's.
	Start(job *Job)
	// Fail stops the process. The node does nothing more.
	Fail(err error)
}

// ClientHighWater is the backlog above which a connection's requests wait for it to read.
const ClientHighWater = 256 << 10

// Environment is what a driver lends a node.
type Environment struct {
	Driver Driver
	FS     disk.FS
	// Entropy makes session ids and passwords, and never fails.
	Entropy io.Reader
	// Log gets one line, whose message is the Mark, for each step worth an operator's notice.
	Log      *slog.Logger
	Observer Observer
	Topology Topology
}

// Observer sees inside a node, and cannot change it.
type Observer interface {
	// Reached is called at each Mark, logged or not.
	Reached(mark Mark)
	// RoleChanged is called when the node starts or stops serving.
	RoleChanged(role Role, epoch zk.Epoch)
	// Applied is called after each transaction, those replayed by Open included.
	// Previous is the zxid that the tree had before, and checksum computes the tree's.
	Applied(previous zk.Zxid, proposal zk.Proposal, checksum func() uint64)
	// Barrier is called on a leader when a sync or a resume comes, and again, in the same order, when it is confirmed.
	Barrier(confirmed bool)
}

// Role is what a node is to its clients.
type Role string

// The roles, as the srvr command names them. A node is Looking until it serves.
const (
	Looking   Role = "looking"
	Leader    Role = "leader"
	Follower  Role = "follower"
	Observing Role = "observer"
)

// Status is a node's state, for operators.
type Status struct {
	Role  Role
	Epoch zk.Epoch
	// Zxid is the last one applied.
	Zxid zk.Zxid
	// Leader is the id of the leader, while the node serves.
	Leader int
	// Members is the data of /zookeeper/config, and Voters how many it lists.
	Members string
	Voters  int

	Nodes, Ephemerals, Sessions, Watches int
	DataBytes                            int64
	Connections, Outstanding             int
	Traffic

	// The rest is known only to a leader. Proposal sizes are -1 before the first.
	Learners, SyncedFollowers, SyncedObservers, PendingSyncs int
	LastProposal, MinProposal, MaxProposal                   int
}

// Traffic counts frames and the time taken to answer them.
type Traffic struct {
	Received, Sent, Answered             int64
	MinLatency, MaxLatency, TotalLatency time.Duration
}

// ConnStatus is a connection's state, for operators.
type ConnStatus struct {
	ID     ConnID
	Remote netip.AddrPort
	// Session is zero until the handshake is answered.
	Session           zk.SessionID
	Timeout           time.Duration
	EstablishedMillis int64
	Queued            int
	LastOp            zk.Op
	LastXid           int32
	LastZxid          zk.Zxid
	LastReplyMillis   int64
	LastLatency       time.Duration
	Traffic
}

// SessionStatus is a session's state, for operators.
type SessionStatus struct {
	ID         zk.SessionID
	Timeout    time.Duration
	Ephemerals []string
}
