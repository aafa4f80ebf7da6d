package host

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zabd/server"
)

// handshakeTimeout is how long a new connection has for TLS, and then for its first frame.
const handshakeTimeout = 10 * time.Second

func (h *host) openClientPorts(ctx context.Context) error {
	gate := newGate(h.cfg.MaxPerIP, h.cfg.MaxConnections)
	h.clientPort = newPort("clients", func(conn *net.TCPConn) {
		if leave, ok := h.admit(gate, conn); ok {
			h.handOver(ctx, conn, notAPeer, leave)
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
	limited, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(limited); err != nil {
		h.loop.complaints.warn("a client's TLS handshake failed", "remote", conn.RemoteAddr().String(), "error", err)
		conn.Close()
		leave()
		return
	}
	h.handOver(ctx, conn, notAPeer, leave)
}

func (l *loop) receiveFromClient(s *socket, data []byte) {
	if s.state == greeting && l.answerWord(s, data) {
		return
	}
	for s.state != closing {
		frame, rest, err := s.in.Next(data, l.cfg.Node.MaxFrame, &l.clientSpares)
		if err != nil {
			l.rejectClient(s, err)
		}
		if frame == nil {
			return
		}
		data = rest
		if s.state == greeting {
			l.lastID++
			s.id, s.state, l.clients[l.lastID] = l.lastID, live, s
			delete(l.deadlines, s)
			l.node.ClientConnected(s.id, s.remote)
			if s.subject != nil {
				l.node.ClientCertified(s.id, *s.subject)
			}
		}
		l.node.ClientFrame(s.id, frame)
	}
}

// rejectClient ends a connection whose framing is lost, after the replies that it has already earned.
func (l *loop) rejectClient(s *socket, cause error) {
	l.complaints.warn(string(server.MarkConnectionAbused), "remote", s.remote.String(), "error", cause)
	known := s.state == live
	l.finish(s)
	if known {
		l.node.ClientClosed(s.id)
	}
}

// answerWord reports whether a connection's first bytes are a four-letter word, and if so answers it.
func (l *loop) answerWord(s *socket, data []byte) bool {
	held := s.in.Partial
	if len(held) >= wire.LengthSize || len(held)+len(data) < wire.LengthSize {
		return false
	}
	answer, ok := l.word(string(held) + string(data[:wire.LengthSize-len(held)]))
	if ok {
		l.queue(s, answer)
		l.finish(s)
	}
	return ok
}

// SendClient implements server.Driver.
func (l *loop) SendClient(conn server.ConnID, frames []byte) (backlog int) {
	s := l.clients[conn]
	if s == nil {
		return 0
	}
	backlog = l.queue(s, frames)
	s.owesDrained = s.owesDrained || backlog > server.ClientHighWater
	return backlog
}

// PauseClient implements server.Driver.
func (l *loop) PauseClient(conn server.ConnID, paused bool) {
	if s := l.clients[conn]; s != nil {
		s.paused = paused
		l.touch(s)
	}
}

// CloseClient implements server.Driver.
func (l *loop) CloseClient(conn server.ConnID) {
	if s := l.clients[conn]; s != nil {
		l.finish(s)
	}
}
