package nemesis

import (
	"context"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/cluster"
)

// impairment is a partition, delay or loss. The cluster itself adds up those that overlap.
type impairment struct {
	*Nemesis
	link    cluster.Link
	heal    func(context.Context) (int64, error)
	packets int64
}

func (i *impairment) begin([]int) (err error) {
	if len(i.link.Routes) > 0 {
		i.heal, err = i.cluster.Impair(i.context(), i.link)
	}
	return err
}

func (i *impairment) end([]int) error {
	if i.heal == nil {
		return nil
	}
	packets, err := i.heal(i.context())
	i.heal = nil
	i.packets += packets
	return err
}

func (i *impairment) evidence() (bool, string) {
	verb := " dropped"
	switch {
	case i.link.Reject:
		verb = " rejected"
	case i.link.Delay > 0:
		verb = " delayed"
	}
	return i.packets > 0, count(i.packets, "packet") + verb
}

// cut resets connections once.
type cut struct {
	*Nemesis
	routes      []cluster.Route
	connections int
}

func (c *cut) begin([]int) (err error) {
	if len(c.routes) > 0 {
		c.connections, err = c.cluster.Cut(c.context(), c.routes)
	}
	return err
}

func (c *cut) end([]int) error { return nil }

func (c *cut) evidence() (bool, string) {
	return c.connections > 0, count(c.connections, "connection") + " reset"
}

// linkOf gives the damage of a network fault, and its words. All is every node, in the fault's order.
func linkOf(f Fault, target, all []int) (cluster.Link, string) {
	switch f.Kind {
	case Delay:
		detail := f.Delay.String()
		if !f.Jitter.IsZero() {
			detail += " ± " + f.Jitter.String()
		}
		return cluster.Link{Routes: around(target, all, f.Between), Delay: f.Delay.Min, Jitter: f.Jitter.Min}, join(detail, f.Between.words())
	case Loss:
		return cluster.Link{Routes: around(target, all, f.Between), LossPercent: f.Percent}, join(fmt.Sprint(f.Percent, "%"), f.Between.words())
	}
	routes, detail := partition(f, target, without(all, target))
	detail = join(detail, f.Between.words())
	if f.Reject {
		detail = join(detail, "rejecting")
	}
	if !f.Flap.IsZero() {
		detail = join(detail, "flapping every "+f.Flap.String())
	}
	return cluster.Link{Routes: routes, Drop: !f.Reject, Reject: f.Reject}, detail
}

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

// around is all the traffic to and from the target's nodes.
func around(target, all []int, between Traffic) []cluster.Route {
	return slices.Concat(routesFrom(target, between.others(all)), routesFrom(between.others(without(all, target)), target))
}

func bothWays(a, b []int) []cluster.Route { return slices.Concat(routesFrom(a, b), routesFrom(b, a)) }

func routesFrom(sources, destinations []int) []cluster.Route {
	var routes []cluster.Route
	for _, from := range sources {
		for _, to := range destinations {
			if from != to {
				routes = append(routes, cluster.Route{From: from, To: to})
			}
		}
	}
	return routes
}

// others is the far end of the traffic: the peers, the clients, or both.
func (t Traffic) others(peers []int) []int {
	switch t {
	case Clients:
		return []int{cluster.Clients}
	case AllTraffic:
		return append(slices.Clone(peers), cluster.Clients)
	}
	return peers
}

func (t Traffic) words() string {
	switch t {
	case Clients:
		return "client traffic"
	case AllTraffic:
		return "peer and client traffic"
	}
	return ""
}
