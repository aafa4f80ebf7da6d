// Package rawclient speaks the client protocol over one connection and does
// nothing by itself: no pings, retries or reconnection. Benchmarks use it for
// its low cost, and tests to do what a proper client never would.
package rawclient

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// Patience is how long a server has to answer a handshake, a word or Do.
const Patience = time.Minute

// ErrExpired is a server's answer to resuming a session that it does not have.
var ErrExpired = errors.New("the session has expired")

// Conn is a connection whose handshake is done. It is for one goroutine.
type Conn struct {
	net.Conn
	// Resume is the handshake that takes this session to another connection.
	Resume wire.ConnectRequest
	// Events are those that Do has passed over.
	Events []zk.Event

	reader *bufio.Reader
	xid    int32
}

// NewSession is the handshake that opens a session.
func NewSession(timeout time.Duration) wire.ConnectRequest {
	return wire.ConnectRequest{TimeoutMillis: int32(timeout.Milliseconds()), Password: make([]byte, 16)}
}

// Dial connects and shakes hands.
func Dial(ctx context.Context, address string, hello wire.ConnectRequest) (*Conn, error) {
	conn, err := (&net.Dialer{Timeout: Patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return Handshake(conn, hello)
}

// Handshake takes over conn, and closes it if it fails.
func Handshake(conn net.Conn, hello wire.ConnectRequest) (*Conn, error) {
	c := &Conn{Conn: conn, Resume: hello, reader: bufio.NewReaderSize(conn, 512)}
	if err := c.greet(); err != nil {
		conn.Close()
		return nil, fmt.Errorf("handshake with %s: %w", conn.RemoteAddr(), err)
	}
	return c, nil
}

func (c *Conn) greet() error {
	if err := c.Send(wire.AppendConnectRequest(nil, c.Resume)); err != nil {
		return err
	}
	frame, err := wire.ReadFrame(c.reader, 1024)
	if err != nil {
		return err
	}
	reply, err := wire.DecodeConnectReply(frame)
	if err == nil && reply.TimeoutMillis <= 0 {
		err = ErrExpired
	}
	c.Resume.Session, c.Resume.Password = reply.Session, reply.Password
	return err
}

// Send writes frames, and gives the server Patience to take and answer them.
func (c *Conn) Send(frames []byte) error {
	if err := c.SetDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	_, err := c.Write(frames)
	return err
}

// Read reads what follows the last frame taken.
func (c *Conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// Receive reads the next frame.
func (c *Conn) Receive() ([]byte, error) { return wire.ReadFrame(c.reader, math.MaxInt32) }

// Do sends one request and waits for its reply. A refusal is also returned as the error.
func (c *Conn) Do(request zk.Request) (zk.Reply, error) {
	replies, err := c.DoAll([]zk.Request{request})
	if len(replies) == 0 {
		return zk.Reply{}, err
	}
	return replies[0], err
}

// DoAll sends requests, which must fit the socket's buffers, and then reads
// their replies. The first refusal is also returned as the error.
func (c *Conn) DoAll(requests []zk.Request) ([]zk.Reply, error) {
	var frames []byte
	for i := range requests {
		c.xid++
		frames = wire.AppendRequest(frames, c.xid, &requests[i])
	}
	if err := c.Send(frames); err != nil {
		return nil, err
	}
	replies := make([]zk.Reply, len(requests))
	var refusal error
	for i, request := range requests {
		if err := c.Reply(request.Op, &replies[i]); err != nil {
			return nil, err
		}
		if code := replies[i].Err; code != zk.OK && refusal == nil {
			refusal = fmt.Errorf("%v %s: %w", request.Op, request.Path, code)
		}
	}
	return replies, refusal
}

// Reply reads the next reply, and adds any events before it to Events.
func (c *Conn) Reply(op zk.Op, reply *zk.Reply) error {
	for {
		frame, err := c.Receive()
		if err != nil {
			return err
		}
		if xid, _ := wire.ReplyXid(frame); xid != wire.XidEvent {
			return wire.DecodeReply(frame, op, reply)
		}
		event, err := wire.DecodeEvent(frame)
		if err != nil {
			return err
		}
		c.Events = append(c.Events, event)
	}
}

// End closes the session and the connection.
func (c *Conn) End() error {
	defer c.Close()
	_, err := c.Do(zk.Request{Op: zk.OpCloseSession})
	return err
}

// Create is the request for a persistent node that is open to all.
func Create(path string, data []byte) zk.Request {
	return zk.Request{Op: zk.OpCreate, Path: path, Data: data, ACL: zk.OpenACL()}
}

// Set is the request for an unconditional setData.
func Set(path string, data []byte) zk.Request {
	return zk.Request{Op: zk.OpSetData, Path: path, Data: data, Version: zk.AnyVersion}
}

// maxWord is far more than any answer, and stops a server that never ends one.
const maxWord = 64 << 20

// Word returns a server's answer to a four-letter word.
func Word(ctx context.Context, address, word string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(io.LimitReader(conn, maxWord))
	return string(answer), err
}
