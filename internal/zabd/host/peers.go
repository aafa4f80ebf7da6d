package host

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
)

const (
	dialTimeout = 3 * time.Second
	// The pause before each new attempt doubles from the first to the longest.
	firstRedialPause   = 5 * time.Millisecond
	longestRedialPause = 100 * time.Millisecond
	// These are for a peer with a higher id, which gets the first try. Two links made at once would replace each other.
	firstKnockPause   = 250 * time.Millisecond
	longestKnockPause = 2 * time.Second
	// greetingsPerIP bounds the connections to the quorum port that have yet to say hello.
	greetingsPerIP = 256
)

// openPeerLinks listens for the servers with higher ids, and dials those with lower ones. Where the
// membership can change, a server may be unknown to one with a higher id, so it dials those too, less eagerly.
func (h *host) openPeerLinks(ctx context.Context) error {
	self, ok := h.cfg.Self()
	if !ok {
		return nil
	}
	gate := newGate(greetingsPerIP, 0)
	h.peerPort = newPort("peers", func(conn *net.TCPConn) {
		if leave, ok := h.admit(gate, conn); ok {
			h.tasks.Go(func() { defer leave(); h.acceptLink(ctx, conn) })
		}
	})
	if err := h.listenOn(ctx, h.peerPort, h.quorumAddresses(self)...); err != nil {
		return err
	}
	h.tasks.Go(func() { h.followTopology(ctx) })
	return nil
}

func (h *host) quorumAddresses(self member.Member) (addresses []string) {
	for _, endpoint := range self.Endpoints {
		if h.cfg.QuorumOnAllIPs {
			endpoint.Host = ""
		}
		addresses = append(addresses, endpoint.Address())
	}
	return addresses
}

func (h *host) acceptLink(ctx context.Context, conn net.Conn) {
	if h.cfg.QuorumTLS != nil {
		conn = tls.Server(conn, h.cfg.QuorumTLS.Config)
	}
	var theirs hello
	err := greet(ctx, conn, func() (err error) {
		if theirs, err = readHello(conn, h.cfg.Node.ID); err != nil {
			return err
		}
		peer, listed := h.topology.find(theirs.from)
		switch _, links := h.topology.linked(peer.ID); {
		case peer.ID == h.cfg.Node.ID, peer.ID == notAPeer, !h.cfg.Node.Reconfig && (!listed || peer.ID < h.cfg.Node.ID):
			return fmt.Errorf("server %d is not one that should dial this one: compare the server.N lines and myid", peer.ID)
		case !listed && links >= member.Most:
			return fmt.Errorf("server %d is not a member, and there are %d links already", peer.ID, links)
		}
		if err := h.vet(ctx, conn, peer, theirs); err != nil {
			return err
		}
		return newHello(&h.cfg.Node, peer.ID).write(conn)
	})
	if err == nil {
		h.handOverLink(ctx, conn, theirs.from)
	} else if ctx.Err() == nil {
		h.loop.complaints.warn("refused a connection to the quorum port", "remote", remoteOf(conn).String(), "error", err)
	}
}

func (h *host) handOverLink(ctx context.Context, conn net.Conn, peer int) <-chan struct{} {
	ended := make(chan struct{})
	h.topology.countLink(peer, 1)
	h.handOver(ctx, conn, peer, func() {
		h.topology.countLink(peer, -1)
		close(ended)
	})
	return ended
}

