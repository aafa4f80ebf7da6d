package docker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// ends are the routes of one node, by their other ends.
type ends struct{ from, to []int }

// byNode gives each route to the node at either end.
func (e *ensemble) byNode(routes []cluster.Route) (map[*node]*ends, error) {
	shares := map[*node]*ends{}
	for _, route := range routes {
		for _, number := range []int{route.From, route.To} {
			if number == cluster.Clients || route.From == route.To {
				continue
			}
			n, err := e.node(number)
			if err != nil {
				return nil, err
			}
			share := cmp.Or(shares[n], &ends{})
			shares[n] = share
			if number == route.To && !slices.Contains(share.from, route.From) {
				share.from = append(share.from, route.From)
			}
			if number == route.From && !slices.Contains(share.to, route.To) {
				share.to = append(share.to, route.To)
			}
		}
	}
	return shares, nil
}

func mechanismsOf(link cluster.Link) (needs []cluster.Mechanism) {
	if link.Drop || link.Reject || link.LossPercent > 0 {
		needs = append(needs, cluster.PacketFilter)
	}
	if link.Delay > 0 || link.Jitter > 0 {
		needs = append(needs, cluster.PacketDelay)
	}
	return needs
}

func (e *ensemble) Impair(ctx context.Context, link cluster.Link) (func(context.Context) (int64, error), error) {
	shares, err := e.byNode(link.Routes)
	if err = cmp.Or(err, e.require(mechanismsOf(link)...), ctx.Err()); err != nil {
		return nil, err
	}
	id, nodes := int(e.ids.Add(1)), slices.Collect(maps.Keys(shares))
	heal := func(ctx context.Context) (int64, error) {
		ctx, cancel := seeThrough(ctx)
		defer cancel()
		var total atomic.Int64
		err := inParallel(nodes, func(n *node) error {
			if n.relay != nil {
				total.Add(n.relay.undelay(id))
			}
			packets, err := call(ctx, n, sidecar.CallHeal, id)
			total.Add(packets)
			return err
		})
		return total.Load(), err
	}

	ctx, cancel := seeThrough(ctx)
	defer cancel()
	if err := inParallel(nodes, func(n *node) error {
		share := shares[n]
		if link.Delay > 0 || link.Jitter > 0 {
			n.relay.delay(id, link, slices.Contains(share.from, cluster.Clients), slices.Contains(share.to, cluster.Clients))
		}
		_, err := call(ctx, n, sidecar.CallImpair, sidecar.Impairment{ID: id, From: share.from, To: share.to, Link: link})
		return err
	}); err != nil {
		_, _ = heal(ctx)
		return nil, err
	}
	return heal, nil
}

// Cut works at both ends, since a partition would swallow the reset that one sends the other.
func (e *ensemble) Cut(ctx context.Context, routes []cluster.Route) (int, error) {
	shares, err := e.byNode(routes)
	if err = cmp.Or(err, e.require(cluster.ConnectionCut)); err != nil {
		return 0, err
	}
	var mu sync.Mutex
	distinct := map[string]bool{}
	err = inParallel(slices.Collect(maps.Keys(shares)), func(n *node) error {
		connections, err := change(ctx, e, n.number, sidecar.CallCut, slices.Concat(shares[n].from, shares[n].to))
		mu.Lock()
		defer mu.Unlock()
		for _, connection := range connections {
			distinct[connection] = true
		}
		return err
	})
	return len(distinct), err
}
