package docker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/network"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/sched"
)

// engineTimeout bounds the set-up and the teardown of containers, on an engine that hangs.
const engineTimeout = 3 * time.Minute

// Start makes the ensemble and starts its servers. It does not wait for a leader.
// If it fails, it leaves nothing behind. Otherwise the caller must Close the cluster.
func Start(ctx context.Context, spec cluster.Spec, opts Options) (cluster.Cluster, error) {
	if slices.Contains(spec.Needs, cluster.Rehearsal) {
		return nil, &cluster.UnsupportedError{Mechanism: cluster.Rehearsal, Cause: errSimulatorOnly}
	}
	server, err := resolveServer(opts.Server)
	if err != nil {
		return nil, err
	}
	for _, op := range server.profile.Describe("").Lacks {
		if who, needed := spec.Ops[op]; needed {
			return nil, fmt.Errorf("%w: %s needs %v, which %s lacks", ErrBadServer, who, op, server.profile.Name)
		}
	}
	if spec.Trace != nil { // only the file system for faults sees every step
		spec.Needs = append(slices.Clip(spec.Needs), cluster.DiskControl)
	}
	for _, event := range spec.Events {
		sign, err := server.profile.Resolve(cluster.Trigger{Event: event})
		if err != nil {
			return nil, err
		}
		if sign.Action == cluster.FileSynced {
			spec.Needs = append(slices.Clip(spec.Needs), cluster.DiskControl)
		}
	}
	if spec.Upgrade.Server != "" {
		if server, err = withSuccessor(ctx, server, spec.Upgrade.Server, opts); err != nil {
			return nil, err
		}
	}
	e, err := start(ctx, spec, server, opts)
	if errors.Is(err, errImageGone) {
		// Another run evicted the cached image just after we had found it.
		e, err = start(ctx, spec, server, opts)
	}
	if errors.Is(err, cluster.ErrUnsupported) {
		return nil, fmt.Errorf("%w\n`zabotage doctor` says how to get what is missing", err)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

var errSimulatorOnly = errors.New("the fault wrong-data works only in the simulator, with --on sim")

var errImageGone = errors.New("the image was removed")

func start(ctx context.Context, spec cluster.Spec, server server, opts Options) (_ *ensemble, err error) {
	if spec.Observers < 0 || spec.Nodes <= spec.Observers {
		return nil, fmt.Errorf("an ensemble of %d nodes, %d of them observers, has no voter", spec.Nodes, spec.Observers)
	}
	e := &ensemble{scheduler: opts.Scheduler, armed: map[int]*armed{}, stopWatching: func() {}}
	if e.scheduler == nil {
		e.scheduler = sched.Real()
	}
	if e.engine, err = engine.Connect(ctx); err != nil {
		return nil, err
	}
	e.layout = layout{spec: spec, server: server, run: engine.NewRun(), publish: e.engine.Local()}
	if e.layout.image, err = server.build(ctx, newBuilder(e.engine, opts)); err == nil {
		err = e.setUp(ctx)
	}
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, errors.Join(err, e.tearDown(ctx))
	}
	return e, nil
}

func (e *ensemble) setUp(ctx context.Context) error {
	if len(e.layout.command()) == 0 {
		return fmt.Errorf("%w: the image has no entrypoint or command; give one in a profile", ErrBadServer)
	}
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	// The engine finishes a call that its client abandons, and teardown would then come too soon to see the result.
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTimeout)
	defer cancel()

	if _, err := e.engine.NetworkCreate(steady, e.layout.networkName(), network.CreateOptions{
		Driver: "bridge", Labels: e.layout.run.Labels(), Internal: !e.layout.publish,
	}); err != nil {
		return fmt.Errorf("make a network (`zabotage clean` frees those that killed runs left): %w", err)
	}
	for number := 1; number <= e.layout.spec.Nodes; number++ {
		e.nodes = append(e.nodes, &node{number: number, ensemble: e})
	}
	if err := inParallel(e.nodes, func(n *node) error { return n.create(steady) }); err != nil {
		if cerrdefs.IsNotFound(err) {
			return errors.Join(errImageGone, err)
		}
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := inParallel(e.nodes, func(n *node) error { return explainDevice(n.boot(steady)) }); err != nil {
		return err
	}
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	e.stopWatching = stop
	e.listeners.Go(func() { e.watchForPauses(watching) })
	if err := inParallel(e.nodes, func(n *node) error {
		if err := n.openClientPath(ctx); err != nil {
			return err
		}
		setup, err := e.layout.setup(n.number, e.peers())
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBadServer, err)
		}
		missing, err := call(ctx, n, sidecar.CallSetup, setup)
		if missing.Mechanism != "" {
			return &cluster.UnsupportedError{Mechanism: missing.Mechanism, Cause: errors.New(missing.Why)}
		}
		return err
	}); err != nil {
		return err
	}
	return inParallel(e.nodes, func(n *node) error {
		_, err := call(ctx, n, sidecar.CallAct, sidecar.Start)
		return err
	})
}

// explainDevice names the mechanism behind a device that the engine could not provide.
func explainDevice(err error) error {
	for device, mechanism := range map[string]cluster.Mechanism{"/dev/fuse": cluster.DiskControl, "/dev/net/tun": cluster.PacketDelay} {
		if err != nil && strings.Contains(err.Error(), device) {
			return &cluster.UnsupportedError{Mechanism: mechanism, Cause: err}
		}
	}
	return err
}

// openClientPath finds clients a way to the node: its published port, or else a tunnel.
func (n *node) openClientPath(ctx context.Context) (err error) {
	published, err := n.publishedAddress(ctx)
	if err != nil {
		return err
	}
	n.tunnelled = published == ""
	dial := func() (net.Conn, error) { return net.Dial("tcp", published) }
	if n.tunnelled {
		dial = n.sidecar.Tunnel
	} else if !n.ensemble.layout.needs(cluster.PacketDelay) {
		n.clientAddress = published
		return nil
	}
	if n.relay, err = newRelay(dial, n.ensemble.layout.needs(cluster.PacketDelay), n.ensemble.layout.spec.Seed+uint64(n.number)); err == nil {
		n.clientAddress = n.relay.address()
	}
	return err
}

// greetingTimeout is how long a published port may take to prove itself.
const greetingTimeout = 3 * time.Second

// publishedAddress is the node's published port, or "" if that does not lead to it from here.
// A harness in a container has the engine's socket, but a loopback address of its own, where the
// port may be someone else's. So the harness only listens, for words that only its sidecar knows.
func (n *node) publishedAddress(ctx context.Context) (string, error) {
	if !n.ensemble.layout.publish {
		return "", nil
	}
	details, err := n.ensemble.engine.ContainerInspect(ctx, n.container)
	if err != nil {
		return "", err
	}
	bindings := details.NetworkSettings.Ports[n.ensemble.layout.publishedPort()]
	if len(bindings) == 0 {
		return "", nil
	}
	greeting := rand.Text()
	if _, err := call(ctx, n, sidecar.CallGreet, greeting); err != nil {
		return "", err
	}
	address := net.JoinHostPort("127.0.0.1", bindings[0].HostPort)
	conn, err := net.DialTimeout("tcp", address, greetingTimeout)
	if err != nil {
		return "", nil
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout))
	if heard, _ := io.ReadAll(io.LimitReader(conn, int64(len(greeting)))); string(heard) != greeting {
		return "", nil
	}
	return address, nil
}
