package netfault

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"

	"github.com/zabotage/zabotage/cluster"
)

// connection is one end of a TCP connection, with a way to abort it.
type connection struct {
	local, remote netip.AddrPort
	state         uint8
	reset         func() error
}

// Cut resets this node's connections with some other ends. It names each as
// the other end would, so that a caller who cuts at both can count it once.
func (n *Network) Cut(others []int) ([]string, error) {
	connections, err := n.connections()
	if err != nil {
		return nil, fmt.Errorf("list connections: %w", err)
	}
	var cut []string
	for _, c := range connections {
		other, known := n.otherEnd(c.local, c.remote)
		if !known || !slices.Contains(others, other) || !carriesData(c.state) {
			continue
		}
		if err := c.reset(); err != nil {
			return nil, fmt.Errorf("reset a connection: %w", err)
		}
		if c.state == netlink.TCP_ESTABLISHED {
			ends := []netip.AddrPort{c.local, c.remote}
			slices.SortFunc(ends, netip.AddrPort.Compare)
			cut = append(cut, fmt.Sprint(ends))
		}
	}
	return cut, nil
}

// destroyable lists connections for the kernel to abort, which takes CONFIG_INET_DIAG_DESTROY.
func destroyable() (connections []connection, _ error) {
	// A listener for both families holds its IPv4 connections among the IPv6 ones.
	for _, family := range []uint8{syscall.AF_INET, syscall.AF_INET6} {
		sockets, err := netlink.SocketDiagTCP(family)
		if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
			return nil, err
		}
		for _, socket := range sockets {
			local, remote := endpoint(socket.ID.Source, socket.ID.SourcePort), endpoint(socket.ID.Destination, socket.ID.DestinationPort)
			connections = append(connections, connection{local, remote, socket.State, func() error { return destroy(local, remote, socket.ID.Cookie) }})
		}
	}
	return connections, nil
}

// destroyRequest is the kernel's inet_diag_req_v2.
type destroyRequest struct {
	Family, Protocol      uint8
	_                     [6]byte
	LocalPort, RemotePort [2]byte
	Local, Remote         [16]byte
	_                     uint32
	Cookie                [2]uint32
}

// destroy aborts one socket. The library's call sends no cookie, and so, when the
// connection has just ended, the kernel destroys the listener on its port instead.
func destroy(local, remote netip.AddrPort, cookie [2]uint32) error {
	body := destroyRequest{Family: syscall.AF_INET, Protocol: syscall.IPPROTO_TCP, Cookie: cookie}
	binary.BigEndian.PutUint16(body.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(body.RemotePort[:], remote.Port())
	copy(body.Local[:], local.Addr().AsSlice())
	copy(body.Remote[:], remote.Addr().AsSlice())
	encoded, _ := binary.Append(nil, binary.NativeEndian, body)

	request := nl.NewNetlinkRequest(nl.SOCK_DESTROY, syscall.NLM_F_ACK)
	request.AddRawData(encoded)
	_, err := request.Execute(syscall.NETLINK_INET_DIAG, 0)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ESTALE) {
		return nil
	}
	return err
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

// EnableCut finds a way to reset connections that works here. The kernel's own comes first, as it also reaches those not yet accepted.
func (n *Network) EnableCut(mayDestroy bool) error {
	if n.connections = destroyable; mayDestroy && n.proveCut() == nil {
		return nil
	}
	n.connections = borrowable
	return n.proveCut()
}

// proveCut resets a connection of its own.
func (n *Network) proveCut() error {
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
	connections, err := n.connections()
	for _, c := range connections {
		if c.local.String() == conn.LocalAddr().String() {
			err = c.reset()
		}
	}
	if err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Now().Add(2 * time.Second))
	if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("a connection outlived its reset")
	}
	return nil
}
