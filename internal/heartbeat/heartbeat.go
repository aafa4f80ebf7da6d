// Package heartbeat measures how long a process is kept from running, by how late it wakes.
package heartbeat

import (
	"context"
	"sync"
	"time"
)

const (
	period = 20 * time.Millisecond
	// A timer on an idle machine can be this late too.
	jitter = 2 * time.Millisecond
)

// Heartbeat is safe for concurrent use.
type Heartbeat struct {
	mu   sync.Mutex
	due  time.Time
	lost time.Duration
}

// Start measures until ctx ends.
func Start(ctx context.Context) *Heartbeat {
	h := &Heartbeat{due: time.Now().Add(period)}
	go func() {
		for ctx.Err() == nil {
			time.Sleep(period)
			h.beat(time.Now())
		}
	}()
	return h
}

func (h *Heartbeat) beat(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.catchUp(now)
	h.due = now.Add(period)
}

func (h *Heartbeat) catchUp(now time.Time) {
	if late := now.Sub(h.due); late > jitter {
		h.lost, h.due = h.lost+late, now
	}
}

// Take returns the time lost since the last call. That includes a beat that is still overdue, as after a freeze.
func (h *Heartbeat) Take() time.Duration { return h.take(time.Now()) }

func (h *Heartbeat) take(now time.Time) (lost time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.catchUp(now)
	lost, h.lost = h.lost, 0
	return lost
}
