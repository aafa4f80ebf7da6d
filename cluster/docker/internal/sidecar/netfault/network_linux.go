// Package netfault damages the traffic of the network namespace that it runs in, which is one node's.
package netfault

import (
	"errors"
	"net"
	"net/netip"
	"sync"

	"github.com/zabotage/zabotage/cluster"
)

var (
	// TunnelSource is where tunnelled clients connect from.
	TunnelSource = netip.MustParseAddr("127.0.0.2")
	// sidecarSource is where the sidecar's own questions come from. They are never damaged.
	sidecarSource = netip.MustParseAddr("127.0.0.1")
)

// Network is one node's traffic. Other ends are named by node number, or cluster.Clients.
type Network struct {
	peers      []netip.Addr
	clientPort uint16
	seed       uint64
	// connections is set by EnableCut.
	connections func() ([]connection, error)

	mu      sync.Mutex
	filter  *filter
	delayer *delayer
}

// New touches nothing until a mechanism is enabled.
func New(peers []netip.Addr, clientPort uint16, seed uint64) *Network {
	return &Network{peers: peers, clientPort: clientPort, seed: seed}
}

// OwnAddress returns the container's address on its network, and the device that has it.
func OwnAddress() (netip.Addr, string, error) {
	devices, err := net.Interfaces()
	if err != nil {
		return netip.Addr{}, "", err
	}
	for _, device := range devices {
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			if err == nil && prefix.Addr().Is4() && !prefix.Addr().IsLoopback() {
				return prefix.Addr(), device.Name, nil
			}
		}
	}
	return netip.Addr{}, "", errors.New("the container has no IPv4 address")
}

// Impair filters what comes from some ends and goes to clients, and delays what goes to peers.
// Each route between peers is so damaged at one end only.
func (n *Network) Impair(id int, from, to []int, link cluster.Link) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if link.Drop || link.Reject || link.LossPercent > 0 {
		if err := n.filter.add(id, n.matches(from, to), link); err != nil {
			return err
		}
	}
	if link.Delay > 0 || link.Jitter > 0 {
		var peers []netip.Addr
		for _, node := range to {
			if node != cluster.Clients {
				peers = append(peers, n.peers[node-1])
			}
		}
		return n.delayer.add(id, peers, link.Delay, link.Jitter)
	}
	return nil
}

// Heal removes an impairment, and counts the packets that it met.
func (n *Network) Heal(id int) (packets int64, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.filter != nil {
		packets, err = n.filter.remove(id)
	}
	if n.delayer != nil {
		delayed, delayErr := n.delayer.remove(id)
		packets, err = packets+delayed, errors.Join(err, delayErr)
	}
	return packets, err
}
