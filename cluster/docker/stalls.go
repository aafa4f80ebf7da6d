package docker

import (
	"context"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// Stalled implements cluster.Stalling.
func (e *ensemble) Stalled(ctx context.Context, number int) (cluster.Stall, error) {
	n, err := e.node(number)
	if err != nil {
		return cluster.Stall{}, err
	}
	return call(ctx, n, sidecar.CallStalled, sidecar.None{})
}
