// Package history is the record of a run, and its file formats.
//
// All times are on the harness's one monotonic clock. Equal times order
// nothing; on one connection, Seq gives the order of arrival.
package history

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// History is a whole run in memory.
type History struct {
	Header Header
	// Conns and Ops are in order of opening and sending, and each one's ID is its index.
	Conns  []Conn
	Ops    []Op
	Events []Event
	// Rejections are the frames that clients could not accept.
	Rejections []Rejection
	Notes      []Note
	Faults     []Fault
	Roles      []RoleChange
	// Incidents are what the harness saw happen to the servers, not to clients.
	Incidents []Incident
	// Stalls measure how long a real machine, and each node on it, was kept from running.
	Stalls []Stall
	// Healed is when the last fault had ended and every node served again. Zero if that never came.
	Healed time.Duration
	// End is the time of the last record.
	End time.Duration
	// Complete is false if the harness was interrupted or killed before the run's end.
	Complete bool
	// CutAt is the last line of a file that stops without its end record, and otherwise zero.
	CutAt int
}

// Header says what was run.
type Header struct {
	Format    int           `json:"format"`
	Simulated bool          `json:"simulated,omitempty"`
	Nodes     int           `json:"nodes"`
	Tick      time.Duration `json:"tick"`
	// Claims are the promises, beyond those of every server, that this run holds the server to.
	Claims    []string   `json:"claims,omitempty"`
	Workloads []Workload `json:"workloads"`
	// Limits and Known are the scenario's. Known has only what applies to this version of the server.
	Limits *Limits `json:"limits,omitempty"`
	Known  []Known `json:"known,omitempty"`
	Apps   []App   `json:"apps,omitempty"`
	// Exec is set if a command of the user's own ran beside the workloads, unrecorded.
	Exec bool `json:"exec,omitempty"`
	// Units has an entry for each kind of workload whose writes alone do not show that it works.
	Units map[string]Unit `json:"units,omitempty"`
	// Timing is set if the run was simulated or its Stalls were measured. Read it through Timed.
	Timing *Timing `json:"timing,omitempty"`
	// Departures are the ways in which the server's profile declares that it differs from ZooKeeper.
	Departures []string `json:"departures,omitempty"`
}

// The claims that a server or a scenario can add.
const (
	StrictSync       = "strict-sync"         // sync and then a read is linearizable
	IndependentModes = "independent-watches" // watches of different modes on one path leave each other alone
	ExistsNeedsRead  = "exists-needs-read"   // exists checks the READ permission
	EventsCarryZxid  = "event-zxids"         // an event names its change's zxid
	OrderedACLs      = "ordered-acls"        // a setACL binds the very next write, and not only those after the leader has applied it
	ExactReaping     = "exact-reaping"       // reaping a container or a TTL node spares a node that has just replaced it
	ExactZxids       = "exact-zxids"         // every reply names a zxid, and every write takes its own, even if it changes nothing; the tree starts as Apache's does
	SkipsACLs        = "skips-acls"          // skipACL is set, so nothing is refused for want of permission
	SharedTree       = "shared-tree"         // unrecorded clients write outside the workloads' roots, so only those are judged
)

// Claimed reports whether the run holds the server to a claim.
func (h *Header) Claimed(claim string) bool { return slices.Contains(h.Claims, claim) }

// The departures that a server's profile can declare. What they cover is counted as not judged.
const (
	NoResume     = "no-resume"      // a resume is answered with a new session, or as if the session had expired
	OtherErrors  = "other-errors"   // a request may be answered with SystemError or APIError, which leave its outcome open
	ServesCutOff = "serves-cut-off" // a server without a quorum may go on answering what it can alone
)

// Departs reports whether the server's profile declares a departure.
func (h *Header) Departs(departure string) bool { return slices.Contains(h.Departures, departure) }

// Workload is one workload of the run. It touches only the tree under Root.
type Workload struct {
	Kind string `json:"kind"`
	Root string `json:"root"`
}

// Unit is a piece of a workload's own work, such as the grant of a lock.
type Unit struct {
	Name string `json:"name"`
	// Note is the kind of note that marks each one. If it is empty, a unit is a watch event.
	Note string `json:"note,omitempty"`
}

// App is an application of the user's own, whose traffic a proxy recorded.
type App struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
	// Acts is the pattern of the output lines by which a replica acts, if there is one.
	Acts string `json:"acts,omitempty"`
}

