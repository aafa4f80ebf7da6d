package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/version"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/store/disk"
)

// host is the goroutines around the loop.
type host struct {
	cfg      *zoocfg.Config
	log      *slog.Logger
	loop     *loop
	topology *topology
	// Once the host is open, only followTopology uses the ports. securePort may be nil.
	clientPort, securePort, peerPort *port
	bind                             func(ctx context.Context, network, address string) (net.Listener, error)
	// tasks counts the goroutines, which all end soon after Run's context.
	tasks sync.WaitGroup
}

// Run serves until ctx ends, and then returns nil, or until the server cannot go on.
func Run(ctx context.Context, cfg *zoocfg.Config, log *slog.Logger, opts Options) error {
	log.Info("zabd starting", "version", version.String(), "id", cfg.Node.ID, "dataDir", cfg.Node.DataDir)
	release, err := claimDirectories(cfg)
	if err != nil {
		return err
	}
	defer release()

	l, err := newLoop(cfg, log, opts.Clock)
	if err != nil {
		return err
	}
	defer l.closePoller()
	peers := newTopology(cfg.Members)
	l.Node, err = server.Open(cfg.Node, server.Environment{
		Driver: l, FS: timedFS{cmp.Or(opts.FS, disk.OS()), &l.timings.fsync}, Entropy: rand.Reader, Topology: peers,
		Log: slog.New(nodeLog{log.Handler(), l.complaints}), Observer: &observer{marks: l.marks, elections: &l.timings.election},
	}, l.clock())
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	h := &host{cfg: cfg, log: log, loop: l, topology: peers, bind: new(net.ListenConfig).Listen}
	if err = h.open(ctx); err == nil {
		err = l.run(ctx)
	}
	cancel()
	l.shutDown()
	h.tasks.Wait()
	return errors.Join(err, l.Node.Close())
}

// open starts listening and dialling.
func (h *host) open(ctx context.Context) error {
	if err := storeID(h.cfg); err != nil {
		return err
	}
	return errors.Join(h.openClientPorts(ctx), h.openPeerLinks(ctx), h.openMetrics(ctx))
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
