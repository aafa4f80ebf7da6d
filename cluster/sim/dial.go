package sim

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/sched"
)

// clientConn is a client's end of a connection. Writes never block.
type clientConn struct {
	socket  *socket
	changed sched.Signal
	// during is the rehearsal that the connection belongs to, if any.
	during *rehearsal
	// from is the client's address, unless that is the usual one, and subject that of its certificate.
	from    netip.Addr
	subject *string
}

func (c *Cluster) dial(ctx context.Context, address string) (io.ReadWriteCloser, error) {
	index := slices.IndexFunc(c.machines, func(m *machine) bool { return m.address == address })
	if index < 0 {
		return nil, fmt.Errorf("dial %s: %w", address, errNoSuchNode)
	}
	conn := &clientConn{}
	if err := c.connect(ctx, index+1, conn); err != nil {
		return nil, &net.OpError{Op: "dial", Net: address, Err: err}
	}
	return conn, nil
}

func (c *Cluster) connect(ctx context.Context, node int, conn *clientConn) error {
	conn.changed = c.scheduler.NewSignal()
	conn.socket = c.network.connect(cluster.Clients, node, conn)
	err := conn.changed.Wait(ctx)
	if err == nil && !conn.socket.established {
		err = syscall.ECONNREFUSED
	}
	if err != nil {
		conn.socket.close()
	}
	return err
}

func (c *clientConn) notify() { c.changed.Raise() }

func (c *clientConn) Read(p []byte) (int, error) {
	s := c.socket
	for {
		switch {
		case s.closed:
			return 0, net.ErrClosed
		case s.arrived > s.taken:
			n := copy(p, s.unread())
			s.take(n)
			return n, nil
		case s.ended:
			return 0, io.EOF
		}
		if err := c.changed.Wait(context.Background()); err != nil {
			return 0, err
		}
	}
}

func (c *clientConn) Write(p []byte) (int, error) {
	switch {
	case c.socket.closed:
		return 0, net.ErrClosed
	case c.socket.ended:
		return 0, syscall.ECONNRESET
	}
	c.socket.write(p)
	return len(p), nil
}

func (c *clientConn) Close() error {
	c.socket.close()
	c.changed.Raise()
	return nil
}
