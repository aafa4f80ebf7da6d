package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/zk"
)

const configPath = "/zookeeper/config"

// Membership is the servers of an ensemble. A standalone server has none.
type Membership struct {
	// Version is for zk.Reconfig's FromVersion.
	Version zk.Zxid
	// Members are in order of id.
	Members []Member
}

// Member is one server of an ensemble.
type Member struct {
	ID       int
	Observer bool
	// ClientAddress and SecureAddress are where clients reach it, and empty unless its line says.
	ClientAddress, SecureAddress string
	// Line is its server.N line, as zk.Reconfig takes it.
	Line string
}

// Membership reads /zookeeper/config, whatever the chroot. A watcher, if not nil, hears of its next change.
func (c *Client) Membership(ctx context.Context, w *Watcher) (Membership, error) {
	call := &Call{client: c, request: zk.Request{Op: zk.OpGetData, Path: configPath}, watcher: w}
	return membershipIn(c.start(call).Wait(ctx))
}

// Reconfig changes the membership, and returns the new one. It needs reconfigEnabled on the
// servers, and permission to write /zookeeper/config. Set FromVersion to zk.AnyConfig for
// a change without a condition. A change that moves the leader can end in
// zk.ErrConnectionLoss, and Membership then shows whether it was made.
func (c *Client) Reconfig(ctx context.Context, change zk.Reconfig) (Membership, error) {
	return membershipIn(c.Do(ctx, zk.Request{Op: zk.OpReconfig, Reconfig: &change}, nil))
}

func membershipIn(reply *zk.Reply, err error) (Membership, error) {
	if err != nil {
		return Membership{}, err
	}
	list, err := member.ParseList(string(reply.Data))
	if err != nil {
		return Membership{}, &Error{Op: reply.Op, Path: configPath, Err: fmt.Errorf("the membership cannot be read: %w", err)}
	}
	m := Membership{Version: list.Version}
	for _, s := range list.Members {
		host := s.Endpoints[0].Host
		m.Members = append(m.Members, Member{s.ID, s.Observer, reachable(s.ClientAddress, host), reachable(s.SecureAddress, host), s.String()})
	}
	return m, nil
}

// reachable puts the host that a server's peers use in place of a wildcard. It is empty if that is one too.
func reachable(address, peerHost string) string {
	host, port, err := net.SplitHostPort(address)
	if net.ParseIP(host).IsUnspecified() {
		host = peerHost
	}
	if err != nil || net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return net.JoinHostPort(host, port)
}

// followMembership keeps the client's servers those of the ensemble, until ctx ends.
func (c *Client) followMembership(ctx context.Context) {
	changed := c.opts.Scheduler.NewSignal()
	w := NewWatcher(func(zk.Event) { changed.Raise() })
	for {
		m, err := c.Membership(ctx, w)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, zk.ErrConnectionLoss):
			continue
		case err == nil:
			c.adoptMembers(m)
		case c.opts.Logger != nil:
			c.opts.Logger.Warn("cannot follow the membership", "cause", err)
		}
		if changed.Wait(ctx) != nil {
			return
		}
	}
}

// adoptMembers leaves the current server if it is no longer a member.
func (c *Client) adoptMembers(m Membership) {
	var addresses []string
	for _, s := range m.Members {
		address := s.ClientAddress
		if c.opts.TLS != nil {
			address = s.SecureAddress
		}
		if address != "" {
			addresses = append(addresses, address)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers.setMembers(addresses)
	if c.link != nil && !slices.Contains(c.servers.order, c.link.server) {
		c.drop(c.link, errLeftEnsemble)
	}
}

var errLeftEnsemble = errors.New("the server has left the ensemble")
