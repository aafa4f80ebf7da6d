package docker

import "github.com/zabotage/zabotage/cluster"

func ContainerOf(c cluster.Cluster, node int) string { return c.(*ensemble).nodes[node-1].container }

func Tunnelled(c cluster.Cluster) bool { return c.(*ensemble).nodes[0].tunnelled }
