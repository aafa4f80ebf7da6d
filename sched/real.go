package sched

import (
	"context"
	"io"
	"net"
	"time"
)

// Real returns a scheduler of goroutines, the monotonic clock and TCP. Its connections are net.Conns.
func Real() Scheduler { return realScheduler{start: time.Now()} }

type realScheduler struct{ start time.Time }

func (s realScheduler) Now() time.Duration { return time.Since(s.start) }

func (realScheduler) Go(task func()) { go task() }

func (realScheduler) Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (realScheduler) AfterFunc(d time.Duration, f func()) func() bool {
	return time.AfterFunc(d, f).Stop
}

func (realScheduler) NewSignal() Signal { return make(realSignal, 1) }

func (realScheduler) WithCancel(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}

func (realScheduler) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}

func (realScheduler) Dial(ctx context.Context, address string) (io.ReadWriteCloser, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

type realSignal chan struct{}

func (s realSignal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s realSignal) Wait(ctx context.Context) error {
	select {
	case <-s:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
