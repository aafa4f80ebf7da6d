package host

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/internal/zabd/streams"
)

// socket is a stream's streams.Transport.
type socket struct {
	loop   *loop
	fd     int
	stream streams.Stream
	// release is called after fd is closed.
	release func()
	watched readiness
}

// hand gives the loop a socket. It is for other goroutines.
func (l *loop) hand(s *socket) {
	s.loop, s.stream.Transport = l, s
	if !l.inbox.post(func() { l.adopt(s) }) {
		s.letGo()
	}
}

func (s *socket) letGo() {
	unix.Close(s.fd)
	s.release()
}

func (l *loop) adopt(s *socket) {
	s.watched = readable
	if l.stopping {
		s.letGo()
		return
	}
	if err := l.poller.add(s.fd, s.watched); err != nil {
		l.complaints.warn("cannot watch a connection", "error", err)
		s.letGo()
		return
	}
	l.sockets[s.fd] = s
	l.Adopt(&s.stream)
}

// serve handles a ready socket.
func (l *loop) serve(s *socket, ready readiness) {
	if ready&writable != 0 {
		l.Writable(&s.stream)
	}
	switch limit := s.stream.ReadLimit(); {
	case limit > 0 && ready&(readable|broken) != 0:
		if n, err := unix.Read(s.fd, l.scratch[:limit]); n > 0 {
			l.Receive(&s.stream, l.scratch[:n])
		} else if !wouldBlock(err) {
			l.Drop(&s.stream)
		}
	case ready&broken != 0:
		l.Drop(&s.stream)
	}
}

func wouldBlock(err error) bool {
	return err != nil && (errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR))
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := unix.Write(s.fd, p)
	if wouldBlock(err) {
		return 0, nil
	}
	return n, err
}

func (s *socket) Want(read, write bool) error {
	var want readiness
	if read {
		want |= readable
	}
	if write {
		want |= writable
	}
	if want == s.watched {
		return nil
	}
	s.watched = want
	return s.loop.poller.change(s.fd, want)
}

func (s *socket) DropAfter(d time.Duration) {
	if d == 0 {
		delete(s.loop.deadlines, s)
	} else {
		s.loop.deadlines[s] = time.Now().Add(d)
	}
}

func (s *socket) Close() {
	delete(s.loop.sockets, s.fd)
	delete(s.loop.deadlines, s)
	s.loop.poller.remove(s.fd)
	s.letGo()
}
