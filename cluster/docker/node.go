package docker

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/remote"
)

// node is one container, and the channel to its sidecar.
type node struct {
	number   int
	ensemble *ensemble

	container     string
	channel       *channel
	sidecar       *remote.Client
	peerAddress   netip.Addr
	clientAddress string
	// relay, if any, stands between clients and the node.
	relay     *relay
	tunnelled bool
	// epoch is the moment on the scheduler's clock at which the sidecar's read zero.
	epoch    time.Duration
	logTaken atomic.Int64
}

func (n *node) create(ctx context.Context) error {
	l := n.ensemble.layout
	created, err := n.ensemble.engine.ContainerCreate(ctx, l.containerConfig(n.number), l.hostConfig(), nil, nil, l.containerName(n.number))
	if err != nil {
		return fmt.Errorf("make node %d's container: %w", n.number, err)
	}
	n.container = created.ID
	return nil
}

// boot starts the container, and greets its sidecar.
func (n *node) boot(ctx context.Context) error {
	e := n.ensemble
	attached, err := e.engine.ContainerAttach(ctx, n.container, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return fmt.Errorf("attach to node %d's container: %w", n.number, err)
	}
	n.channel = newChannel(attached)
	if err := e.engine.ContainerStart(ctx, n.container, container.StartOptions{}); err != nil {
		return fmt.Errorf("start node %d's container: %w", n.number, err)
	}
	if n.sidecar, err = remote.Connect(n.channel); err != nil {
		return n.lost(err)
	}
	hello, err := call(ctx, n, sidecar.CallHello, e.layout.clientPort())
	if err != nil {
		return err
	}
	if hello.Protocol != sidecar.Protocol {
		return fmt.Errorf("the Linux binary beside this executable is from another release of zabotage (protocol %d, not %d)", hello.Protocol, sidecar.Protocol)
	}
	n.peerAddress = hello.Address
	if err := n.compareClocks(ctx); err != nil {
		return err
	}
	e.listeners.Go(n.listen)
	return nil
}

// compareClocks trusts the quickest of a few round trips.
func (n *node) compareClocks(ctx context.Context) error {
	quickest := time.Hour
	for range 5 {
		before := n.ensemble.scheduler.Now()
		theirs, err := call(ctx, n, sidecar.CallNow, sidecar.None{})
		if err != nil {
			return err
		}
		if trip := n.ensemble.scheduler.Now() - before; trip < quickest {
			quickest, n.epoch = trip, before+trip/2-theirs
		}
	}
	return nil
}

// listen passes on the sidecar's reports until it is gone.
func (n *node) listen() {
	e := n.ensemble
	monitor := e.layout.spec.Monitor
	for {
		report, err := n.sidecar.Next()
		if err != nil {
			_ = n.lost(err)
			return
		}
		e.noteVersion(report.Version)
		switch {
		case report.Fired != 0:
			e.noteFired(report.Fired, n.number)
		case report.Unfit != "":
			e.fail(fmt.Errorf("the server on node %d %s", n.number, report.Unfit))
		case report.Step != nil:
			e.layout.spec.Trace(n.epoch+report.At, n.number, *report.Step)
		case monitor == nil:
		case report.Status != nil:
			monitor.RoleChanged(n.epoch+report.At, n.number, *report.Status)
		default:
			monitor.Exited(n.epoch+report.At, n.number, report.Exit)
		}
	}
}

func call[In, Out any](ctx context.Context, n *node, method sidecar.Method[In, Out], in In) (Out, error) {
	out, err := remote.Call(ctx, n.sidecar, method, in)
	switch {
	case err == nil || ctx.Err() != nil:
		return out, err
	case errors.Is(err, remote.ErrGone):
		return out, n.lost(err)
	}
	return out, fmt.Errorf("node %d: %w", n.number, err)
}

func (n *node) status(ctx context.Context) cluster.Status {
	report, err := call(ctx, n, sidecar.CallStatus, sidecar.None{})
	if err != nil {
		return cluster.Status{Role: cluster.Unreachable}
	}
	n.ensemble.noteVersion(report.Version)
	return *report.Status
}

func (n *node) disconnect() {
	if n.relay != nil {
		n.relay.close()
	}
	if n.channel != nil {
		n.channel.Close()
	}
	if n.sidecar != nil {
		n.sidecar.Close()
	}
}
