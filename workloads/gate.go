package workloads

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/sched"
)

// gate is a worker's scheduler. While it is shut, nothing leaves the worker: no dial, frame
// or close. To the servers that is a frozen process, whose last words may still arrive late.
type gate struct {
	sched.Scheduler
	life context.Context
	// opensAt is a time.Duration on the scheduler's clock, or 0.
	opensAt atomic.Int64
}

func (g *gate) shut(d time.Duration) { g.opensAt.Store(int64(g.Now() + d)) }

func (g *gate) open() { g.opensAt.Store(0) }

// remaining is how long the gate stays shut.
func (g *gate) remaining() time.Duration {
	if opensAt := g.opensAt.Load(); opensAt != 0 {
		return time.Duration(opensAt) - g.Now()
	}
	return 0
}

func (g *gate) pass(ctx context.Context) error {
	if wait := g.remaining(); wait > 0 {
		return g.Sleep(ctx, wait)
	}
	return nil
}

// dialler is the scheduler of one of a worker's clients.
type dialler struct {
	*gate
	// retired keeps the client to the connection that it has.
	retired atomic.Bool
}

var errRetired = errors.New("the session has passed to another client")

func (d *dialler) Dial(ctx context.Context, address string) (io.ReadWriteCloser, error) {
	if d.retired.Load() {
		return nil, errRetired
	}
	if err := d.pass(ctx); err != nil {
		return nil, err
	}
	stream, err := d.Scheduler.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return &gatedStream{ReadWriteCloser: stream, gate: d.gate}, nil
}

type gatedStream struct {
	io.ReadWriteCloser
	gate *gate
}

func (s *gatedStream) Write(p []byte) (int, error) {
	if err := s.gate.pass(s.gate.life); err != nil {
		return 0, err
	}
	return s.ReadWriteCloser.Write(p)
}

func (s *gatedStream) Close() error {
	wait := s.gate.remaining()
	if wait <= 0 {
		return s.ReadWriteCloser.Close()
	}
	s.gate.Go(func() {
		_ = s.gate.Sleep(s.gate.life, wait+time.Microsecond) // just after the writes that were held up
		_ = s.ReadWriteCloser.Close()
	})
	return nil
}
