package host

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
)

const (
	dialTimeout = 3 * time.Second
	// The pause before each new attempt doubles from the first to the longest.
	firstRedialPause   = 5 * time.Millisecond
	longestRedialPause = 100 * time.Millisecond
	// greetingsPerIP bounds the connections to the quorum port that have yet to say hello.
	greetingsPerIP = 256
)

// openPeerLinks listens for the servers with higher ids, and dials those with lower ones.
func (h *host) openPeerLinks(ctx context.Context) error {
	self, ok := h.cfg.Self()
	if !ok {
		return nil
	}
	var addresses []string
	for _, endpoint := range self.Endpoints {
		address := endpoint.Address()
		if h.cfg.QuorumOnAllIPs {
			address = ":" + strconv.Itoa(endpoint.QuorumPort)
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	gate := newGate(greetingsPerIP, 0)
	for _, address := range addresses {
		err := h.accept(ctx, "peers", address, func(conn *net.TCPConn) {
			if leave, ok := h.admit(gate, conn); ok {
				h.tasks.Go(func() { defer leave(); h.acceptLink(ctx, conn) })
			}
		})
		if err != nil {
			return err
		}
	}
	for _, member := range h.cfg.Members {
		if member.ID < self.ID {
			h.tasks.Go(func() { h.keepLink(ctx, member) })
		}
	}
	return nil
}

func (h *host) acceptLink(ctx context.Context, conn net.Conn) {
	if h.cfg.QuorumTLS != nil {
		conn = tls.Server(conn, h.cfg.QuorumTLS.Config)
	}
	var member zoocfg.Member
	err := greet(ctx, conn, func() error {
		theirs, err := readHello(conn, h.cfg.Node.ID)
		if err != nil {
			return err
		}
		var listed bool
		if member, listed = h.cfg.Member(theirs.from); !listed || member.ID <= h.cfg.Node.ID {
			return fmt.Errorf("server %d is not one that should dial this one: compare the server.N lines and myid", theirs.from)
		}
		if err := h.vet(conn, member, theirs); err != nil {
			return err
		}
		return newHello(&h.cfg.Node, member.ID).write(conn)
	})
	if err == nil {
		h.handOver(ctx, conn, member.ID, func() {})
	} else if ctx.Err() == nil {
		h.loop.complaints.warn("refused a connection to the quorum port", "remote", remoteOf(conn).String(), "error", err)
	}
}

// keepLink dials member whenever there is no link to it.
func (h *host) keepLink(ctx context.Context, member zoocfg.Member) {
	pause, reported := firstRedialPause, false
	for attempt := 0; ctx.Err() == nil; attempt++ {
		endpoint := member.Endpoints[attempt%len(member.Endpoints)]
		conn, err := h.dialLink(ctx, member, endpoint)
		switch {
		case err == nil:
			ended := make(chan struct{})
			h.handOver(ctx, conn, member.ID, func() { close(ended) })
			<-ended
			pause, reported = firstRedialPause, false
		case ctx.Err() != nil:
		case conn != nil:
			h.loop.complaints.warn("a peer's greeting failed", "peer", member.ID, "error", err)
		case !reported:
			h.log.Warn("cannot reach a peer, and will keep trying", "peer", member.ID, "error", err)
			reported = true
		}
		sleep(ctx, pause)
		pause = min(2*pause, longestRedialPause)
	}
}

// dialLink returns an error with a closed connection if the peer was reached and the greeting failed.
func (h *host) dialLink(ctx context.Context, member zoocfg.Member, endpoint zoocfg.Endpoint) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", endpoint.Address())
	if err != nil {
		return nil, err
	}
	if h.cfg.QuorumTLS != nil {
		conn = tls.Client(conn, dialConfig(h.cfg.QuorumTLS.Config, endpoint.Host))
	}
	return conn, greet(ctx, conn, func() error {
		if err := newHello(&h.cfg.Node, member.ID).write(conn); err != nil {
			return err
		}
		theirs, err := readHello(conn, h.cfg.Node.ID)
		if err != nil {
			return err
		}
		if theirs.from != member.ID {
			return fmt.Errorf("server %d answered at %s", theirs.from, endpoint.Address())
		}
		return h.vet(conn, member, theirs)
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

// vet checks that the other end may speak as member.
func (h *host) vet(conn net.Conn, member zoocfg.Member, theirs hello) error {
	if secure, ok := conn.(*tls.Conn); ok && h.cfg.QuorumTLS.VerifyHosts {
		certificate := secure.ConnectionState().PeerCertificates[0]
		if !slices.ContainsFunc(member.Endpoints, func(e zoocfg.Endpoint) bool { return certificate.VerifyHostname(e.Host) == nil }) {
			return fmt.Errorf("the certificate of server %d does not name its host, %s", member.ID, member.Endpoints[0].Host)
		}
	}
	// This is no error, because a rolling restart is how membership is changed.
	if theirs.membership != newHello(&h.cfg.Node, member.ID).membership {
		h.loop.complaints.warn("a peer lists other voters or observers than this server does", "peer", member.ID)
	}
	return nil
}

// linkUp makes s the link to its peer. The peer dials only after giving up on the last one.
func (l *loop) linkUp(s *socket) {
	if old := l.peers[s.peer]; old != nil {
		l.drop(old)
	}
	s.state, l.peers[s.peer] = live, s
	l.log.Info("peer link made", "peer", s.peer)
	l.node.PeerUp(s.peer)
}

func (l *loop) receiveFromPeer(s *socket, data []byte) {
	for s.state == live {
		frame, rest, err := s.in.Next(data, nodecfg.MaxPeerFrame, &l.peerSpares)
		if err != nil {
			l.complaints.warn(string(server.MarkLinkDropped), "peer", s.peer, "error", err)
			l.drop(s)
		}
		if frame == nil {
			return
		}
		data = rest
		l.node.PeerFrame(s.peer, frame)
	}
}

// SendPeer implements server.Driver.
func (l *loop) SendPeer(peer int, frames []byte) {
	if s := l.peers[peer]; s != nil {
		l.queue(s, frames)
	}
}

// ClosePeer implements server.Driver.
func (l *loop) ClosePeer(peer int) {
	if s := l.peers[peer]; s != nil {
		l.abandon(s)
	}
}
