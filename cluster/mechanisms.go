package cluster

import (
	"context"
	"time"
)

// Processes controls the servers' processes. Each method waits for its effect
// and reports whether it changed anything: killing a dead node does not.
type Processes interface {
	// Kill is SIGKILL. Unsynced writes stay in the operating system's cache.
	Kill(ctx context.Context, node int) (bool, error)
	// Stop is SIGTERM, and then SIGKILL for a server that lingers.
	Stop(ctx context.Context, node int) (bool, error)
	// Start runs a server that is down. It does not wait for it to serve.
	Start(ctx context.Context, node int) (bool, error)
	Pause(ctx context.Context, node int) (bool, error)
	Resume(ctx context.Context, node int) (bool, error)
}

// Clients stands for all clients at one end of a Route.
const Clients = 0

// Route is one direction of traffic, between two nodes or between a node and Clients.
type Route struct{ From, To int }

// Link is damage to some routes.
type Link struct {
	Routes []Route
	// Drop discards packets in silence, and Reject answers them with a reset.
	Drop, Reject  bool
	LossPercent   int
	Delay, Jitter time.Duration
}

// Network damages traffic.
type Network interface {
	// Impair adds damage on top of any other. Heal removes it, and counts the packets that it met.
	Impair(ctx context.Context, link Link) (heal func(context.Context) (packets int64, err error), err error)
	// Cut resets the connections on the routes, whichever end opened them, and counts them.
	Cut(ctx context.Context, routes []Route) (int, error)
}

// Skew is how a node's clock differs from the truth. The zero value heals it.
type Skew struct {
	// Offset shifts the wall clock. Raising it steps the monotonic clock
	// forward too, where the server allows that; nothing steps it back.
	Offset time.Duration
	// DriftPPM makes both clocks run fast or slow from now on, in parts per million.
	DriftPPM int64
}

// Clocks skews the clock that a server sees, and never the host's.
type Clocks interface {
	// SetClock replaces the node's skew, which outlives its restarts.
	SetClock(ctx context.Context, node int, skew Skew) error
	// MeasureClock is how far the running server's wall clock is from the truth. It is false if that cannot be seen now.
	MeasureClock(ctx context.Context, node int) (time.Duration, bool)
}

// DiskTrouble is how a node's disk misbehaves. The zero value heals it.
type DiskTrouble struct {
	SyncDelay time.Duration
	Full      bool // writes fail with ENOSPC
	Failing   bool // writes and syncs fail with EIO
}

// Unsynced says what a loss of power does to writes that were not synced.
type Unsynced string

// The fates of unsynced writes.
const (
	DropUnsynced Unsynced = "drop"
	TearUnsynced Unsynced = "tear" // each is kept, dropped or cut short, by the seed
)

// Corruption is damage to data that was synced.
type Corruption struct {
	// Snapshot aims at the newest snapshot, not the newest log.
	Snapshot bool
	// Truncate cuts the file short, instead of flipping a bit.
	Truncate bool
	// Seed picks the place, within the part of the file that holds data.
	Seed uint64
}

// Disks damages storage. LosePower, Wipe and Corrupt need the node to be down.
type Disks interface {
	// SetDisk replaces the node's trouble, and counts the calls that the old one delayed or failed.
	SetDisk(ctx context.Context, node int, trouble DiskTrouble) (calls int64, err error)
	// LosePower empties the operating system's cache, and counts the writes lost or torn.
	LosePower(ctx context.Context, node int, fate Unsynced) (writes int, err error)
	// Wipe removes all but myid, and counts the files.
	Wipe(ctx context.Context, node int) (files int, err error)
	// Corrupt says what it damaged, or "" if there was no such file.
	Corrupt(ctx context.Context, node int, damage Corruption) (string, error)
}
