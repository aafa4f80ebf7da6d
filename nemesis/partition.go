package nemesis

import (
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/cluster"
)

var partitionKind = kind{
	KindInfo: KindInfo{
		Kind: Partition, Description: "Blocks traffic between nodes, or between nodes and clients.",
		Shapes: []Shape{Isolate, Halves, Bridge, Ring, OneWay, OneWayOut},
		Keys:   []string{"for", "between", "reject", "flap"}, needs: cluster.PacketFilter,
	},
	validate: func(v *validator, f Fault) {
		if f.Shape.arranged() && f.Between == Clients {
			v.report("shape", "%s is a shape among servers: with clients, use isolate, one-way or one-way-out", f.Shape)
		} else if (f.Shape == Bridge || f.Shape == Ring) && v.Nodes < 3 {
			v.report("shape", "a %s needs at least 3 nodes, and there are %d", f.Shape, v.Nodes)
		}
	},
	shapes: func(e Ensemble, f Fault) []Shape {
		if f.Shape == "" && f.Target != "" {
			return []Shape{Isolate}
		} else if f.Between == Clients || e.Nodes < 3 {
			return []Shape{Isolate, OneWay, OneWayOut}
		}
		return nil
	},
	apply: func(f *activeFault) (effect, string) {
		routes, detail := partition(f.Fault, f.nodes, without(f.player.chooser(f.Order).ranked(), f.nodes))
		detail = join(detail, f.Between.words())
		if f.Reject {
			detail = join(detail, "rejecting")
		}
		if !f.Flap.IsZero() {
			detail = join(detail, "flapping every "+f.Flap.String())
		}
		return f.impair(cluster.Link{Routes: routes, Drop: !f.Reject, Reject: f.Reject}), detail
	},
	indivisible: true, // half a partition would be another partition
}

// arranged reports whether the shape gives every node a place, and so needs an order among them.
func (s Shape) arranged() bool { return s == Halves || s == Bridge || s == Ring }

// partition is a pure function from a shape to the routes that it blocks.
func partition(f Fault, target, rest []int) ([]cluster.Route, string) {
	all := slices.Concat(target, rest)
	if len(rest) == 0 && f.Shape != Ring {
		// With nobody left on the other side, each node is cut off from every other.
		return around(target, all, f.Between), "every node alone"
	}
	sides := func(a, b []int, arrow string) string {
		if f.Between == Clients {
			return string(f.Shape)
		}
		return fmt.Sprintf("%s: %s %s %s", f.Shape, Nodes(slices.Sorted(slices.Values(a))...), arrow, Nodes(slices.Sorted(slices.Values(b))...))
	}
	others := f.Between.others(rest)
	switch f.Shape {
	case OneWay:
		return routesFrom(others, target), sides(target, rest, "cannot hear")
	case OneWayOut:
		return routesFrom(target, others), sides(rest, target, "cannot hear")
	case Halves:
		half := max(len(all)/2, len(target))
		return bothWays(all[:half], f.Between.others(all[half:])), sides(all[:half], all[half:], "|")
	case Bridge:
		left, right := rest[:len(rest)/2], rest[len(rest)/2:]
		return bothWays(left, f.Between.others(right)), sides(left, right, "|") + " joined by " + string(Nodes(target...))
	case Ring:
		return ring(all), "ring: " + string(Nodes(all...))
	}
	return bothWays(target, others), sides(target, rest, "|")
}

// ring lets each node reach only its nearest neighbours, just enough for a majority.
// Three nodes are all each other's neighbours, so there the ring is opened at one place.
func ring(nodes []int) []cluster.Route {
	size := len(nodes)
	if size <= 3 {
		return bothWays(nodes[:1], nodes[size-1:])
	}
	reach := (size/2 + 1) / 2
	var routes []cluster.Route
	for i, from := range nodes {
		for j, to := range nodes {
			if apart := (j - i + size) % size; apart > reach && size-apart > reach {
				routes = append(routes, cluster.Route{From: from, To: to})
			}
		}
	}
	return routes
}
