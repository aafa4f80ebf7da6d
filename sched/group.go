package sched

import (
	"context"
	"sync/atomic"
)

// Group lets one task wait for others, as sync.WaitGroup does.
type Group struct {
	scheduler Scheduler
	running   atomic.Int64
	finished  Signal
}

// NewGroup returns an empty group.
func NewGroup(s Scheduler) *Group { return &Group{scheduler: s, finished: s.NewSignal()} }

// Go starts a task in the group.
func (g *Group) Go(task func()) {
	g.running.Add(1)
	g.scheduler.Go(func() {
		task()
		if g.running.Add(-1) == 0 {
			g.finished.Raise()
		}
	})
}

// Wait blocks until every task has returned, or returns the context's error.
func (g *Group) Wait(ctx context.Context) error {
	for g.running.Load() > 0 {
		if err := g.finished.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}
