package host

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/internal/zabd/streams"
)

// handOver gives the loop a connection from a peer, or from a client if peer is
// streams.Client. Release is called once the connection has ended, however it ends.
func (h *host) handOver(ctx context.Context, conn net.Conn, peer int, release func()) {
	s := &socket{stream: streams.Stream{Remote: remoteOf(conn), Peer: peer}, release: release}
	var err error
	if secure, ok := conn.(*tls.Conn); ok {
		if chains := secure.ConnectionState().VerifiedChains; len(chains) > 0 {
			s.stream.Subject = new(subjectOf(chains[0][0]))
		}
		s.fd, err = h.relay(ctx, secure)
		s.release = func() {
			// The relay may be stuck writing to a reader that has stopped.
			_ = secure.SetDeadline(time.Now().Add(streams.LingerTimeout)) // fails only if it has ended
			release()
		}
	} else {
		s.fd, err = detach(conn.(*net.TCPConn))
	}
	if err != nil {
		h.loop.complaints.warn("cannot take a connection", "error", err)
		conn.Close()
		release()
		return
	}
	h.loop.hand(s)
}

// detach takes a connection's descriptor away from Go's own poller. It stays non-blocking.
func detach(conn *net.TCPConn) (fd int, err error) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(err, dupErr)
}

// relay returns a descriptor that carries conn's plain text. Package tls needs
// blocking reads and writes, so two goroutines do them, off the loop's core.
func (h *host) relay(ctx context.Context, conn *tls.Conn) (fd int, err error) {
	fds, err := nonblockingPair(func() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0) })
	if err != nil {
		return 0, err
	}
	plain := os.NewFile(uintptr(fds[1]), "TLS relay")
	forget := context.AfterFunc(ctx, func() { conn.NetConn().Close() })
	h.tasks.Go(func() {
		pump(plain, conn)
		// The loop sees the end, and closes its side once it has written its last bytes.
		if raw, err := plain.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
		}
	})
	h.tasks.Go(func() {
		pump(conn, plain)
		forget()
		plain.Close()
		conn.Close()
	})
	return fds[0], nil
}

// recordBytes is the most plain text that a TLS record holds.
const recordBytes = 16 << 10

// pump copies until either side ends. The wrappers keep io from choosing a larger buffer of its own.
func pump(dst io.Writer, src io.Reader) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{dst}, struct{ io.Reader }{src}, make([]byte, recordBytes))
}
