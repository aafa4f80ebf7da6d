package client

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

const (
	passwordBytes     = 16
	maxHandshakeBytes = 1 << 10
	// minFirstPatience keeps a tiny requested timeout, which the server will raise, from failing every handshake.
	minFirstPatience = 250 * time.Millisecond
	maxRoundPause    = time.Second
)

// stayConnected tries the servers in turn until ctx ends. A lost connection is replaced at once.
// After a round in which none lasted, it pauses, for longer each time.
func (c *Client) stayConnected(ctx context.Context) {
	s := c.opts.Scheduler
	reader := bufio.NewReader(nil)
	var pause time.Duration
	timeouts := 0
	for failures := 0; ctx.Err() == nil; {
		c.mu.Lock()
		server, count := c.servers.next()
		address := c.servers.addresses[server]
		c.mu.Unlock()
		began, patience := s.Now(), c.patience(timeouts/count)
		lasted := c.serve(ctx, server, address, reader, patience)
		if timeouts++; lasted > 0 || s.Now()-began < patience {
			timeouts = 0
		}
		longest := min(cmp.Or(c.Session().Timeout, c.opts.SessionTimeout)/8, maxRoundPause)
		shortest := max(longest/16, time.Millisecond)
		if lasted > shortest {
			failures, pause = 0, 0
		} else if failures++; failures > count {
			failures, pause = 1, max(min(2*pause, longest), shortest)
			c.mu.Lock()
			jitter := time.Duration(c.servers.random.Int64N(int64(pause / 2)))
			c.mu.Unlock()
			if s.Sleep(ctx, pause/2+jitter) != nil {
				return
			}
		}
	}
}

// patience is how long a dial, or a handshake, may take. It leaves time to try another server before the
// session expires. After rounds in which every server ran out of it, it grows: they may be merely slow.
func (c *Client) patience(slowRounds int) time.Duration {
	const maxDoublings = 2
	return cmp.Or(c.Session().Timeout/3, max(c.opts.SessionTimeout/3, minFirstPatience)) << min(slowRounds, maxDoublings)
}

// serve holds one connection from dialling to its end, and returns how long the session was on it.
func (c *Client) serve(ctx context.Context, server int, address string, reader *bufio.Reader, patience time.Duration) (lasted time.Duration) {
	s := c.opts.Scheduler
	l, err := c.open(ctx, server, address, reader, patience)
	if err == nil {
		opened := s.Now()
		s.Go(func() { c.writeFrames(l) })
		err = c.readFrames(l, reader)
		lasted = s.Now() - opened
	}
	c.mu.Lock()
	c.drop(l, err)
	if l != nil {
		err = l.failure
	}
	ended := c.ended != nil
	c.lastFailure = &serverError{address, err}
	c.mu.Unlock()
	if c.opts.Logger != nil && !ended {
		c.opts.Logger.Info("connection failed", "server", address, "cause", err)
	}
	return lasted
}

// serverError says which server a failure came from.
type serverError struct {
	address string
	cause   error
}

func (e *serverError) Error() string { return e.address + ": " + e.cause.Error() }
func (e *serverError) Unwrap() error { return e.cause }

// open dials a server and puts the session on the connection.
func (c *Client) open(ctx context.Context, server int, address string, reader *bufio.Reader, patience time.Duration) (*link, error) {
	s, session := c.opts.Scheduler, c.Session()
	ctx, cancel := s.WithTimeout(ctx, patience)
	defer cancel()
	socket, err := s.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	l := &link{server: server, socket: socket, stream: socket}
	if err := c.secure(l, address); err != nil {
		_ = socket.Close()
		return nil, err
	}
	reader.Reset(l.stream)
	hello := Handshake{Server: server, Session: session.ID, Resumed: session.ID != 0, LastZxid: session.LastZxid, Sent: s.Now()}
	reply, err := c.shakeHands(l, reader, session, patience)
	if err == nil {
		err = c.adopt(l, hello, reply)
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return l, nil
}

func (c *Client) secure(l *link, address string) error {
	if c.opts.TLS == nil {
		return nil
	}
	conn, ok := l.socket.(net.Conn)
	if !ok {
		return errors.New("TLS needs a scheduler whose connections are net.Conns")
	}
	config := c.opts.TLS.Clone()
	if config.ServerName == "" {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return err
		}
		config.ServerName = host
	}
	l.stream = tls.Client(conn, config)
	return nil
}

// shakeHands exchanges the first frames. Running out of patience, or the client's end, closes the socket under it.
func (c *Client) shakeHands(l *link, reader *bufio.Reader, session Session, patience time.Duration) (wire.ConnectReply, error) {
	c.mu.Lock()
	c.greeting = l.socket
	ended := c.ended
	c.mu.Unlock()
	if ended != nil {
		return wire.ConnectReply{}, ended
	}
	stop := c.opts.Scheduler.AfterFunc(patience, func() { _ = l.socket.Close() })
	request := wire.ConnectRequest{
		LastZxid: session.LastZxid, TimeoutMillis: int32(c.opts.SessionTimeout.Milliseconds()),
		Session: session.ID, Password: session.Password, HasReadOnly: true,
	}
	if request.Password == nil {
		request.Password = make([]byte, passwordBytes)
	}
	var frame []byte
	_, err := l.stream.Write(wire.AppendConnectRequest(nil, request))
	if err == nil {
		frame, err = wire.ReadFrame(reader, maxHandshakeBytes)
	}
	switch inTime := stop(); {
	case err == nil:
		return c.decodeHandshake(l, frame)
	case errors.Is(err, wire.ErrMalformed):
		err = c.rejectLength(l, reader, err)
	case !inTime:
		err = fmt.Errorf("no answer to the handshake in %v", patience)
	case errors.Is(err, io.EOF):
		err = errRefused
	}
	return wire.ConnectReply{}, err
}

func (c *Client) decodeHandshake(l *link, frame []byte) (wire.ConnectReply, error) {
	reply, err := wire.DecodeConnectReply(frame)
	switch {
	case err != nil:
	case reply.TimeoutMillis > 0 && reply.Session == 0:
		err = errors.New("it grants a timeout, and no session")
	case reply.TimeoutMillis > 0 && reply.ReadOnly:
		err = errors.New("it grants a read-only session, which the client did not allow")
	default:
		return reply, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return reply, c.reject(l, zk.FrameMalformed, nil, fmt.Errorf("answer to the handshake: %w", err))
}

// adopt acts on the answer to a handshake.
func (c *Client) adopt(l *link, hello Handshake, reply wire.ConnectReply) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	hello.Expired = reply.TimeoutMillis <= 0
	switch {
	case c.ended != nil:
		return c.ended
	case hello.Expired && !hello.Resumed:
		return c.reject(l, zk.SessionWithheld, nil, errRefused)
	case !hello.Expired && hello.Resumed && reply.Session != hello.Session:
		return c.reject(l, zk.SessionReplaced, nil, fmt.Errorf("asked to resume session %v, the server answered with %v", hello.Session, reply.Session))
	case hello.Expired:
		if tap := c.opts.Tap; tap != nil {
			tap.Connected(hello)
			tap.Disconnected()
		}
		c.end(zk.ErrSessionExpired, zk.Expired)
		return c.ended
	}
	hello.Session, hello.Timeout = reply.Session, time.Duration(reply.TimeoutMillis)*time.Millisecond
	c.session.ID, c.session.Password, c.session.Timeout = reply.Session, reply.Password, hello.Timeout
	if c.opts.Tap != nil {
		c.opts.Tap.Connected(hello)
	}
	c.attach(l)
	return nil
}
