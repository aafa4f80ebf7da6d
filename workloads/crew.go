package workloads

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/history"
)

// crew is the clients of one Spec.
type crew struct {
	index int
	kind  Kind
	spec  Spec
	setup Setup
	// overtime outlasts the work by as long as a healthy ensemble could need to serve every waiting client.
	overtime    context.Context
	endOvertime context.CancelFunc
	// longestTimeout is the longest time.Duration that a server has granted one of its sessions.
	longestTimeout atomic.Int64

	mu sync.Mutex
	// working counts the clients that have not returned, and waiting those that are in meet.
	working, waiting int
	meeting          context.Context
	adjourn          context.CancelFunc
}

// start gives each client a random stream that depends only on the seed, the root and
// its own place, so that taking other clients or workloads out of a run does not change it.
func (c *crew) start(r *Running) {
	c.overtime, c.endOvertime = r.env.Scheduler.WithCancel(r.life)
	var workers []*Worker
	for i := range c.spec.Clients {
		w := c.hire(r, i, strconv.Itoa(i))
		if w.Rand.IntN(3) == 0 {
			w.pinned = 1 + w.Rand.IntN(len(r.env.Addresses))
		} else {
			w.meanStay = time.Duration(3+w.Rand.IntN(30)) * c.setup.Tick
		}
		workers = append(workers, w)
	}
	if c.kind.ServerReaders {
		for i := range r.env.Addresses {
			w := c.hire(r, c.spec.Clients+i, "reader"+strconv.Itoa(i))
			w.pinned, w.Reader = i+1, true
			workers = append(workers, w)
		}
	}
	workload := c.kind.New(c.setup)
	c.working = len(workers)
	for _, w := range workers {
		r.workers.Go(func() {
			workload.Run(r.work, w)
			c.leave()
			w.closeSession(r.life)
		})
	}
}

func (c *crew) hire(r *Running, index int, stream string) *Worker {
	w := r.newWorker(history.Client{Workload: c.index}, c.setup.Root+"/"+stream)
	w.Setup, w.Index, w.crew = c.setup, index, c
	w.Options.SessionTimeout = time.Duration(8+w.Rand.IntN(13)) * c.setup.Tick
	if c.spec.Rate != Unthrottled {
		w.interval = time.Second / time.Duration(c.spec.Rate)
	}
	w.limit = int64(c.spec.Ops)
	return w
}

// meet blocks until every client that has not returned is in meet too, or the run is aborted.
func (c *crew) meet(r *Running) {
	c.mu.Lock()
	if c.waiting == 0 {
		c.meeting, c.adjourn = r.env.Scheduler.WithCancel(r.life)
	}
	meeting := c.meeting
	c.waiting++
	c.adjournIfFull()
	c.mu.Unlock()
	r.awaitEnd(meeting)
}

func (c *crew) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.working--
	c.adjournIfFull()
}

func (c *crew) adjournIfFull() {
	if c.waiting > 0 && c.waiting == c.working {
		c.waiting = 0
		c.adjourn()
	}
}

// awaitEnd blocks until ctx ends.
func (r *Running) awaitEnd(ctx context.Context) {
	_ = r.env.Scheduler.NewSignal().Wait(ctx) // nothing raises it, so the error is ctx's
}
