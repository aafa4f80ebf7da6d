package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/store/disk"
)

// host is the goroutines around the loop.
type host struct {
	cfg  *zoocfg.Config
	log  *slog.Logger
	loop *loop
	// tasks counts the goroutines, which all end soon after Run's context.
	tasks sync.WaitGroup
}

// Run serves until ctx ends, and then returns nil, or until the server cannot go on.
func Run(ctx context.Context, cfg *zoocfg.Config, log *slog.Logger, opts Options) error {
	log.Info("zabd starting", "version", Version(), "id", cfg.Node.ID, "dataDir", cfg.Node.DataDir)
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
	l.node, err = server.Open(cfg.Node, server.Environment{
		Driver: l, FS: cmp.Or(opts.FS, disk.OS()), Entropy: rand.Reader, Log: log, Observer: l.marks,
	}, l.clock())
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	h := &host{cfg: cfg, log: log, loop: l}
	if err = h.open(ctx); err == nil {
		err = l.run(ctx)
	}
	cancel()
	l.shutDown()
	h.tasks.Wait()
	return errors.Join(err, l.node.Close())
}

// open starts listening and dialling.
func (h *host) open(ctx context.Context) error {
	if err := storeID(h.cfg); err != nil {
		return err
	}
	return errors.Join(h.openClientPorts(ctx), h.openPeerLinks(ctx), h.openMetrics(ctx))
}

func (h *host) listen(ctx context.Context, purpose, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for %s: %w", purpose, err)
	}
	h.log.Info("listening", "for", purpose, "address", listener.Addr().String())
	h.tasks.Go(func() {
		<-ctx.Done()
		listener.Close()
	})
	return listener, nil
}

// acceptPause is the rest after a failed accept, which mostly means that descriptors have run out.
const acceptPause = 100 * time.Millisecond

// accept calls handle, in one goroutine, for each connection to address.
func (h *host) accept(ctx context.Context, purpose, address string, handle func(*net.TCPConn)) error {
	listener, err := h.listen(ctx, purpose, address)
	if err != nil {
		return err
	}
	h.tasks.Go(func() {
		for ctx.Err() == nil {
			conn, err := listener.Accept()
			if err == nil {
				handle(conn.(*net.TCPConn))
			} else if ctx.Err() == nil {
				h.loop.complaints.warn("cannot accept a connection", "error", err)
				sleep(ctx, acceptPause)
			}
		}
	})
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
