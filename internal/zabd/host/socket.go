package host

import (
	"errors"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/zabd/server"
)

const (
	// The most that one turn reads from a socket, which bounds what a paused client can still deliver.
	clientReadBytes = 64 << 10
	peerReadBytes   = 1 << 20
	// lingerTimeout is how long a closed connection has to read its last bytes.
	lingerTimeout = 5 * time.Second
)

type socketState uint8

const (
	greeting socketState = iota // a client whose first frame has not come
	live                        // known to the node
	closing                     // forgotten by the node, and to be closed once out is written
)

// socket is a client connection or a peer link. An idle one holds no buffer.
type socket struct {
	fd     int
	remote netip.AddrPort
	// A client has notAPeer, and an id once the socket is live.
	id   server.ConnID
	peer int
	// subject is that of a client's verified certificate, if it showed one.
	subject *string
	// release is called after fd is closed.
	release func()

	in codec.Framer
	// out[written:] is still to be written.
	out     []byte
	written int

	state   socketState
	watched readiness
	paused  bool
	touched bool
	// full means that the last write fell short, so the next waits until the socket is writable.
	full bool
	// owesDrained means that the node waits to hear when out is empty.
	owesDrained bool
}

// notAPeer is the one number that is no server's id.
const notAPeer = -1

func (s *socket) isPeer() bool { return s.peer != notAPeer }

// hand gives the loop a socket. It is for other goroutines.
func (l *loop) hand(s *socket) {
	if !l.inbox.post(func() { l.adopt(s) }) {
		s.close()
	}
}

func (s *socket) close() {
	unix.Close(s.fd)
	s.release()
}

func (l *loop) adopt(s *socket) {
	s.watched = readable
	if l.stopping {
		s.close()
		return
	}
	if err := l.poller.add(s.fd, s.watched); err != nil {
		l.complaints.warn("cannot watch a connection", "error", err)
		s.close()
		return
	}
	l.sockets[s.fd] = s
	if s.isPeer() {
		l.linkUp(s)
	} else {
		l.deadlines[s] = time.Now().Add(handshakeTimeout)
	}
}

// serve handles a ready socket.
func (l *loop) serve(s *socket, ready readiness) {
	if ready&writable != 0 {
		s.full = false
		l.touch(s)
	}
	switch {
	case s.state != closing && !s.paused && ready&(readable|broken) != 0:
		l.read(s)
	case ready&broken != 0:
		l.drop(s)
	}
}

func (l *loop) read(s *socket) {
	buffer := l.scratch
	if !s.isPeer() {
		buffer = buffer[:clientReadBytes]
	}
	n, err := unix.Read(s.fd, buffer)
	switch {
	case wouldBlock(err):
	case n <= 0:
		l.drop(s)
	case s.isPeer():
		l.receiveFromPeer(s, buffer[:n])
	default:
		l.receiveFromClient(s, buffer[:n])
	}
}

func wouldBlock(err error) bool {
	return err != nil && (errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR))
}

func (l *loop) touch(s *socket) {
	switch {
	case s.touched:
	case s.isPeer():
		l.touchedPeers = append(l.touchedPeers, s)
	default:
		l.touchedClients = append(l.touchedClients, s)
	}
	s.touched = true
}

func (l *loop) spares(s *socket) *codec.Spares {
	if s.isPeer() {
		return &l.peerSpares
	}
	return &l.clientSpares
}

// queue adds to what the end of the turn will write, and returns the backlog.
func (l *loop) queue(s *socket, data []byte) int {
	switch {
	case s.out == nil:
		l.setOutput(s, l.spares(s).Take())
	case s.written > len(s.out)/2:
		s.out, s.written = s.out[:copy(s.out, s.out[s.written:])], 0
	}
	l.setOutput(s, append(s.out, data...))
	l.touch(s)
	if l.outputBytes > l.cfg.OutputBytes {
		l.shed()
	}
	return s.backlog()
}

// finish closes a socket once its queue is written. The node is not told.
func (l *loop) finish(s *socket) {
	if s.state == live {
		delete(l.clients, s.id)
		delete(l.peers, s.peer)
	}
	s.state = closing
	l.touch(s)
}

// abandon closes a socket without writing its queue. The node is not told.
func (l *loop) abandon(s *socket) {
	l.finish(s)
	l.emptyQueue(s)
}

// drop abandons a socket and tells the node, so it is called only within a turn.
func (l *loop) drop(s *socket) {
	known := s.state == live
	l.abandon(s)
	switch {
	case known && s.isPeer():
		l.log.Info("peer link lost", "peer", s.peer)
		l.node.PeerDown(s.peer)
	case known:
		l.node.ClientClosed(s.id)
	}
}

func (l *loop) emptyQueue(s *socket) {
	l.spares(s).Give(s.out)
	l.setOutput(s, nil)
	s.written = 0
}

// settle ends the turn for each socket, and returns the emptied list. Only here
// are descriptors closed, so none is reused while a turn's events name it.
func (l *loop) settle(sockets []*socket) []*socket {
	for _, s := range sockets {
		s.touched = false
		err := l.write(s)
		switch {
		case s.state == closing && (s.out == nil || err != nil):
			l.destroy(s)
		case err != nil || l.watch(s) != nil:
			l.news = append(l.news, func() { l.drop(s) })
		case s.state == closing && l.deadlines[s].IsZero():
			l.deadlines[s] = time.Now().Add(lingerTimeout)
		}
	}
	clear(sockets)
	return sockets[:0]
}

func (l *loop) write(s *socket) error {
	if s.out == nil || s.full {
		return nil
	}
	n, err := unix.Write(s.fd, s.out[s.written:])
	if err != nil && !wouldBlock(err) {
		return err
	}
	if s.written += max(n, 0); s.written < len(s.out) {
		s.full = true
		return nil
	}
	l.emptyQueue(s)
	if s.owesDrained && s.state == live {
		s.owesDrained = false
		l.news = append(l.news, func() { l.node.ClientDrained(s.id) })
	}
	return nil
}

// watch asks the poller for the events that the socket now needs.
func (l *loop) watch(s *socket) error {
	var want readiness
	if s.state != closing && !s.paused {
		want |= readable
	}
	if s.full {
		want |= writable
	}
	if want == s.watched {
		return nil
	}
	s.watched = want
	return l.poller.change(s.fd, want)
}

func (l *loop) destroy(s *socket) {
	delete(l.sockets, s.fd)
	delete(l.deadlines, s)
	l.emptyQueue(s)
	l.poller.remove(s.fd)
	s.close()
}
