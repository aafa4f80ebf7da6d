package client

import (
	"bufio"
	"context"
	"io"
	"time"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

const (
	maxPingInterval = 10 * time.Second
	// maxIdleBuffer is the largest write buffer that is kept for reuse.
	maxIdleBuffer = 256 << 10
)

// link is one connection that carries the session. Client.mu guards all but socket and stream.
type link struct {
	// server indexes serverList.addresses.
	server int
	// stream is socket, or TLS over it. Only socket is closed, because closing TLS can block.
	socket, stream io.ReadWriteCloser
	// outbox is the frames not yet written, and hasFrames wakes the writer.
	outbox    []byte
	hasFrames sched.Signal
	// Replies come in order within each of these, but pings and credentials can overtake.
	requests, pings, auths callQueue

	lastSent, lastHeard time.Duration
	stopTimer           func() bool
	failure             error
}

// attach puts the session on l: its credentials and watches first, then whatever waited. The caller holds c.mu.
func (c *Client) attach(l *link) {
	c.link = l
	l.hasFrames = c.opts.Scheduler.NewSignal()
	l.lastHeard = c.opts.Scheduler.Now()
	l.lastSent = l.lastHeard
	for _, credential := range c.credentials {
		c.transmit(&Call{request: zk.Request{Op: zk.OpAuth, Path: credential.Scheme, Data: credential.Secret}})
	}
	for _, request := range c.watches.restore() {
		c.transmit(&Call{request: request})
	}
	for _, call := range c.unsent {
		c.transmit(call)
	}
	c.unsent = nil
	c.keepAlive(l)
	c.announce(zk.SyncConnected)
	c.progress.Raise()
}

// drop gives l up, if it is still the session's link. The caller holds c.mu.
func (c *Client) drop(l *link, cause error) {
	if l == nil || l != c.link {
		return
	}
	c.link, l.failure = nil, cause
	l.stopTimer()
	l.hasFrames.Raise()
	_ = l.socket.Close() // the link has failed already
	if c.opts.Tap != nil {
		c.opts.Tap.Disconnected()
	}
	for _, queue := range []*callQueue{&l.requests, &l.pings, &l.auths} {
		for !queue.empty() {
			queue.pop().finish(zk.ErrConnectionLoss)
		}
	}
	if c.ended == nil {
		c.announce(zk.Disconnected)
	}
}

// keepAlive pings an idle server and gives up on a silent one, early enough to reach
// another before the session expires. It arranges its own next call. The caller holds c.mu.
func (c *Client) keepAlive(l *link) {
	now := c.opts.Scheduler.Now()
	pingAfter, giveUpAfter := min(c.session.Timeout/3, maxPingInterval), c.session.Timeout*2/3
	if now-l.lastHeard >= giveUpAfter {
		c.drop(l, errSilent)
		return
	}
	if now-l.lastSent >= pingAfter {
		c.transmit(&Call{request: zk.Request{Op: zk.OpPing}})
	}
	next := min(l.lastSent+pingAfter, l.lastHeard+giveUpAfter)
	l.stopTimer = c.opts.Scheduler.AfterFunc(next-now, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.link == l {
			c.keepAlive(l)
		}
	})
}

// writeFrames writes whatever has gathered, in one call, until the link is dropped.
func (c *Client) writeFrames(l *link) {
	var frames []byte
	for l.hasFrames.Wait(context.Background()) == nil {
		c.mu.Lock()
		frames, l.outbox = l.outbox, frames[:0]
		dropped := c.link != l
		c.mu.Unlock()
		if dropped {
			return
		}
		if len(frames) == 0 {
			continue
		}
		if _, err := l.stream.Write(frames); err != nil {
			return // the reader fails too, once it has taken the replies that did arrive
		}
		if cap(frames) > maxIdleBuffer {
			frames = nil
		}
	}
}

// readFrames takes replies and events until the link fails.
func (c *Client) readFrames(l *link, reader *bufio.Reader) error {
	for {
		frame, err := wire.ReadFrame(reader, c.opts.MaxReply)
		if err != nil {
			return c.rejectLength(l, reader, err)
		}
		c.mu.Lock()
		if err = l.failure; err == nil {
			l.lastHeard = c.opts.Scheduler.Now()
			err = c.receive(l, frame)
		}
		c.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

// callQueue is first in, first out, linked through the calls themselves.
type callQueue struct{ head, tail *Call }

func (q *callQueue) empty() bool { return q.head == nil }

func (q *callQueue) push(call *Call) {
	if q.head == nil {
		q.head = call
	} else {
		q.tail.next = call
	}
	q.tail = call
}

func (q *callQueue) pop() *Call {
	call := q.head
	q.head, call.next = call.next, nil
	return call
}
