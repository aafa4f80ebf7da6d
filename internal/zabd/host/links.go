package host

import (
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
)

// linkUp makes s the link to its peer. A peer dials only after giving up on the last one.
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
