package sched

import (
	"context"
	"time"
)

// WithCancel derives a context whose end wakes this scheduler's waits.
func (v *Virtual) WithCancel(ctx context.Context) (context.Context, context.CancelFunc) {
	c := v.derive(ctx)
	return c, c.cancel
}

// WithTimeout derives a context that ends after d of virtual time. It has no Deadline, which would be a wall time.
func (v *Virtual) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	c := v.derive(ctx)
	if d <= 0 {
		c.expire()
	}
	if c.err == nil {
		c.timeout = Timer{scheduler: v, fire: c.expire}
		c.timeout.Reset(d)
	}
	return c, c.cancel
}

func (v *Virtual) derive(parent context.Context) *virtualContext {
	c := &virtualContext{scheduler: v, parent: parent, err: parent.Err()}
	if above := v.own(parent); above != nil && c.err == nil {
		c.onParent.owner = c
		above.waiters.add(&c.onParent)
	}
	return c
}

// own finds the virtual context that ctx ends with, if there is one.
func (v *Virtual) own(ctx context.Context) *virtualContext {
	if c, ok := ctx.(*virtualContext); ok {
		return c
	}
	// The channels differ if a wrapper, such as context.WithoutCancel, hides the end.
	if done := ctx.Done(); done != nil {
		if c, ok := ctx.Value(v).(*virtualContext); ok && c.done == done {
			return c
		}
	}
	return nil
}

type virtualContext struct {
	scheduler *Virtual
	parent    context.Context
	err       error
	// done is made only if someone asks for it.
	done     chan struct{}
	timeout  Timer
	onParent waiter
	// waiters are blocked tasks and derived contexts.
	waiters waiters
}

func (*virtualContext) Deadline() (time.Time, bool) { return time.Time{}, false }

func (c *virtualContext) Err() error { return c.err }

func (c *virtualContext) Done() <-chan struct{} {
	if c.done == nil {
		c.done = make(chan struct{})
		if c.err != nil {
			close(c.done)
		}
	}
	return c.done
}

func (c *virtualContext) Value(key any) any {
	if key == any(c.scheduler) {
		return c
	}
	return c.parent.Value(key)
}

func (c *virtualContext) cancel() { c.end(context.Canceled) }

func (c *virtualContext) expire() { c.end(context.DeadlineExceeded) }

func (c *virtualContext) end(err error) {
	if c.err != nil {
		return
	}
	c.err = err
	if c.done != nil {
		close(c.done)
	}
	c.timeout.Stop()
	c.onParent.leave()
	for c.waiters.first != nil {
		c.waiters.first.owner.end(err)
	}
}

// waiters is a first-come list. Its links are part of their owners, so waiting allocates nothing.
type waiters struct{ first, last *waiter }

type waiter struct {
	// The owner's end takes it off the list.
	owner          interface{ end(error) }
	list           *waiters
	previous, next *waiter
}

func (l *waiters) add(w *waiter) {
	w.list, w.previous = l, l.last
	if l.last == nil {
		l.first = w
	} else {
		l.last.next = w
	}
	l.last = w
}

func (w *waiter) leave() {
	if w.list == nil {
		return
	}
	if w.previous == nil {
		w.list.first = w.next
	} else {
		w.previous.next = w.next
	}
	if w.next == nil {
		w.list.last = w.previous
	} else {
		w.next.previous = w.previous
	}
	w.list, w.previous, w.next = nil, nil, nil
}
