package sim

import (
	"context"
	"slices"
	"time"

	"github.com/zabotage/zabotage/cluster"
)

// network joins the hosts: the clients' is number 0, and each node's has its number.
type network struct {
	cluster *Cluster
	dice    dice
	hosts   []*host
	// routes is indexed by sender, then by receiver.
	routes [][]route
}

// host is what the network knows of a machine.
type host struct {
	id int
	// off is a machine without power, which answers nothing, not even with a reset.
	off bool
	// listener is nil while connections are refused.
	listener *process
	// sockets holds those that are open, and closed ones that may have more to send.
	sockets []*socket
}

type route struct {
	latency Span
	damage  []*damage
	// clearAt is when the last packet that met any damage may arrive, retransmissions aside.
	clearAt time.Duration
}

type damage struct {
	cluster.Link
	packets int64
}

// fate is what becomes of a packet.
type fate uint8

const (
	delivered fate = iota
	dropped
	rejected
)

func newNetwork(c *Cluster, nodes int, d dice) network {
	n := network{cluster: c, dice: d, routes: make([][]route, nodes+1)}
	for from := range n.routes {
		n.hosts = append(n.hosts, &host{id: from})
		n.routes[from] = make([]route, nodes+1)
		for to := range from {
			latency := d.part(c.options.Latency)
			n.routes[from][to].latency, n.routes[to][from].latency = latency, latency
		}
	}
	return n
}

// travel draws the time that a packet takes.
func (n *network) travel(r *route) time.Duration {
	total := n.dice.spiking(r.latency, n.cluster.options.SpikePercent)
	for _, d := range r.damage {
		if d.Delay > 0 || d.Jitter > 0 {
			d.packets++
			total += max(0, d.Delay-d.Jitter+n.dice.upTo(2*d.Jitter))
		}
	}
	return total
}

// filter decides a packet's fate. Every rule that it meets counts it.
func (n *network) filter(r *route) fate {
	result := delivered
	for _, d := range r.damage {
		switch {
		case d.Reject:
			result = rejected
		case d.Drop || n.dice.percent(d.LossPercent):
			result = max(result, dropped)
		default:
			continue
		}
		d.packets++
	}
	return result
}

// blocked reports whether no packet at all gets through.
func (r *route) blocked() bool {
	return slices.ContainsFunc(r.damage, func(d *damage) bool { return d.Drop || d.Reject })
}

func (n *network) find(routes []cluster.Route) ([]*route, error) {
	var found []*route
	for _, r := range routes {
		for _, end := range []int{r.From, r.To} {
			if _, err := n.cluster.machine(end); err != nil && end != cluster.Clients {
				return nil, err
			}
		}
		found = append(found, &n.routes[r.From][r.To])
	}
	return found, nil
}

// Impair adds damage on top of any other. Heal removes it, and counts the packets that it met.
func (c *Cluster) Impair(_ context.Context, link cluster.Link) (heal func(context.Context) (int64, error), err error) {
	routes, err := c.network.find(link.Routes)
	if err != nil {
		return nil, err
	}
	c.progress.disturbed()
	added := &damage{Link: link}
	for _, r := range routes {
		if !slices.Contains(r.damage, added) {
			r.damage = append(r.damage, added)
		}
	}
	return func(context.Context) (int64, error) {
		c.progress.disturbed()
		for _, r := range routes {
			r.damage = slices.DeleteFunc(r.damage, func(d *damage) bool { return d == added })
			r.clearAt = max(r.clearAt, c.now()+link.Delay+link.Jitter)
		}
		return added.packets, nil
	}, nil
}

// Cut resets the connections on the routes, and counts them. One end learns at
// once. The other learns when the reset arrives or, if that is lost, when it next sends.
func (c *Cluster) Cut(_ context.Context, routes []cluster.Route) (int, error) {
	n := &c.network
	if _, err := n.find(routes); err != nil {
		return 0, err
	}
	c.progress.disturbed()
	const lostResetPercent = 25
	count := 0
	for _, r := range routes {
		for _, s := range n.hosts[r.From].sockets {
			if s.far.host.id != r.To || !s.open() || !s.far.open() {
				continue
			}
			count++
			if n.dice.percent(50) {
				s = s.far
			}
			s.loseSomeUnsent()
			if !n.dice.percent(lostResetPercent) {
				s.send(finish, 0)
			}
			s.fail()
		}
	}
	return count, nil
}

// add remembers a socket, and forgets those that have nothing more to do.
func (h *host) add(s *socket) {
	if len(h.sockets) == cap(h.sockets) {
		h.sockets = slices.DeleteFunc(h.sockets, func(s *socket) bool { return s.closed && len(s.unsent) == 0 })
		h.sockets = slices.Grow(h.sockets, len(h.sockets))
	}
	h.sockets = append(h.sockets, s)
}

// powerOff silences a host whose process is gone: its peers are not told.
func (h *host) powerOff() {
	h.off = true
	for _, s := range h.sockets {
		s.loseSomeUnsent()
	}
}
