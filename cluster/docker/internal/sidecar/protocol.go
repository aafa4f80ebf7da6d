// Package sidecar is what the harness and the first process of each node's
// container agree on. Package remote is the harness's end, and agent the other.
//
// The sidecar runs the server as its child, so it reads the log as it is
// written, signals without a round trip to the engine, and keeps its FUSE mounts
// inside the container. It takes orders only on its standard input, which the
// harness holds through the Docker API: no port leads to it, and it ends, with
// the server, when the harness does.
//
// That one stream is multiplexed. The harness opens a stream for calls, then one
// for reports, and then one for each client connection that it tunnels.
package sidecar

import (
	"net/netip"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/internal/profile"
	"github.com/zabotage/zabotage/cluster/internal/tripwire"
)

// Protocol numbers the messages below. The two ends can come from different builds.
const Protocol = 2

// The ports of a node, unless its profile says otherwise.
const (
	ClientPort   = 2181
	QuorumPort   = 2888
	ElectionPort = 3888
)

// Argument is the first argument of an executable that is to play one of the parts below.
const Argument = "in-container"

// The parts.
const (
	PartSidecar    = "sidecar"
	PartServer     = "zabd"       // the built-in server, with a clock that the sidecar adjusts
	PartEntrypoint = "entrypoint" // the built-in server, configured by its environment
	PartHealth     = "health"
	PartWitness    = "witness" // tells the time, to prove that it can be skewed
)

// Hello is a sidecar's first answer.
type Hello struct {
	Protocol int
	Address  netip.Addr
}

// Setup is all that a sidecar must know before it starts its server.
type Setup struct {
	Node int
	// Peers is the address of each node, in order.
	Peers []netip.Addr
	Needs []cluster.Mechanism
	Seed  uint64
	// Withheld names mechanisms, or SocketDestroy, that are to fail as on a machine without them.
	Withheld []cluster.Mechanism
	// Quorum says that the server needs others to serve. ConfigFile is what tells it so.
	Quorum     bool
	ConfigFile string
	// IdleStart is how long the server may do nothing before it has started as it should.
	IdleStart time.Duration

	// Self runs the sidecar's own executable, given a part.
	Self    []string
	Command []string
	Env     []string
	// User is as in a Dockerfile. Empty means root.
	User string
	// Capabilities are those that the server keeps, by number.
	Capabilities []int
	// OwnClock says that the server is PartServer.
	OwnClock bool
	// Files are written once, by path.
	Files map[string]string
	// Dirs hold the server's data. The first has myid.
	Dirs []Dir

	// LogGlob and SnapshotGlob match base names.
	LogGlob, SnapshotGlob string
	// EpochFile, if set, holds the current epoch in decimal, below the first of Dirs.
	EpochFile string
	// Ignore, if set, matches log lines that are not worth keeping.
	Ignore string
	// Status, if set, is how to ask for the server's role, in place of srvr.
	Status *profile.Status
	// Trace asks for a report of each step: every action on a file, and the events of Traced.
	Trace  bool
	Traced map[cluster.Event]tripwire.Sign
}

// SocketDestroy is the kernel's own way to cut a connection, which not every kernel has.
const SocketDestroy cluster.Mechanism = "socket-destroy"

// Missing is a mechanism that does not work here, and why. The zero value is none.
type Missing struct {
	Mechanism cluster.Mechanism
	Why       string
}

// LogPart is the lines of a log from some position up to the position End.
type LogPart struct {
	Lines []cluster.LogLine
	End   int
}

// Dir is a data directory. Path is where the server sees it, and Volume where it
// is stored. They differ when a file system for faults stands between them.
type Dir struct{ Path, Volume string }

// Action is something done to the server's process.
type Action string

// The actions.
const (
	Start  Action = "start"
	Kill   Action = "kill"
	Stop   Action = "stop"
	Pause  Action = "pause"
	Resume Action = "resume"
)

// Impairment is this node's share of a cluster.Link. From and To list nodes, and cluster.Clients.
type Impairment struct {
	ID       int
	From, To []int
	Link     cluster.Link
}

// Trigger is this node's share of a cluster.Trigger.
type Trigger struct {
	ID     int
	Sign   tripwire.Sign
	Reflex cluster.Reflex
}

// ClockReading is how far the server's wall clock is from the truth, if that can be seen.
type ClockReading struct {
	Offset time.Duration
	Seen   bool
}

// Report is news from a sidecar. It has one of Status, Exit, Unfit, Fired and Step.
type Report struct {
	// At is on the sidecar's clock, as are the times of log lines.
	At      time.Duration
	Status  *cluster.Status
	Version string
	// Exit describes the end of a server that was not told to end.
	Exit string
	// Unfit says how a server has failed to start as the harness needs, and what to do.
	Unfit string
	// Fired is a trigger's ID.
	Fired int
	Step  *cluster.Step
}

// None is the argument or result of a call that has none.
type None struct{}