// keepLink dials a peer whenever there is no link to it, for as long as it is wanted. A link outlasts that.
func (h *host) keepLink(ctx, wanted context.Context, id int) {
	first, longest := firstRedialPause, longestRedialPause
	if id > h.cfg.Node.ID {
		first, longest = firstKnockPause, longestKnockPause
		sleep(wanted, first)
	}
	pause, reported := first, false
	for attempt := 0; wanted.Err() == nil; attempt++ {
		peer, listed := h.topology.find(id)
		if linked, _ := h.topology.linked(id); linked || !listed {
			sleep(wanted, longest)
			continue
		}
		conn, err := h.dialLink(wanted, peer, peer.Endpoints[attempt%len(peer.Endpoints)])
		switch {
		case err == nil:
			<-h.handOverLink(ctx, conn, id)
			pause, reported = first, false
		case wanted.Err() != nil:
		case conn != nil:
			h.loop.complaints.warn("a peer's greeting failed", "peer", id, "error", err)
		case !reported:
			h.log.Warn("cannot reach a peer, and will keep trying", "peer", id, "error", err)
			reported = true
		}
		sleep(wanted, pause)
		pause = min(2*pause, longest)
	}
}

// dialLink returns an error with a closed connection if the peer was reached and the greeting failed.
func (h *host) dialLink(ctx context.Context, peer member.Member, endpoint member.Endpoint) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", endpoint.Address())
	if err != nil {
		return nil, err
	}
	if h.cfg.QuorumTLS != nil {
		conn = tls.Client(conn, dialConfig(h.cfg.QuorumTLS.Config, endpoint.Host))
	}
	return conn, greet(ctx, conn, func() error {
		if err := newHello(&h.cfg.Node, peer.ID).write(conn); err != nil {
			return err
		}
		theirs, err := readHello(conn, h.cfg.Node.ID)
		if err != nil {
			return err
		}
		if theirs.from != peer.ID {
			return fmt.Errorf("server %d answered at %s", theirs.from, endpoint.Address())
		}
		return h.vet(ctx, conn, peer, theirs)
	})
}

// dialConfig verifies the chain and not the host name, which vet checks in both directions if asked to.
func dialConfig(base *tls.Config, host string) *tls.Config {
	config := base.Clone()
	config.ServerName, config.InsecureSkipVerify = host, true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: base.RootCAs, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
	return config
}

// greet runs exchange within the handshake's time, and closes conn if it fails.
func greet(ctx context.Context, conn net.Conn, exchange func() error) error {
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	err := conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if err == nil {
		err = errors.Join(exchange(), conn.SetDeadline(time.Time{}))
	}
	if err != nil {
		conn.Close()
	}
	return err
}

// vet checks that the other end may speak as a peer.
func (h *host) vet(ctx context.Context, conn net.Conn, peer member.Member, theirs hello) error {
	if secure, ok := conn.(*tls.Conn); ok && h.cfg.QuorumTLS.VerifyHosts {
		certificate := secure.ConnectionState().PeerCertificates[0]
		if len(peer.Endpoints) == 0 {
			if remote := remoteOf(conn).Addr(); !namesAddress(ctx, certificate, remote) {
				return fmt.Errorf("server %d is not a member, and its certificate names no host at %s", peer.ID, remote)
			}
		} else if !slices.ContainsFunc(peer.Endpoints, func(e member.Endpoint) bool { return certificate.VerifyHostname(e.Host) == nil }) {
			return fmt.Errorf("the certificate of server %d does not name its host, %s", peer.ID, peer.Endpoints[0].Host)
		}
	}
	// This is no error, because without reconfig a rolling restart is how membership is changed.
	if !h.cfg.Node.Reconfig && theirs.membership != newHello(&h.cfg.Node, peer.ID).membership {
		h.loop.complaints.warn("a peer lists other voters or observers than this server does", "peer", peer.ID)
	}
	return nil
}

// namesAddress reports whether a certificate is for an address, or for a name that the address has or that leads to it.
func namesAddress(ctx context.Context, certificate *x509.Certificate, address netip.Addr) bool {
	if certificate.VerifyHostname(address.String()) == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	names, _ := net.DefaultResolver.LookupAddr(ctx, address.String()) // which a wildcard certificate needs
	return slices.ContainsFunc(append(names, certificate.DNSNames...), func(name string) bool {
		if certificate.VerifyHostname(name) != nil {
			return false
		}
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // none, if it fails
		return slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Unmap() == address })
	})
}