// Client is one actor of the run. It may use several sessions in turn.
type Client struct {
	// ID is unique in the run.
	ID int `json:"id"`
	// Workload indexes Header.Workloads, or is Harness.
	Workload int `json:"workload"`
	// Final marks a client that reads the whole tree back from one server, after
	// healing, with a new session and behind a write of its own.
	Final bool `json:"final,omitempty"`
	// App and Replica, which counts from 1, name a replica of one of Header.Apps. Its Workload is Harness.
	App     string `json:"app,omitempty"`
	Replica int    `json:"replica,omitempty"`
}

// Harness is the Workload of a client that prepares or reads back the tree.
const Harness = -1

// Conn is one handshake that was answered, and the connection that followed.
type Conn struct {
	ID     int    `json:"id"`
	Client Client `json:"client"`
	Node   int    `json:"node"`
	// Session is the one granted or, if Expired, the one asked for.
	Session zk.SessionID `json:"session"`
	Resumed bool         `json:"resumed,omitempty"`
	Expired bool         `json:"expired,omitempty"`
	// WrongPassword marks a resume that was meant to be refused. Expired then says nothing of the session.
	WrongPassword bool `json:"wrong_password,omitempty"`
	// Timeout is the one granted, and LastZxid the one that the client sent.
	Timeout  time.Duration `json:"timeout"`
	LastZxid zk.Zxid       `json:"last_zxid,omitempty"`
	// Dialled is when the handshake was sent, and Opened when it was answered.
	Dialled time.Duration `json:"dialled"`
	Opened  time.Duration `json:"opened"`
	// Closed is zero if the connection outlived the history.
	Closed time.Duration `json:"-"`
}

// Outcome is how an operation ended.
type Outcome uint8

// The outcomes. Only a reply from a server decides an operation.
const (
	Unknown Outcome = iota // no reply came, or one that leaves the outcome open
	OK
	Failed // refused; for a multi, any step refused
)

// Op is one request, pings included, and its reply if one came.
type Op struct {
	ID, Conn int
	// Call is taken before the request is written, and Return after the reply is read.
	Call, Return time.Duration
	// Seq is the reply's place among all the replies and events of the run, from 1.
	Seq     int
	Outcome Outcome
	Request zk.Request
	Reply   zk.Reply
}

// Answered reports whether a reply came. The Outcome is Unknown even so if the server itself could not tell.
func (op *Op) Answered() bool { return op.Outcome != Unknown || op.Seq != 0 }

// Event is a watch event as it arrived on the wire.
type Event struct {
	Conn int
	At   time.Duration
	Seq  int
	zk.Event
}

// Note is what a workload concluded, such as "I hold the lock". Its meaning is between the workload and its check.
type Note struct {
	At     time.Duration `json:"at"`
	Client Client        `json:"client"`
	Kind   string        `json:"kind"`
	// Session is the client's, and Zxid the newest that it had seen in a reply.
	Session zk.SessionID `json:"session,omitempty"`
	Zxid    zk.Zxid      `json:"zxid,omitempty"`
	Path    string       `json:"path,omitempty"`
	Number  int64        `json:"number,omitempty"`
	Values  []string     `json:"values,omitempty"`
}

// Fault is one fault as it was applied.
type Fault struct {
	Kind  string `json:"kind"`
	Nodes []int  `json:"nodes"`
	// Detail is its shape or size in words, and Evidence what showed that it bit, or did not.
	Detail   string        `json:"detail,omitempty"`
	Evidence string        `json:"evidence,omitempty"`
	Start    time.Duration `json:"start"`
	// End is zero if the history ends first.
	End        time.Duration `json:"end,omitempty"`
	TookEffect bool          `json:"took_effect,omitempty"`
	// OutsideModel marks a fault that loses or damages synced data.
	OutsideModel bool `json:"outside_model,omitempty"`
	// App is set if the fault hit replicas of that application, and no node.
	App string `json:"app,omitempty"`
	// Effect is missing from old histories. Read it through Does.
	Effect *Effect `json:"effect,omitempty"`
}

// RoleChange is a node taking a role, named as in package cluster.
type RoleChange struct {
	At    time.Duration `json:"at"`
	Node  int           `json:"node"`
	Role  string        `json:"role"`
	Epoch zk.Epoch      `json:"epoch,omitempty"`
}

// Incident is a violation that no client could record: a server that died by
// itself, an ensemble that never recovered, or an invariant that the simulator watches.
type Incident struct {
	At      time.Duration `json:"at"`
	Rule    string        `json:"rule"`
	Node    int           `json:"node,omitempty"`
	Message string        `json:"message"`
}

// The rules of the incidents that the runner records.
const (
	ServerDied     = "server-died"
	NeverRecovered = "never-recovered"
	CommandFailed  = "command-failed"
)
