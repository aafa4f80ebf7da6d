package sim

import (
	"net/netip"
	"syscall"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/streams"
	"github.com/zabotage/zabotage/sched"
)

// How much a kernel takes before the far end has read any. A busy link's buffers have grown.
const clientWindowBytes, peerWindowBytes = 128 << 10, 4 << 20

// stream is a server's end of a connection, and the streams.Transport under it.
type stream struct {
	process *process
	socket  *socket
	carried streams.Stream
	// adopted is set once the board has it, which for a link is after the hellos.
	adopted, posted bool
	// overdue is set by the deadline.
	deadline *sched.Timer
	overdue  bool
}

func (p *process) newStream(peer int) *stream {
	s := &stream{process: p}
	s.carried = streams.Stream{Transport: s, Peer: peer}
	if peer == cluster.Clients {
		p.connections++
		s.carried.Peer, s.carried.Remote = streams.Client, netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), p.connections)
	} else {
		s.DropAfter(streams.GreetingTimeout(&p.config))
	}
	return s
}

func (p *process) accept(s *socket) {
	accepted := p.newStream(s.dialler)
	accepted.socket, s.owner = s, accepted
	if conn, ok := s.far.owner.(*clientConn); ok && conn.from.IsValid() {
		accepted.carried.Remote, accepted.carried.Subject = netip.AddrPortFrom(conn.from, p.connections), conn.subject
		p.expectsInspector = true
	}
	accepted.notify()
}

func (s *stream) notify() {
	if !s.posted {
		s.posted = true
		s.process.post(s)
	}
}

func (s *stream) tell(*server.Node) {
	s.posted = false
	switch board := s.process.board; {
	case s.socket.closed:
	case s.adopted && s.overdue:
		board.Drop(&s.carried)
	case s.adopted:
		s.serve()
	case s.carried.Peer != streams.Client:
		s.greet()
	case s.isWelcome():
		s.adopt()
	default:
		s.Close()
	}
}

// isWelcome keeps the run's clients out of a rehearsal, and a rehearsal's out of the run.
func (s *stream) isWelcome() bool {
	conn, ok := s.socket.far.owner.(*clientConn)
	return !ok || conn.during == s.process.cluster.rehearsal
}

func (s *stream) adopt() {
	s.adopted = true
	s.process.board.Adopt(&s.carried)
	s.serve()
}

func (s *stream) serve() {
	board, socket := s.process.board, s.socket
	if socket.awaitsRoom {
		board.Writable(&s.carried)
	}
	limit, unread := s.carried.ReadLimit(), socket.unread()
	switch {
	case limit == 0:
	case len(unread) > 0:
		unread = unread[:min(len(unread), limit)]
		if s.carried.Peer != streams.Client {
			s.process.peers[s.carried.Peer].heard = s.process.cluster.now()
		}
		board.Receive(&s.carried, unread)
		if socket.take(len(unread)); socket.readable() {
			s.notify()
		}
	case socket.ended:
		board.Drop(&s.carried)
	}
}

// Write is a step before which the process can die.
func (s *stream) Write(p []byte) (int, error) {
	window := peerWindowBytes
	if s.carried.Peer == streams.Client {
		window = clientWindowBytes
	}
	if !s.process.step() || !s.socket.open() {
		return 0, syscall.EPIPE
	}
	p = p[:min(len(p), window-s.socket.backlog())]
	s.socket.write(p)
	return len(p), nil
}

func (s *stream) Want(read, write bool) error {
	if s.socket.awaitsRoom = write; read && s.socket.readable() {
		s.notify()
	}
	return nil
}

func (s *stream) DropAfter(d time.Duration) {
	if s.deadline == nil {
		s.deadline = s.process.cluster.scheduler.NewTimer(func() {
			s.overdue = true
			s.notify()
		})
	}
	if s.overdue = false; d == 0 {
		s.deadline.Stop()
	} else {
		s.deadline.Reset(d)
	}
}

func (s *stream) Close() {
	if !s.process.step() {
		return
	}
	s.DropAfter(0)
	s.socket.close()
	if s.carried.Peer != streams.Client {
		s.process.linkEnded(s)
	}
}
