package cluster

import (
	"context"

	"github.com/zabotage/zabotage/zk"
)

// The mechanisms of an operator's work. A cluster that needs either starts its servers with reconfig enabled.
const (
	Reconfiguration Mechanism = "reconfiguration" // Reconfigurer
	Rehearsal       Mechanism = "rehearsal"       // Rehearser
)

// Reconfigurer is a Cluster whose membership can be changed. A node that is not a member still runs, and serves if its server lets it.
type Reconfigurer interface {
	// Reconfigure sends one reconfig request through a node. An error that is a zk.Code is the server's answer.
	Reconfigure(ctx context.Context, node int, change Change) (version zk.Zxid, err error)
}

// Rehearser is a Cluster on which an operator's mistake can be made and taken back. The simulator is one.
type Rehearser interface {
	// Blunder starts the nodes on the wrong data, in a rehearsal that no client can reach, and demands
	// that the servers mix no histories. It then puts every disk back as it was, and says what came of it:
	// nothing, if it could not begin. It stops and starts servers only through hold, and hurries once ctx ends.
	Blunder(ctx context.Context, data WrongData, nodes []int, hold func(nodes []int, down bool)) (outcome string)
}

// Change is a change of membership, by node.
type Change struct {
	Voters, Observers, Leaving []int
	// Whole sends the voters and observers as the whole membership.
	Whole bool
}

// WrongData is what a careless operator leaves in a data directory.
type WrongData string

// The kinds of wrong data.
const (
	OldBackup   WrongData = "backup"  // the node's own, from before the latest writes
	ForeignData WrongData = "foreign" // that of another ensemble
	NoData      WrongData = "empty"
)
