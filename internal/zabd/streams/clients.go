package streams

import (
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/zabd/server"
)

func (b *Board) receiveFromClient(s *Stream, data []byte) {
	if s.state == greeting && b.answerWord(s, data) {
		return
	}
	for s.state != closing {
		frame, rest, err := s.in.Next(data, b.MaxFrame, &b.clientSpares)
		if err != nil {
			b.rejectClient(s, err)
		}
		if frame == nil {
			return
		}
		data = rest
		if s.state == greeting {
			s.state = live
			s.Transport.DropAfter(0)
			b.Node.ClientConnected(s.id, s.Remote)
			if s.Subject != nil {
				b.Node.ClientCertified(s.id, *s.Subject)
			}
		}
		b.Node.ClientFrame(s.id, frame)
	}
}

// rejectClient ends a connection whose framing is lost, after the replies that it has already earned.
func (b *Board) rejectClient(s *Stream, cause error) {
	b.Complain(string(server.MarkConnectionAbused), "remote", s.Remote.String(), "error", cause)
	known := s.state == live
	b.finish(s)
	if known {
		b.Node.ClientClosed(s.id)
	}
}

// answerWord reports whether a connection's first bytes are a four-letter word, and if so answers it.
func (b *Board) answerWord(s *Stream, data []byte) bool {
	held := s.in.Partial
	if b.Word == nil || len(held) >= codec.LengthSize || len(held)+len(data) < codec.LengthSize {
		return false
	}
	answer, ok := b.Word(string(held) + string(data[:codec.LengthSize-len(held)]))
	if ok {
		b.queue(s, answer)
		b.finish(s)
	}
	return ok
}

// client is nil unless the node's effects on the connection still count.
func (b *Board) client(conn server.ConnID) *Stream {
	if s := b.all[conn]; s != nil && s.state == live {
		return s
	}
	return nil
}

// Clients counts the connections that the node has been told of, and has not closed.
func (b *Board) Clients() (count int) {
	for _, s := range b.all {
		if s.state == live && !s.isPeer() {
			count++
		}
	}
	return count
}

// SendClient implements server.Driver.
func (b *Board) SendClient(conn server.ConnID, frames []byte) (backlog int) {
	s := b.client(conn)
	if s == nil {
		return 0
	}
	backlog = b.queue(s, frames)
	s.owesDrained = s.owesDrained || backlog > server.ClientHighWater
	return backlog
}

// PauseClient implements server.Driver.
func (b *Board) PauseClient(conn server.ConnID, paused bool) {
	if s := b.client(conn); s != nil {
		s.paused = paused
		b.touch(s)
	}
}

// CloseClient implements server.Driver.
func (b *Board) CloseClient(conn server.ConnID) {
	if s := b.client(conn); s != nil {
		b.finish(s)
	}
}
