package streams

import (
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
)

// linkUp makes s the link to its peer. A peer dials only after giving up on the last one.
func (b *Board) linkUp(s *Stream) {
	if old := b.peers[s.Peer]; old != nil {
		b.Drop(old)
	}
	s.state, b.peers[s.Peer] = live, s
	b.Log.Info("peer link made", "peer", s.Peer)
	b.Node.PeerUp(s.Peer)
}

func (b *Board) receiveFromPeer(s *Stream, data []byte) {
	for s.state == live {
		frame, rest, err := s.in.Next(data, nodecfg.MaxPeerFrame, &b.peerSpares)
		if err != nil {
			b.Complain(string(server.MarkLinkDropped), "peer", s.Peer, "error", err)
			b.Drop(s)
		}
		if frame == nil {
			return
		}
		data = rest
		b.Node.PeerFrame(s.Peer, frame)
	}
}

// SendPeer implements server.Driver.
func (b *Board) SendPeer(peer int, frames []byte) {
	if s := b.peers[peer]; s != nil {
		b.queue(s, frames)
	}
}

// ClosePeer implements server.Driver.
func (b *Board) ClosePeer(peer int) {
	if s := b.peers[peer]; s != nil {
		b.abandon(s)
	}
}
