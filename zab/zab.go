// Package zab is ZooKeeper's atomic broadcast: election, discovery,
// synchronisation and broadcast of opaque payloads.
//
// A Node is pure. Its methods take events, it acts through its Host, and it
// must not be called from two goroutines at once, nor from a Host method.
// Call Flush after each batch of events.
//
// The election only has to be live. Safety comes from discovery: a leader needs
// a quorum that promised its epoch to nobody else, and whose histories are no
// better than its own.
//
// That holds while disks keep what they were given. Against those that do not,
// nodes compare a Lineage before a vote counts and before they catch up: a node
// follows no leader that lacks or contradicts what it has committed.
package zab

import (
	"io"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// Config is the ensemble and its tuning.
type Config struct {
	// ID is any number but -1, and is listed in Voters or Observers.
	ID                int
	Voters, Observers []int
	// Heartbeat is how often each link carries a message, at the least.
	Heartbeat time.Duration
	// SyncTimeout limits silence on a link, and InitTimeout each step of catching up.
	SyncTimeout, InitTimeout time.Duration
	// RecentCount and RecentBytes bound the applied proposals that are kept for DIFF.
	RecentCount, RecentBytes int
	// ChunkBytes is the size that messages of proposals or snapshot aim for.
	ChunkBytes int
	// InitialCounter presets the counter of each epoch that this node leads, until it has reached
	// the counter's end once. It is for tests.
	InitialCounter uint32
}

// Recovered is what a node found on its disk. All of it is durable.
type Recovered struct {
	AcceptedEpoch, CurrentEpoch zk.Epoch
	// Log is the end of the history, and Base the zxid just before it.
	Base zk.Zxid
	Log  []zk.Proposal
	// Applied is the application's state: Base, or a zxid in Log that is known to be committed.
	Applied zk.Zxid
	// Lineage is that of the history up to Base. If it is left out, that part is unknown.
	Lineage Lineage
}

// Host is a node's network, disk and application. It may also be a ConflictReporter, and Reconfigurable.
type Host interface {
	// Send queues a message on an ordered link. It must not keep the message.
	Send(peer int, message *Message)
	// Disconnect closes a link, which the node already counts as down.
	Disconnect(peer int, reason string)
	// Store queues a write. Writes become durable in order, and Node.Stored reports them.
	Store(write Write)

	// Apply delivers a proposal that is committed, and durable here. Each comes once, in order.
	Apply(proposal zk.Proposal)
	// Snapshot returns the state after the last Apply, unaffected by later ones.
	Snapshot() io.Reader
	// Restore begins to load another node's snapshot, beside the present state.
	Restore() Restorer
	// Deliver hands over what a peer passed to Tell.
	Deliver(peer int, payload []byte)

	// Serve says that the node is up to date with an established leader, which may be itself.
	Serve(leader int, epoch zk.Epoch)
	// Suspend ends what Serve began. Proposals not yet applied may or may not commit.
	Suspend()
	// Reached notes a step of the protocol, and the peer that it concerns.
	Reached(step Step, peer int)
}

// Restorer takes a snapshot's bytes. One that is abandoned changes nothing.
type Restorer interface {
	io.Writer
	// Finish replaces the application's state, which is now that at zxid.
	Finish(zxid zk.Zxid) error
}

// WriteKind is an operation of the disk queue.
type WriteKind uint8

// The operations of the disk queue.
const (
	// Append adds Proposals, of which only the slice is borrowed. All up to Zxid is committed.
	Append WriteKind = iota
	// Truncate removes what follows Zxid.
	Truncate
	// Install replaces snapshot and log with the state that was just restored, at Zxid.
	Install
	SetAcceptedEpoch
	SetCurrentEpoch
)

// Write is one entry of the disk queue.
type Write struct {
	Kind      WriteKind
	Epoch     zk.Epoch
	Zxid      zk.Zxid
	Proposals []zk.Proposal
	// Lineage goes with the snapshot of an Install.
	Lineage *Lineage
	// Unverified marks an Install over a history too old for the leader to recognise. Its files are worth keeping.
	Unverified bool
}

// Step is a turn of the protocol that an operator or a test may want to see.
type Step string

// The steps.
const (
	StepElection      Step = "election"
	StepElected       Step = "elected"
	StepFollowing     Step = "following"
	StepDiff          Step = "diff"
	StepTrunc         Step = "trunc"
	StepSnap          Step = "snap"
	StepNewLeader     Step = "new-leader"
	StepSyncBroken    Step = "sync-broken"
	StepBetterHistory Step = "better-history"
	StepNewerEpoch    Step = "newer-epoch"
	StepQuorumLost    Step = "quorum-lost"
	StepCounterWrap   Step = "counter-wrap"
	StepInherited     Step = "inherited-proposals"
	StepRetired       Step = "retired"
)
