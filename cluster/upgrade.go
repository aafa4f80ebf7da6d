package cluster

import "context"

// Upgrade is what an Upgrader can move nodes to. The zero value is what they already run.
type Upgrade struct {
	// Server is named as docker.Options.Server is.
	Server string
	// Config, unless it is nil, takes the place of Spec.Config.
	Config map[string]string
}

// Upgrader is a Cluster whose nodes can be moved to its Spec's Upgrade, and back, on the same data.
// Its Server promises only what both servers do.
type Upgrader interface {
	// Upgrade chooses what a node that is down runs from its next start.
	Upgrade(ctx context.Context, node int, forward bool) error
	// UpgradesTo says in words what an upgraded node runs.
	UpgradesTo() string
}
