package netfault

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	delayDevice = "zabotage0"
	// maxHeldBytes bounds the packets in flight. Past it they are dropped, as by a router.
	maxHeldBytes = 64 << 20
)

// delayer holds packets back without netem, which many kernels lack. A route
// sends a peer's packets to a TUN device, and each is resent from the real one when due.
type delayer struct {
	device int // the TUN device's index
	raw    int // a socket bound to the real device

	mu     sync.Mutex
	random *rand.Rand
	delays map[int]*delay
	held   int
}

type delay struct {
	peers        []netip.Addr
	base, jitter time.Duration
	packets      int64
}

// EnableDelay makes the device. No packet meets it until a delay is added.
func (n *Network) EnableDelay() error {
	_, name, err := OwnAddress()
	if err != nil {
		return err
	}
	outward, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	tun := &netlink.Tuntap{
		LinkAttrs: netlink.LinkAttrs{Name: delayDevice},
		Mode:      netlink.TUNTAP_MODE_TUN, Flags: netlink.TUNTAP_NO_PI, Queues: 1, NonPersist: true,
	}
	if err := netlink.LinkAdd(tun); err != nil {
		return fmt.Errorf("make a TUN device: %w", err)
	}
	if err := errors.Join(netlink.LinkSetMTU(tun, outward.Attrs().MTU), netlink.LinkSetTxQLen(tun, 4096), netlink.LinkSetUp(tun)); err != nil {
		return fmt.Errorf("set up the TUN device: %w", err)
	}
	raw, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW)
	if err != nil {
		return fmt.Errorf("open a raw socket: %w", err)
	}
	if err := unix.BindToDevice(raw, name); err != nil {
		return fmt.Errorf("bind a raw socket to %s: %w", name, err)
	}
	n.delayer = &delayer{device: tun.Index, raw: raw, random: rand.New(rand.NewPCG(n.seed, 0)), delays: map[int]*delay{}}
	go n.delayer.run(tun.Fds[0])
	return nil
}

func (d *delayer) run(tun *os.File) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := tun.Read(buffer)
		if err != nil {
			return
		}
		const headerLength, version4 = 20, 4
		if n >= headerLength && buffer[0]>>4 == version4 {
			d.hold(bytes.Clone(buffer[:n]))
		}
	}
}

// hold gives each packet its own timer, so jitter reorders them.
func (d *delayer) hold(packet []byte) {
	peer := netip.AddrFrom4([4]byte(packet[destinationAddress:]))
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.held+len(packet) > maxHeldBytes {
		return
	}
	var wait time.Duration
	for _, delay := range d.delays {
		if slices.Contains(delay.peers, peer) {
			delay.packets++
			wait += max(0, delay.base-delay.jitter+time.Duration(d.random.Int64N(2*int64(delay.jitter)+1)))
		}
	}
	d.held += len(packet)
	time.AfterFunc(wait, func() {
		_ = unix.Sendto(d.raw, packet, 0, &unix.SockaddrInet4{Addr: peer.As4()})
		d.mu.Lock()
		defer d.mu.Unlock()
		d.held -= len(packet)
	})
}

func (d *delayer) route(peer netip.Addr) *netlink.Route {
	return &netlink.Route{
		LinkIndex: d.device, Scope: netlink.SCOPE_LINK,
		Dst: &net.IPNet{IP: peer.AsSlice(), Mask: net.CIDRMask(32, 32)},
	}
}

func (d *delayer) add(id int, peers []netip.Addr, base, jitter time.Duration) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.delays[id] = &delay{peers: peers, base: base, jitter: jitter}
	for _, peer := range peers {
		if err := netlink.RouteReplace(d.route(peer)); err != nil {
			return fmt.Errorf("route %s to the TUN device: %w", peer, err)
		}
	}
	return nil
}

func (d *delayer) remove(id int) (packets int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	removed, ok := d.delays[id]
	if !ok {
		return 0, nil
	}
	delete(d.delays, id)
	for _, peer := range removed.peers {
		if !d.delaysPeer(peer) {
			err = errors.Join(err, netlink.RouteDel(d.route(peer)))
		}
	}
	return removed.packets, err
}

func (d *delayer) delaysPeer(peer netip.Addr) bool {
	for _, delay := range d.delays {
		if slices.Contains(delay.peers, peer) {
			return true
		}
	}
	return false
}
