package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

// Call is a request whose reply may not have come yet.
type Call struct {
	client  *Client
	request zk.Request // as the caller gave it, without the chroot
	chroot  chroot
	watcher *Watcher

	// These are guarded by client.mu until done is set.
	reply                zk.Reply
	err                  error
	xid                  int32
	tapID                int
	sent, answered, done bool
	next                 *Call // in its link's queue
	// finished is made only once someone has to wait.
	finished sched.Signal
}

// Send starts a request and returns at once, so that many can be in flight. A server
// runs and answers them in the order of the calls to Send. The request's slices must
// not change until Wait has returned.
//
// A watcher may be given for exists, getData and getChildren, and must be for addWatch.
func (c *Client) Send(r zk.Request, w *Watcher) *Call {
	if c.opts.NoCreate2 && r.Op == zk.OpCreate2 {
		r.Op = zk.OpCreate
	}
	return c.start(&Call{client: c, request: r, chroot: c.chroot, watcher: w})
}

func (c *Client) start(call *Call) *Call {
	err := call.prepare()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil:
		call.finish(err)
	case c.ended != nil:
		call.finish(c.ended)
	case c.link == nil:
		c.unsent = append(c.unsent, call)
	default:
		c.transmit(call)
	}
	return call
}

// Do sends any request and waits for its reply, as Send and Wait do.
func (c *Client) Do(ctx context.Context, r zk.Request, w *Watcher) (*zk.Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, &Error{Op: r.Op, Path: r.Path, Err: err}
	}
	return c.Send(r, w).Wait(ctx)
}

// Wait returns the reply. Its error is an *Error, and the reply is nil unless a server
// answered. If ctx ends first, a request that still awaits a connection is withdrawn, and
// one that was sent fails with both the context's error and zk.ErrConnectionLoss.
// Only one task at a time may wait for a call.
func (call *Call) Wait(ctx context.Context) (*zk.Reply, error) {
	c := call.client
	c.mu.Lock()
	if !call.done {
		if call.finished == nil {
			call.finished = c.opts.Scheduler.NewSignal()
		}
		c.mu.Unlock()
		err := call.finished.Wait(ctx)
		c.mu.Lock()
		if !call.done && call.sent {
			c.mu.Unlock()
			return nil, call.abandoned(err)
		}
		if !call.done {
			c.unsent = slices.DeleteFunc(c.unsent, func(other *Call) bool { return other == call })
			call.finish(err)
		}
	}
	c.mu.Unlock()
	switch {
	case call.answered:
		return &call.reply, refusal(&call.request, &call.reply)
	case call.sent && ctx.Err() != nil:
		return nil, call.abandoned(ctx.Err())
	default:
		return nil, call.failure(call.err)
	}
}

func (call *Call) abandoned(cause error) error {
	return call.failure(fmt.Errorf("%w (outcome unknown, as after %w)", cause, zk.ErrConnectionLoss))
}

func (call *Call) failure(cause error) error {
	return &Error{Op: call.request.Op, Path: call.request.Path, Err: cause}
}

// finish wakes the waiter. err says why no reply came, if none did.
func (call *Call) finish(err error) {
	call.done, call.answered, call.err = true, err == nil, err
	if call.finished != nil {
		call.finished.Raise()
	}
}

// prepare refuses what the client could not track, and leaves all else for the server to judge.
func (call *Call) prepare() error {
	r, watching := &call.request, call.watcher != nil
	switch r.Op {
	case zk.OpExists, zk.OpGetData, zk.OpGetChildren, zk.OpGetChildren2:
		r.Watch = watching
	case zk.OpAddWatch:
		if !watching || (r.Kind != zk.WatchPersistent && r.Kind != zk.WatchRecursive) {
			return fmt.Errorf("%w: it needs a watcher, and the kind WatchPersistent or WatchRecursive", zk.ErrBadArguments)
		}
	case zk.OpSetWatches, zk.OpSetWatches2, zk.OpSASL, zk.OpCheck:
		// A check outside a multi leaves ZooKeeper 3.8.0 with a log that it cannot restart from.
		return fmt.Errorf("%w: the client does not send this as a request of its own", zk.ErrBadArguments)
	default:
		if watching {
			return fmt.Errorf("%w: this request cannot set a watch", zk.ErrBadArguments)
		}
	}
	return checkPaths(r)
}
