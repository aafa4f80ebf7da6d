// Package client is a Go client for zabd, Apache ZooKeeper and other servers of their protocol.
//
// A Client is one session. It moves to another server when its connection breaks,
// and takes its watches and credentials along. Requests made meanwhile wait for the
// new connection. A request that was already sent fails with zk.ErrConnectionLoss and
// is never sent again, because it may have taken effect.
//
// The client blocks only through package sched, so it also runs inside the simulator.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

// Session is what a client needs to resume a session that another one opened.
type Session struct {
	ID       zk.SessionID
	Password []byte
	// Timeout is the one that the server granted.
	Timeout time.Duration
	// LastZxid is the newest state that the session has seen. Servers that lag behind it are skipped.
	LastZxid zk.Zxid
}

// Client is a session with an ensemble. It is safe for concurrent use.
type Client struct {
	opts   Options
	chroot chroot
	// stopDialling ends the tasks that keep the client connected.
	stopDialling context.CancelFunc
	// progress wakes Connect.
	progress sched.Signal
	mailbox  mailbox

	mu      sync.Mutex
	servers serverList
	session Session
	state   zk.State
	// ended is why no more requests are taken. Once it is set, link stays nil.
	ended error
	// lastFailure is why the latest connection failed.
	lastFailure error
	// greeting is the socket of the latest handshake, which ending the client interrupts.
	greeting io.Closer
	// link is nil while disconnected. Only then does unsent hold calls.
	link        *link
	unsent      []*Call
	xid         int32
	lastID      uint64
	credentials []Credential
	watches     watchTable
}

// Connect opens or resumes a session. It tries the servers until one accepts or ctx
// ends; after it has returned, ctx has no hold on the client.
func Connect(ctx context.Context, opts Options) (*Client, error) {
	opts, err := opts.complete()
	if err != nil {
		return nil, err
	}
	s := opts.Scheduler
	c := &Client{
		opts: opts, chroot: chroot(opts.Chroot), session: opts.Resume, credentials: slices.Clone(opts.Auth),
		progress: s.NewSignal(), mailbox: mailbox{scheduler: s},
	}
	if opts.Resume.ID != 0 {
		c.lastID = opts.Seed // far from the IDs of the session's earlier clients
	}
	life, cancel := s.WithCancel(context.Background())
	c.stopDialling = cancel
	c.servers = newServerList(opts.Addresses, rand.New(rand.NewPCG(opts.Seed, 0)))
	s.Go(func() { c.stayConnected(life) })
	if opts.FollowMembership {
		s.Go(func() { c.followMembership(life) })
	}
	if err := c.awaitSession(ctx); err != nil {
		c.Detach()
		return nil, fmt.Errorf("connect to %v: %w", opts.Addresses, err)
	}
	return c, nil
}

// awaitSession returns once a server has accepted the session and its credentials.
func (c *Client) awaitSession(ctx context.Context) error {
	for {
		waitErr := c.progress.Wait(ctx)
		c.mu.Lock()
		ended, failure := c.ended, c.lastFailure
		ready := c.link != nil && c.link.auths.empty()
		c.mu.Unlock()
		switch {
		case ended != nil:
			return ended
		case ready:
			return nil
		case waitErr != nil && failure != nil:
			return fmt.Errorf("%w; last attempt: %w", waitErr, failure)
		case waitErr != nil:
			return waitErr
		}
	}
}

// Close ends the session, which deletes its ephemeral nodes, and releases the client.
// If no server confirms that within the session timeout, Close returns an error and
// the session is left to expire. Closing a client that has already ended does nothing.
func (c *Client) Close(ctx context.Context) error {
	if c.Err() != nil {
		return nil
	}
	defer c.Detach()
	ctx, cancel := c.opts.Scheduler.WithTimeout(ctx, c.Session().Timeout)
	defer cancel()
	_, err := c.Do(ctx, zk.Request{Op: zk.OpCloseSession}, nil)
	if errors.Is(err, zk.ErrSessionExpired) || errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}

// Detach releases the client without ending its session, as the death of its process
// would. The session expires unless Options.Resume picks it up in time.
func (c *Client) Detach() Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(ErrClosed, zk.Disconnected)
	return c.session
}

// Reconnect drops the current connection, so that the session moves to the next server.
// Requests in flight fail with zk.ErrConnectionLoss.
func (c *Client) Reconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(c.link, errReconnect)
}

// Session describes the session as it stands.
func (c *Client) Session() Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

// State is the client's view of its session. A closed client is Disconnected.
func (c *Client) State() zk.State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// Err is nil while the client can be used. After that it is zk.ErrSessionExpired,
// zk.ErrAuthFailed or ErrClosed, and only a new client can go on.
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ended
}

// NewID returns a short name that no other call, on this client or any other of the ensemble, returns.
// Put in a node's name or data, it lets a client recognise its own work after losing a reply.
func (c *Client) NewID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	return strconv.FormatUint(uint64(c.session.ID), 16) + "." + strconv.FormatUint(c.lastID, 36)
}

// Scheduler is what the client blocks through. Code built on the client can share it.
func (c *Client) Scheduler() sched.Scheduler { return c.opts.Scheduler }

// end makes the client unusable, and tells every watcher for the last time. The caller holds c.mu.
func (c *Client) end(reason error, state zk.State) {
	if c.ended != nil {
		return
	}
	c.ended = reason
	c.stopDialling()
	if c.link == nil && c.greeting != nil {
		_ = c.greeting.Close() // it may be closed already
	}
	c.drop(c.link, reason)
	for _, call := range c.unsent {
		call.finish(reason)
	}
	c.unsent = nil
	c.announce(state)
	c.watches = watchTable{}
	c.mailbox.close()
	c.progress.Raise()
}
