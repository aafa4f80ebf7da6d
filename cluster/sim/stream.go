package sim

import (
	"net/netip"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
	"github.com/zabotage/zabotage/sched"
)

const (
	redialAfter = 50 * time.Millisecond
	dialTimeout = time.Second
)

// hello is the empty frame with which a dialler opens a peer link.
var hello = make([]byte, codec.LengthSize)

// peer is a process's dealings with one other server.
type peer struct {
	// link is the stream that the node counts as up, and dialling one that is not yet.
	link, dialling *stream
	// timer starts the next dial, and gives up on the one before.
	timer *sched.Timer
}

// stream is a server's end of a connection, which it cuts into frames.
type stream struct {
	process *process
	socket  *socket
	// peer is the server at the far end. It is zero for a client, which has conn once the node knows of it.
	peer int
	conn server.ConnID

	posted, paused, owesDrained bool
}

func (p *process) accept(s *socket) {
	accepted := &stream{process: p, socket: s, peer: s.dialler}
	s.owner = accepted
	accepted.notify()
}

func (p *process) redial(id int, after time.Duration) {
	to := &p.peers[id]
	if to.timer == nil {
		to.timer = p.cluster.scheduler.NewTimer(func() { p.dialPeer(id) })
	}
	to.timer.Reset(after/2 + p.dice.upTo(after/2))
}

func (p *process) dialPeer(id int) {
	if p.dead || p.stopping {
		return
	}
	to, n := &p.peers[id], &p.cluster.network
	if to.dialling != nil {
		to.dialling.close()
		return
	}
	// A refusal that nobody could notice is not worth simulating.
	far := n.hosts[id]
	if p.paused || far.listener == nil && !far.off && len(n.routes[p.config.ID][id].damage) == 0 {
		p.redial(id, redialAfter)
		return
	}
	to.dialling = &stream{process: p, peer: id}
	to.dialling.socket = n.connect(p.config.ID, id, to.dialling)
	p.redial(id, dialTimeout)
}

func (s *stream) notify() {
	if !s.posted {
		s.posted = true
		s.process.post(s)
	}
}

// close lets go of the stream without telling the node.
func (s *stream) close() {
	p := s.process
	s.socket.close()
	if s.peer == cluster.Clients {
		delete(p.clients, s.conn)
		return
	}
	to := &p.peers[s.peer]
	if to.link == s {
		to.link = nil
	}
	if s.peer < p.config.ID {
		to.dialling = nil
		p.redial(s.peer, redialAfter)
	}
}

func (s *stream) tell(node *server.Node) {
	s.posted = false
	switch {
	case s.socket.closed:
	case s.peer == cluster.Clients && s.conn == 0 && !s.isWelcome():
		s.close()
	case s.peer == cluster.Clients:
		s.tellOfClient(node)
	default:
		s.tellOfPeer(node)
	}
}

// isWelcome keeps the run's clients out of a rehearsal, and a rehearsal's out of the run.
func (s *stream) isWelcome() bool {
	conn, ok := s.socket.far.owner.(*clientConn)
	return !ok || conn.during == s.process.cluster.rehearsal
}

func (s *stream) tellOfClient(node *server.Node) {
	p := s.process
	if s.conn == 0 {
		p.lastConn++
		s.conn = p.lastConn
		p.clients[s.conn] = s
		node.ClientConnected(s.conn, netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(s.conn)))
	}
	if s.owesDrained && s.socket.backlog() == 0 {
		s.owesDrained = false
		node.ClientDrained(s.conn)
	}
	if over := s.readFrames(p.config.MaxFrame, func(frame []byte) { node.ClientFrame(s.conn, frame) }); over {
		s.close()
		node.ClientClosed(s.conn)
	}
}

func (s *stream) tellOfPeer(node *server.Node) {
	to := &s.process.peers[s.peer]
	if to.dialling == s && s.socket.established {
		to.dialling = nil
		to.timer.Stop()
		s.socket.write(hello)
		s.bringUp(node)
	}
	over := s.readFrames(nodecfg.MaxPeerFrame, func(frame []byte) {
		if to.link == s {
			node.PeerFrame(s.peer, frame)
		} else {
			s.bringUp(node)
		}
	})
	if over {
		wasUp := to.link == s
		s.close()
		if wasUp {
			node.PeerDown(s.peer)
		}
	}
}

func (s *stream) bringUp(node *server.Node) {
	to := &s.process.peers[s.peer]
	if to.link != nil {
		s.process.cluster.reached[pathLinkReplaced]++
		to.link.close()
		node.PeerDown(s.peer)
	}
	to.link = s
	node.PeerUp(s.peer)
}

// readFrames handles each whole frame, and reports whether the stream has ended or sent one too long.
func (s *stream) readFrames(longest int, handle func(frame []byte)) (over bool) {
	for !s.paused && !s.socket.closed {
		frame, _, err := codec.CutFrame(s.socket.unread(), longest)
		if frame == nil {
			return err != nil || s.socket.ended
		}
		handle(frame)
		s.socket.take(codec.LengthSize + len(frame))
	}
	return false
}
