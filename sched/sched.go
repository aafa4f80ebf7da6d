// Package sched is time, tasks, waiting and dialling, real or virtual.
//
// Code that blocks only through a Scheduler runs unchanged on goroutines and
// inside the deterministic simulator. Such code must not use go statements,
// channels, select, package time's clock, context.WithCancel or map order, and
// must not hold a mutex across a call that blocks.
package sched

import (
	"context"
	"io"
	"time"
)

// Scheduler runs tasks against one monotonic clock.
type Scheduler interface {
	// Now is the time since the scheduler was made.
	Now() time.Duration
	// Go starts a task.
	Go(task func())
	// Sleep waits for d, or returns the context's error.
	Sleep(ctx context.Context, d time.Duration) error
	// AfterFunc calls f after d, unless stopped first. f must not block.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
	// NewSignal returns a signal that is not yet raised.
	NewSignal() Signal
	// WithCancel and WithTimeout derive contexts that this scheduler's waits can notice.
	WithCancel(ctx context.Context) (context.Context, context.CancelFunc)
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)
	// Dial opens an ordered byte stream. Closing it wakes a blocked Read or Write.
	Dial(ctx context.Context, address string) (io.ReadWriteCloser, error)
}

// Signal wakes one waiting task. It behaves as a channel with room for one value.
type Signal interface {
	// Raise never blocks. Raising a raised signal does nothing.
	Raise()
	// Wait blocks until the signal is raised, and lowers it.
	Wait(ctx context.Context) error
}
