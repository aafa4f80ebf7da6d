package client

import (
	"context"
	"sync"

	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

// Watcher receives the events of the watches that it is passed to. It hears of each change
// once, however many of its watches match. While it has a watch it also hears of every change
// of the session's state, as an event of type zk.EventNone.
type Watcher struct{ notify func(zk.Event) }

// NewWatcher returns a watcher that calls notify. A client calls its watchers from one task,
// in the order in which the events arrived. notify may use the client, and while it runs
// later events wait, but replies do not.
func NewWatcher(notify func(zk.Event)) *Watcher { return &Watcher{notify: notify} }

// mailbox carries events to watchers, apart from the task that reads the connection.
type mailbox struct {
	scheduler sched.Scheduler

	mu      sync.Mutex
	letters []letter
	closed  bool
	// arrived is nil until the first letter starts the delivering task.
	arrived sched.Signal
}

type letter struct {
	to    *Watcher
	event zk.Event
}

func (m *mailbox) post(watchers []*Watcher, event zk.Event) {
	if len(watchers) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range watchers {
		m.letters = append(m.letters, letter{w, event})
	}
	if m.arrived == nil {
		m.arrived = m.scheduler.NewSignal()
		m.scheduler.Go(m.deliver)
	}
	m.arrived.Raise()
}

// close ends the delivering task once it has delivered what was posted.
func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if m.arrived != nil {
		m.arrived.Raise()
	}
}

func (m *mailbox) deliver() {
	var batch []letter
	for closed := false; !closed && m.arrived.Wait(context.Background()) == nil; {
		m.mu.Lock()
		batch, m.letters, closed = m.letters, batch[:0], m.closed
		m.mu.Unlock()
		for _, l := range batch {
			l.to.notify(l.event)
		}
		clear(batch)
	}
}
