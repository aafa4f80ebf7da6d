package host

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/zabotage/zabotage/internal/zabd/streams"
)

func (h *host) openClientPorts(ctx context.Context) error {
	gate := newGate(h.cfg.MaxPerIP, h.cfg.MaxConnections)
	h.clientPort = newPort("clients", func(conn *net.TCPConn) {
		if leave, ok := h.admit(gate, conn); ok {
			h.handOver(ctx, conn, streams.Client, leave)
		}
	})
	if err := h.listenOn(ctx, h.clientPort, h.cfg.ClientAddress); err != nil {
		return err
	}
	if h.cfg.SecureAddress == "" {
		return nil
	}
	h.securePort = newPort("TLS clients", func(conn *net.TCPConn) {
		if leave, ok := h.admit(gate, conn); ok {
			h.tasks.Go(func() { h.greetSecureClient(ctx, tls.Server(conn, h.cfg.ClientTLS.Config), leave) })
		}
	})
	return h.listenOn(ctx, h.securePort, h.cfg.SecureAddress)
}

func (h *host) greetSecureClient(ctx context.Context, conn *tls.Conn, leave func()) {
	limited, cancel := context.WithTimeout(ctx, streams.HandshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(limited); err != nil {
		h.loop.complaints.warn("a client's TLS handshake failed", "remote", conn.RemoteAddr().String(), "error", err)
		conn.Close()
		leave()
		return
	}
	h.handOver(ctx, conn, streams.Client, leave)
}
