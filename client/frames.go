package client

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// This file is the session's state machine: what each frame, going out or coming in,
// means for it. Nothing here blocks, and every caller holds Client.mu.

const lengthPrefixBytes = 4

// transmit queues a call's frame on the current link.
func (c *Client) transmit(call *Call) {
	l, request := c.link, call.chroot.outgoing(&call.request)
	call.xid = c.nextXid(request.Op)
	before := len(l.outbox)
	l.outbox = wire.AppendRequest(l.outbox, call.xid, request)
	if size := len(l.outbox) - before - lengthPrefixBytes; size > c.opts.MaxRequest {
		l.outbox = l.outbox[:before]
		call.finish(fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, c.opts.MaxRequest))
		return
	}
	if c.opts.Tap != nil {
		call.tapID = c.opts.Tap.Sent(request)
	}
	call.sent = true
	l.queueFor(call.xid).push(call)
	l.lastSent = c.opts.Scheduler.Now()
	l.hasFrames.Raise()
	if request.Op == zk.OpAuth {
		c.keepCredential(request.Path, request.Data)
	}
}

func (c *Client) nextXid(op zk.Op) int32 {
	switch op {
	case zk.OpPing:
		return wire.XidPing
	case zk.OpAuth:
		return wire.XidAuth
	case zk.OpSetWatches, zk.OpSetWatches2:
		return wire.XidSetWatches
	default:
		c.xid = c.xid%math.MaxInt32 + 1
		return c.xid
	}
}

func (l *link) queueFor(xid int32) *callQueue {
	switch xid {
	case wire.XidPing:
		return &l.pings
	case wire.XidAuth:
		return &l.auths
	default:
		return &l.requests
	}
}

// keepCredential remembers a credential for later connections.
func (c *Client) keepCredential(scheme string, secret []byte) {
	same := func(known Credential) bool { return known.Scheme == scheme && bytes.Equal(known.Secret, secret) }
	if !slices.ContainsFunc(c.credentials, same) {
		c.credentials = append(c.credentials, Credential{Scheme: scheme, Secret: slices.Clone(secret)})
	}
}

// receive takes one frame. An error means that the link can no longer be trusted.
func (c *Client) receive(l *link, frame []byte) error {
	xid, ok := wire.ReplyXid(frame)
	if !ok {
		return c.reject(l, zk.FrameMalformed, frame, errors.New("the server sent a frame without a header"))
	}
	if xid == wire.XidEvent {
		return c.receiveEvent(l, frame)
	}
	queue := l.queueFor(xid)
	call := queue.head
	if call == nil || call.xid != xid {
		return c.receiveOutOfTurn(l, call, xid, frame)
	}
	if err := c.decode(l, call, frame); err != nil {
		return err
	}
	request, reply := &call.request, &call.reply
	queue.pop()
	if c.opts.Tap != nil {
		c.opts.Tap.Replied(call.tapID, reply)
	}
	if reply.Undecided() {
		call.finish(errUndecided)
		if request.Op == zk.OpAuth || request.Watches != nil {
			return errUndecided // only a new connection sends these again
		}
		return nil
	}
	call.chroot.incoming(request.Op, reply)
	c.learn(call)
	call.finish(nil)
	return nil
}

func (c *Client) decode(l *link, call *Call, frame []byte) error {
	request, reply := &call.request, &call.reply
	err := wire.DecodeReply(frame, request.Op, reply)
	if err == nil && reply.Err == zk.OK && len(reply.Results) != len(request.Ops) {
		err = fmt.Errorf("the server answered %d steps with %d results", len(request.Ops), len(reply.Results))
	}
	if err != nil {
		return c.reject(l, zk.FrameMalformed, frame, fmt.Errorf("reply to %v: %w", request.Op, err))
	}
	return nil
}

// receiveOutOfTurn shows the tap a reply that overtook an earlier one. The caller is never given it.
func (c *Client) receiveOutOfTurn(l *link, call *Call, xid int32, frame []byte) error {
	for call != nil && call.xid != xid {
		call = call.next
	}
	if call == nil {
		return c.reject(l, zk.FrameUnasked, frame, fmt.Errorf("the server answered request %d, which was not waiting for an answer", xid))
	}
	if err := c.decode(l, call, frame); err != nil {
		return err
	}
	if c.opts.Tap != nil {
		c.opts.Tap.Replied(call.tapID, &call.reply)
	}
	return fmt.Errorf("the server answered request %d out of turn", xid)
}

// learn updates the session from a reply.
func (c *Client) learn(call *Call) {
	reply := &call.reply
	switch call.request.Op {
	case zk.OpPing:
	case zk.OpAuth:
		if reply.Err != zk.OK {
			c.end(zk.ErrAuthFailed, zk.AuthFailed)
		}
		c.progress.Raise()
	case zk.OpCloseSession:
		if reply.Err == zk.OK {
			c.end(ErrClosed, zk.Disconnected)
		}
	case zk.OpSetWatches, zk.OpSetWatches2:
		// The watches stay at their old zxid: later batches have not been compared with this state yet.
		c.session.LastZxid = max(c.session.LastZxid, reply.Zxid)
	default:
		c.session.LastZxid = max(c.session.LastZxid, reply.Zxid)
		c.watches.since = max(c.watches.since, reply.Zxid)
		c.trackWatch(call)
	}
}

func (c *Client) receiveEvent(l *link, frame []byte) error {
	event, err := wire.DecodeEvent(frame)
	if err != nil {
		return c.reject(l, zk.FrameMalformed, frame, fmt.Errorf("watch event: %w", err))
	}
	if c.opts.Tap != nil {
		c.opts.Tap.Notified(event)
	}
	watchers := c.watches.fire(event.Type, event.Path)
	event.Path, _ = c.chroot.strip(event.Path)
	c.mailbox.post(watchers, event)
	return nil
}

// trackWatch mirrors what a request did to the server's watches.
func (c *Client) trackWatch(call *Call) {
	r, code := &call.request, call.reply.Err
	switch {
	case r.Op == zk.OpRemoveWatches && (code == zk.OK || code == zk.ErrNoWatcher):
		c.watches.remove(call.chroot.add(r.Path), r.Kind)
	case call.watcher == nil:
	case code == zk.OK:
		c.watches.add(call.chroot.add(r.Path), listOf(r), call.watcher)
	case code == zk.ErrNoNode && r.Op == zk.OpExists:
		c.watches.add(call.chroot.add(r.Path), existList, call.watcher)
	}
}

// announce tells every watcher of a change of state.
func (c *Client) announce(state zk.State) {
	c.state = state
	c.mailbox.post(c.watches.everyone(c.opts.Watcher), zk.Event{Type: zk.EventNone, State: state, Zxid: zk.NoZxid})
}
