package docker

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/image"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// successor is a second server in a node's image. The node stays the same container, with its address, its data and its faults.
type successor struct {
	cluster.Server
	// command is set once the image has been built.
	command []string
}

// withSuccessor returns the server with an image that also holds the named one. That is first
// started by itself, as what it promises depends on its version, and must be known from the start.
func withSuccessor(ctx context.Context, old server, name string, opts Options) (server, error) {
	next, err := resolveServer(name)
	switch {
	case err != nil:
		return old, err
	case old.beside == nil || next.beside == nil || isProfile(name) || len(old.profile.Command) > 0:
		return old, badServer(name, errors.New("an upgrade puts both servers in one container, so each must be zabd, a zabd binary, apache or apache:DIR"))
	case old.family != next.family:
		return old, badServer(name, errors.New("zabd and Apache ZooKeeper cannot be in one ensemble, as their peers' protocols differ"))
	}
	tried, err := tryNodes(ctx, next, opts, 1)
	if err != nil {
		return old, fmt.Errorf("try %s by itself: %w", name, err)
	}
	both := old
	// One way of skewing the clock must serve both.
	both.builtIn, both.successor = false, &successor{Server: tried.Server()}
	both.build = func(ctx context.Context, b *image.Builder) (image.Node, error) {
		node, err := old.build(ctx, b)
		if err != nil {
			return node, err
		} else if old.builtIn {
			node.Command = node.Plain()
		}
		upgraded, err := next.beside(ctx, b, node)
		node.Name, both.successor.command = upgraded.Name, upgraded.Command
		return node, err
	}
	return both, nil
}

// narrow leaves a server only the promises that its successor, if it has one, makes too.
func (s *successor) narrow(old cluster.Server) cluster.Server {
	if s != nil {
		old.Claims = slices.DeleteFunc(old.Claims, func(claim string) bool { return !slices.Contains(s.Claims, claim) })
		old.Lacks = slices.Compact(slices.Sorted(slices.Values(append(old.Lacks, s.Lacks...))))
	}
	return old
}

func (e *ensemble) Upgrade(ctx context.Context, node int, forward bool) error {
	l := e.layout
	if forward && l.spec.Upgrade.Config != nil {
		l.spec.Config = l.spec.Upgrade.Config
	}
	if forward && l.server.successor != nil {
		l.image.Command = l.server.successor.command
	}
	setup, err := l.setup(node, e.peers())
	if err == nil {
		_, err = change(ctx, e, node, sidecar.CallRefit, setup)
	}
	return err
}

func (e *ensemble) UpgradesTo() string {
	words := "the same server"
	if s := e.layout.server.successor; s != nil {
		words = s.Name + " " + s.Version
	}
	if e.layout.spec.Upgrade.Config != nil {
		return words + " with the new config"
	}
	return words
}

func (e *ensemble) peers() (peers []netip.Addr) {
	for _, n := range e.nodes {
		peers = append(peers, n.peerAddress)
	}
	return peers
}
