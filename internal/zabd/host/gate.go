package host

import (
	"net"
	"net/netip"
	"sync"
)

// gate counts open connections. A zero limit is none.
type gate struct {
	perIP, overall int

	mu    sync.Mutex
	open  map[netip.Addr]int
	total int
}

func newGate(perIP, overall int) *gate {
	return &gate{perIP: perIP, overall: overall, open: map[netip.Addr]int{}}
}

func (g *gate) enter(ip netip.Addr) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.perIP > 0 && g.open[ip] >= g.perIP || g.overall > 0 && g.total >= g.overall {
		return false
	}
	g.open[ip]++
	g.total++
	return true
}

func (g *gate) leave(ip netip.Addr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.total--
	if g.open[ip]--; g.open[ip] == 0 {
		delete(g.open, ip)
	}
}

// admit counts conn until leave is called, or closes it if there are too many.
func (h *host) admit(g *gate, conn net.Conn) (leave func(), ok bool) {
	ip := remoteOf(conn).Addr()
	if !g.enter(ip) {
		h.loop.complaints.warn("too many connections", "remote", ip.String(), "limitPerIP", g.perIP, "limitOverall", g.overall)
		conn.Close()
		return nil, false
	}
	return func() { g.leave(ip) }, true
}

func remoteOf(conn net.Conn) netip.AddrPort {
	address, _ := conn.RemoteAddr().(*net.TCPAddr) // nil, and so invalid, if the other end has already gone
	remote := address.AddrPort()
	return netip.AddrPortFrom(remote.Addr().Unmap().WithZone(""), remote.Port())
}
