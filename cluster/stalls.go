package cluster

import (
	"context"
	"time"
)

// A clock with no Skew is still up to HealthyOffset from the truth, and drifts by up to HealthyDriftPPM.
const (
	HealthyOffset   = 10 * time.Millisecond
	HealthyDriftPPM = 50
)

// Stalling is a Cluster of real machines that can say how long they kept their servers from running.
type Stalling interface {
	// Stalled measures the time since its last call for the node.
	Stalled(ctx context.Context, node int) (Stall, error)
}

// Stall is what a machine did to a server's sense of time.
type Stall struct {
	// Held is how long the server was ready to work and could not: frozen, or waiting for a processor or a disk.
	Held time.Duration
	// ClockStep is how far the machine's own wall clock was set, either way.
	ClockStep time.Duration
}
