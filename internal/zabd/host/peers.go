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

	"github.com/zabotage/zabotage/internal/zabd/streams"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
)

const (
	dialTimeout = 3 * time.Second
	// greetingsPerIP bounds the connections to the quorum port that have yet to say hello.
	greetingsPerIP = 256
)

// openPeerLinks listens for the other servers, and dials those that it should.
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
	var theirs streams.Hello
	err := h.greet(ctx, conn, func() (err error) {
		if theirs, err = streams.ReadHello(conn, h.cfg.Node.ID); err != nil {
			return err
		}
		peer, listed := h.topology.find(theirs.From)
		_, links := h.topology.linked(peer.ID)
		if err := streams.Admit(&h.cfg.Node, peer.ID, listed, links); err != nil {
			return err
		}
		if err := h.vet(ctx, conn, peer, theirs); err != nil {
			return err
		}
		return streams.NewHello(&h.cfg.Node, peer.ID).Send(conn)
	})
	if err == nil {
		h.handOverLink(ctx, conn, theirs.From)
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
	pauses, reported := streams.NewPauses(&h.cfg.Node, id), false
	sleep(wanted, pauses.Opening)
	for attempt := 0; wanted.Err() == nil; attempt++ {
		peer, listed := h.topology.find(id)
		if linked, _ := h.topology.linked(id); linked || !listed {
			sleep(wanted, pauses.Longest)
			continue
		}
		conn, err := h.dialLink(wanted, peer, peer.Endpoints[attempt%len(peer.Endpoints)])
		switch {
		case err == nil:
			<-h.handOverLink(ctx, conn, id)
			pauses.Linked()
			reported = false
		case wanted.Err() != nil:
		case conn != nil:
			h.loop.complaints.warn("a peer's greeting failed", "peer", id, "error", err)
		case !reported:
			h.log.Warn("cannot reach a peer, and will keep trying", "peer", id, "error", err)
			reported = true
		}
		sleep(wanted, pauses.Next())
	}
}

// dialLink returns an error with a closed connection if the peer was reached and the greeting failed.
func (h *host) dialLink(ctx context.Context, peer member.Member, endpoint member.Endpoint) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: min(dialTimeout, streams.GreetingTimeout(&h.cfg.Node))}).DialContext(ctx, "tcp", endpoint.Address())
	if err != nil {
		return nil, err
	}
	if h.cfg.QuorumTLS != nil {
		conn = tls.Client(conn, dialConfig(h.cfg.QuorumTLS.Config, endpoint.Host))
	}
	return conn, h.greet(ctx, conn, func() error {
		if err := streams.NewHello(&h.cfg.Node, peer.ID).Send(conn); err != nil {
			return err
		}
		theirs, err := streams.ReadHello(conn, h.cfg.Node.ID)
		if err != nil {
			return err
		}
		if theirs.From != peer.ID {
			return fmt.Errorf("server %d answered at %s", theirs.From, endpoint.Address())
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
func (h *host) greet(ctx context.Context, conn net.Conn, exchange func() error) error {
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	err := conn.SetDeadline(time.Now().Add(streams.GreetingTimeout(&h.cfg.Node)))
	if err == nil {
		err = errors.Join(exchange(), conn.SetDeadline(time.Time{}))
	}
	if err != nil {
		conn.Close()
	}
	return err
}

// vet checks that the other end may speak as a peer.
func (h *host) vet(ctx context.Context, conn net.Conn, peer member.Member, theirs streams.Hello) error {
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
	if !h.cfg.Node.Reconfig && theirs.Membership != streams.NewHello(&h.cfg.Node, peer.ID).Membership {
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
