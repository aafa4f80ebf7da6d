package cluster

import "context"

// Event is a step of the protocol, which each server maps to its own files and logs.
type Event string

// The events that every server's profile maps.
const (
	ElectionStarted Event = "election-started"
	BecameLeader    Event = "became-leader"   // won the vote; not yet serving
	BecameFollower  Event = "became-follower" // chose a leader; not yet serving
	EpochAccepted   Event = "epoch-accepted"  // acceptedEpoch was replaced
	CatchUpStarted  Event = "catch-up-started"
	LogTruncated    Event = "log-truncated"
	EpochStored     Event = "epoch-stored" // currentEpoch was replaced
	Serving         Event = "serving"
	LogWritten      Event = "log-written"
	LogSynced       Event = "log-synced"
	SnapshotStarted Event = "snapshot-started"
	SnapshotStored  Event = "snapshot-stored"
)

// FileAction is something that a server does to a file.
type FileAction string

// The actions that a trigger can wait for.
const (
	FileCreated FileAction = "created"
	FileWritten FileAction = "written"
	FileRenamed FileAction = "renamed" // matched by the new name
	FileSynced  FileAction = "synced"
)

// Reflex is what is done to a node on the spot, without a round trip to the harness.
type Reflex string

// The reflexes. The zero value only reports.
const (
	KillNode  Reflex = "kill"
	PauseNode Reflex = "pause"
)

// Trigger waits for one of an Event, a File or a Log line on any of some nodes,
// which may be down when it is armed.
type Trigger struct {
	Nodes []int
	Event Event
	// File is a glob for a file's base name.
	File       string
	FileAction FileAction
	// Log is a regular expression.
	Log    string
	Reflex Reflex
	// Skip is how many occurrences each node lets pass first.
	Skip int
}

// Step is something that a server did, and that a Trigger could have waited for: an Event of its log, or an Action on a File.
type Step struct {
	Event Event
	// File is a base name.
	File   string
	Action FileAction
}

// Armed is a trigger in place.
type Armed interface {
	// Wait blocks until the trigger fires or ctx ends, and disarms it. It returns
	// the nodes on which it fired: none if ctx ended, and more than one only if
	// the reflex was done to them before they could be disarmed.
	Wait(ctx context.Context) ([]int, error)
}
