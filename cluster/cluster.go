// Package cluster says what can be done to a set of servers. Packages docker
// and sim do it. The operations here are plain and know nothing of each other:
// package nemesis builds faults from them, and settles what overlapping faults mean.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

// Cluster is a running ensemble. Nodes are numbered from 1. Its methods may be
// called from several tasks at once, and block only through its scheduler.
type Cluster interface {
	Processes
	Network
	Clocks
	Disks

	// Scheduler has the run's one clock, and dials the nodes' addresses.
	Scheduler() sched.Scheduler
	// Server describes the software under test.
	Server() Server
	// Addresses are where clients reach the nodes, in node order. They never change.
	Addresses() []string
	// Status asks a node how it is. One that does not answer soon is Unreachable.
	Status(ctx context.Context, node int) Status
	// Arm sets a trigger. It is in place when Arm returns.
	Arm(ctx context.Context, trigger Trigger) (Armed, error)
	// Logs returns what a node has logged, across its restarts.
	Logs(ctx context.Context, node int) ([]LogLine, error)
	// Close removes everything that the cluster made.
	Close(ctx context.Context) error
}

// ErrUnsupported is wrapped by the error for a mechanism that cannot work here.
var ErrUnsupported = errors.New("cannot be injected here")

// UnsupportedError is an ErrUnsupported that says which mechanism the machine lacks.
type UnsupportedError struct {
	Mechanism Mechanism
	Cause     error
}

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("%s %v: %v", e.Mechanism, ErrUnsupported, e.Cause)
}

// Unwrap returns ErrUnsupported and the cause.
func (e *UnsupportedError) Unwrap() []error { return []error{ErrUnsupported, e.Cause} }

// Spec is the ensemble to start.
type Spec struct {
	// Nodes counts all servers. The last Observers of them do not vote.
	Nodes, Observers int
	// Config is zoo.cfg keys for every server. The cluster adds addresses and paths.
	Config  map[string]string
	Upgrade Upgrade
	// Needs lists the mechanisms that the run will use. A cluster that lacks one
	// refuses to start, and takes no privilege for those that are not listed.
	Needs []Mechanism
	// Events lists those that triggers will wait for, so that a server that cannot show one is refused too.
	Events []Event
	// Ops has, for each operation that clients cannot do without, who needs it. A server that lacks one is refused.
	Ops  map[zk.Op]string
	Seed uint64
	// Monitor, if set, hears what happens to the nodes.
	Monitor Monitor
	// Trace, if set, hears of every step of every server. It must not block, and may be called from several tasks at once.
	Trace func(at time.Duration, node int, step Step)
}

// Mechanism is a means of injecting faults, which a machine may lack.
type Mechanism string

// The mechanisms. Killing, pausing, stopping and wiping need none.
const (
	PacketFilter  Mechanism = "packet-filter"  // Link: Drop, Reject, LossPercent
	PacketDelay   Mechanism = "packet-delay"   // Link: Delay, Jitter
	ConnectionCut Mechanism = "connection-cut" // Cut
	ClockControl  Mechanism = "clock-control"  // Clocks
	DiskControl   Mechanism = "disk-control"   // SetDisk, LosePower, triggers on a file's sync
	Triggers      Mechanism = "triggers"       // Arm
)

// Server is the software under test, and what it promises.
type Server struct {
	Name, Version string
	// Claims are the promises that it makes beyond every server's, such as "strict-sync".
	Claims []string
	// Departures are the ways in which it is known to differ from ZooKeeper, such as "no-resume".
	Departures []string
	// Lacks are the operations that workloads must not send it.
	Lacks []zk.Op
}

// Role is what a node is doing.
type Role string

// The roles. A standalone server is a Leader.
const (
	Down        Role = "down"        // no process
	Unreachable Role = "unreachable" // a process that does not answer
	Looking     Role = "looking"     // answers, but serves no clients
	Leader      Role = "leader"
	Follower    Role = "follower"
	Observer    Role = "observer"
)

// Status is a node's state at one moment.
type Status struct {
	Role  Role
	Epoch zk.Epoch // zero unless it serves
	Zxid  zk.Zxid
}

// Serving reports whether the node takes clients.
func (s Status) Serving() bool { return s.Role == Leader || s.Role == Follower || s.Role == Observer }

// Monitor hears of changes as the cluster notices them. Its methods must not block.
type Monitor interface {
	RoleChanged(at time.Duration, node int, status Status)
	// Exited reports a server that ended without being told to. Detail is its last words or its stack.
	Exited(at time.Duration, node int, detail string)
	// InvariantBroken reports what only the simulator can see, such as two leaders in one epoch.
	InvariantBroken(at time.Duration, rule, message string)
}

// FailureMonitor is a Monitor that also hears, as soon as it is known, that the cluster is of no more use:
// a node has been taken away from outside, or its server does not start as the harness needs. That says nothing of
// the server's promises. Any other Monitor learns of a lost node from the calls that fail, and from Close.
type FailureMonitor interface {
	Monitor
	Failed(cause error)
}

// LogLine is one line of a server's log, timed on the scheduler's clock.
type LogLine struct {
	At   time.Duration
	Text string
}
