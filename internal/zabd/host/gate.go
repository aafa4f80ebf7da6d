package host

import (
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"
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

const complaintInterval = time.Second

// complaints logs what strangers can cause, at a rate that cannot fill a disk.
type complaints struct {
	log *slog.Logger

	mu    sync.Mutex
	kinds map[string]complaint // by message
}

type complaint struct {
	logged   time.Time
	unlogged int
}

func (c *complaints) warn(message string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kinds == nil {
		c.kinds = map[string]complaint{}
	}
	kind := c.kinds[message]
	if time.Since(kind.logged) < complaintInterval {
		kind.unlogged++
		c.kinds[message] = kind
		return
	}
	if kind.unlogged > 0 {
		args = append(args, "unlogged", kind.unlogged)
	}
	c.kinds[message] = complaint{logged: time.Now()}
	c.log.Warn(message, args...)
}
