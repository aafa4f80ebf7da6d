package netfault

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/zabotage/zabotage/cluster"
)

// Cut resets this node's connections with some other ends. It names each as
// the other end would, so that a caller who cuts at both can count it once.
func (n *Network) Cut(others []int) ([]string, error) {
	var cut []string
	// A listener for both families holds its IPv4 connections among the IPv6 ones.
	for _, family := range []uint8{syscall.AF_INET, syscall.AF_INET6} {
		sockets, err := netlink.SocketDiagTCP(family)
		if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
			return nil, fmt.Errorf("list connections: %w", err)
		}
		for _, socket := range sockets {
			local, remote := endpoint(socket.ID.Source, socket.ID.SourcePort), endpoint(socket.ID.Destination, socket.ID.DestinationPort)
			other, known := n.otherEnd(local, remote)
			if !known || !slices.Contains(others, other) || !carriesData(socket.State) {
				continue
			}
			if err := netlink.SocketDestroy(net.TCPAddrFromAddrPort(local), net.TCPAddrFromAddrPort(remote)); err != nil {
				return nil, fmt.Errorf("reset a connection: %w", err)
			}
			if socket.State == netlink.TCP_ESTABLISHED {
				ends := []netip.AddrPort{local, remote}
				slices.SortFunc(ends, netip.AddrPort.Compare)
				cut = append(cut, fmt.Sprint(ends))
			}
		}
	}
	return cut, nil
}

// carriesData includes an attempt to connect, which may be deep in back-off after a partition.
func carriesData(state uint8) bool {
	return state == netlink.TCP_ESTABLISHED || state == netlink.TCP_CLOSE_WAIT || state == netlink.TCP_SYN_SENT
}

func endpoint(ip net.IP, port uint16) netip.AddrPort {
	address, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(address.Unmap(), port)
}

func (n *Network) otherEnd(local, remote netip.AddrPort) (node int, known bool) {
	if local.Port() == n.clientPort {
		return cluster.Clients, remote.Addr().Is4() && remote.Addr() != sidecarSource
	}
	index := slices.Index(n.peers, remote.Addr())
	return index + 1, index >= 0
}

// ProbeCut resets a connection of its own, since a kernel that cannot do it is silent about that.
func ProbeCut() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := netlink.SocketDestroy(conn.LocalAddr(), conn.RemoteAddr()); err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Now().Add(2 * time.Second))
	if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("the kernel does not destroy sockets")
	}
	return nil
}
