package nemesis

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
)

var delayKind = kind{
	KindInfo: KindInfo{
		Kind: Delay, Description: "Holds packets back, with jitter.", Keys: []string{"for", "between", "delay", "jitter"}, needs: cluster.PacketDelay,
	},
	draw: func(d drawer, f Fault) Fault {
		if f.Delay.IsZero() {
			f.Delay = d.settle(Range{d.Tick / 10, d.Tick})
			f.Jitter = cmp.Or(f.Jitter, Range{0, f.Delay.Min / 2})
		}
		return f
	},
	apply: func(f *activeFault) (effect, string) {
		detail := f.Delay.String()
		if !f.Jitter.IsZero() {
			detail += " ± " + f.Jitter.String()
		}
		return f.impair(cluster.Link{Routes: f.routes(f.Order), Delay: f.Delay.Min, Jitter: f.Jitter.Min}), join(detail, f.Between.words())
	},
	indivisible: true,
}

var lossKind = kind{
	KindInfo: KindInfo{Kind: Loss, Description: "Drops a share of the packets.", Keys: []string{"for", "between", "percent"}, needs: cluster.PacketFilter},
	validate: func(v *validator, f Fault) {
		if f.Percent < 0 || f.Percent > 100 {
			v.report("percent", "percent must be from 1 to 100, not %d", f.Percent)
		}
	},
	draw: func(d drawer, f Fault) Fault {
		if f.Percent == 0 {
			f.Percent = 5 + d.rng.IntN(26)
		}
		return f
	},
	apply: func(f *activeFault) (effect, string) {
		return f.impair(cluster.Link{Routes: f.routes(f.Order), LossPercent: f.Percent}), join(fmt.Sprint(f.Percent, "%"), f.Between.words())
	},
	indivisible: true,
}

var cutKind = kind{
	KindInfo: KindInfo{Kind: Cut, Description: "Resets open connections, once.", Keys: []string{"between"}, needs: cluster.ConnectionCut},
	apply: func(f *activeFault) (effect, string) {
		return &cut{Nemesis: f.player.Nemesis, routes: f.routes(nil)}, f.Between.words()
	},
	brief: func(Fault) bool { return true },
}

// routes is the fault's traffic to and from its nodes, listed in an order of preference.
func (f *activeFault) routes(order []int) []cluster.Route {
	return around(f.nodes, f.player.chooser(order).ranked(), f.Between)
}

func (f *activeFault) impair(link cluster.Link) effect {
	return &impairment{Nemesis: f.player.Nemesis, link: link, steady: f.Flap.IsZero()}
}

// impairment is a partition, delay or loss. The cluster itself adds up those that overlap.
type impairment struct {
	*Nemesis
	link    cluster.Link
	heal    func(context.Context) (int64, error)
	packets int64
	steady  bool
}

func (i *impairment) describe() history.Effect {
	e := history.Effect{Holds: true, Delay: i.link.Delay + i.link.Jitter}
	for _, route := range i.link.Routes {
		if i.steady && (i.link.Drop || i.link.Reject) && route.From != cluster.Clients && route.To != cluster.Clients {
			e.Blocks = append(e.Blocks, [2]int{route.From, route.To})
		}
	}
	return e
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

func (c *cut) describe() history.Effect { return history.Effect{Stops: true} }

func (c *cut) end([]int) error { return nil }

func (c *cut) evidence() (bool, string) {
	return c.connections > 0, count(c.connections, "connection") + " reset"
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
