package docker

import (
	"testing"

	"github.com/zabotage/zabotage/cluster"
)

func ContainerOf(c cluster.Cluster, node int) string { return c.(*ensemble).nodes[node-1].container }

func Tunnelled(c cluster.Cluster) bool { return c.(*ensemble).nodes[0].tunnelled }

// Withhold makes the machine seem to lack some mechanisms. The test must not be parallel.
func Withhold(t *testing.T, mechanisms ...cluster.Mechanism) {
	withheld = mechanisms
	t.Cleanup(func() { withheld = nil })
}
