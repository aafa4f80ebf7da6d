package proxy

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
)

const (
	// largestFrame is far above any jute.maxbuffer in use, and below what a four-letter word or a TLS record spells as a length.
	largestFrame = 256 << 20
	// readAhead is how many pieces wait in one direction before their sender is held up.
	readAhead = 256
)

// link is one connection of the client's, and the one to its server.
type link struct {
	*Proxy
	ctx context.Context
	cut context.CancelFunc
	// clientDone is closed once the client has sent its last byte.
	clientDone chan struct{}
	tap        tap
}

// piece is a whole frame with its length or, once a stream has stopped making sense as frames, any of its bytes.
type piece struct {
	bytes  []byte
	framed bool
	due    time.Time
}

func (p *Proxy) serve(client net.Conn, node int) {
	l := &link{Proxy: p, clientDone: make(chan struct{})}
	l.ctx, l.cut = context.WithCancel(p.open)
	l.tap = newTap(p, node)
	p.locked(func() { p.links[l] = true })
	context.AfterFunc(l.ctx, func() { client.Close() })
	var tasks sync.WaitGroup
	defer func() {
		tasks.Wait()
		l.tap.close()
		p.locked(func() { delete(p.links, l) })
	}()

	requests, replies := make(chan piece, readAhead), make(chan piece, readAhead)
	tasks.Go(func() {
		l.read(client, requests)
		close(l.clientDone)
	})
	// The server is not dialled until something can reach it.
	first, ok := <-requests
	if !ok || !l.pass(ToServer, first) {
		l.cut()
		return
	}
	server, err := new(net.Dialer).DialContext(l.ctx, "tcp", p.servers[node-1])
	if err != nil {
		l.cut()
		return
	}
	context.AfterFunc(l.ctx, func() { server.Close() })
	l.tap.hello(first)
	tasks.Go(func() { l.read(server, replies) })
	tasks.Go(func() { l.carryReplies(replies, client) })
	_, _ = server.Write(first.bytes) // if the server has gone, its side ends the link
	l.carryRequests(requests, server.(*net.TCPConn))
}

func (l *link) carryRequests(requests <-chan piece, server *net.TCPConn) {
	for request := range requests {
		// A request cannot be recorded until the handshake's answer has named its session.
		select {
		case <-l.tap.answered:
		case <-l.ctx.Done():
		}
		if !l.pass(ToServer, request) {
			l.cut()
			return
		}
		l.tap.request(request)
		_, _ = server.Write(request.bytes)
	}
	_ = server.CloseWrite()
}

func (l *link) carryReplies(replies <-chan piece, client net.Conn) {
	defer l.cut()
	for reply := range replies {
		if !l.pass(ToClient, reply) || !l.tap.reply(reply, closed(l.clientDone)) {
			return
		}
		if _, err := client.Write(reply.bytes); err != nil {
			return
		}
	}
	l.pass(ToClient, piece{})
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// pass waits until a piece may go on. It is false if the link was cut, or the client gave up while the piece was withheld.
func (l *link) pass(way Direction, p piece) bool {
	if wait := time.Until(p.due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-l.ctx.Done():
		}
	}
	for cleared := l.withholding(way); cleared != nil; cleared = l.withholding(way) {
		select {
		case <-cleared:
		case <-l.clientDone:
			return false
		case <-l.ctx.Done():
			return false
		}
	}
	return l.ctx.Err() == nil
}

// read cuts a stream into pieces, and loses none of its bytes.
func (l *link) read(conn net.Conn, pieces chan<- piece) {
	defer close(pieces)
	send := func(data []byte, framed bool) bool {
		select {
		case pieces <- piece{data, framed, time.Now().Add(l.delay())}:
			return true
		case <-l.ctx.Done():
			return false
		}
	}
	stream := bufio.NewReader(conn)
	for {
		head, err := stream.Peek(wire.LengthSize)
		if err != nil {
			break
		}
		length := binary.BigEndian.Uint32(head)
		if length == 0 || length > largestFrame {
			break
		}
		var frame bytes.Buffer // which grows only as bytes really come
		_, err = io.CopyN(&frame, stream, int64(wire.LengthSize+length))
		if !send(frame.Bytes(), err == nil) || err != nil {
			return
		}
	}
	for buffer := make([]byte, 32<<10); ; {
		n, err := stream.Read(buffer)
		if n > 0 && !send(bytes.Clone(buffer[:n]), false) || err != nil {
			return
		}
	}
}
