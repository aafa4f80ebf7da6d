package host

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/streams"
	"github.com/zabotage/zabotage/internal/zoocfg"
)

const (
	// longestSleep is also how often the host's own deadlines are checked.
	longestSleep = 500 * time.Millisecond
	// lentClockSleep is short because a lent clock may jump or run fast while the loop sleeps.
	lentClockSleep = 20 * time.Millisecond
)

// loop is the node's server.Driver. Only inbox, complaints and timings are for other goroutines.
type loop struct {
	*streams.Board
	cfg        *zoocfg.Config
	log        *slog.Logger
	complaints *complaints
	marks      map[server.Mark]int
	timings    timings

	clock    func() server.Time
	maxSleep time.Duration
	started  time.Time

	poller  poller
	inbox   *inbox
	scratch []byte

	sockets   map[int]*socket // by descriptor
	deadlines map[*socket]time.Time
	nextSweep time.Time

	logJobs chan *server.Job
	jobs    sync.WaitGroup

	stopping bool
	failure  error
}

func newLoop(cfg *zoocfg.Config, log *slog.Logger, clock func() server.Time) (*loop, error) {
	l := &loop{
		cfg: cfg, log: log, complaints: &complaints{log: log}, marks: map[server.Mark]int{},
		clock: clock, maxSleep: lentClockSleep, started: time.Now(),
		scratch: make([]byte, streams.PeerReadBytes),
		sockets: map[int]*socket{}, deadlines: map[*socket]time.Time{},
		logJobs: make(chan *server.Job, 1),
	}
	l.Board = streams.NewBoard(streams.Options{MaxFrame: cfg.Node.MaxFrame, OutputBytes: cfg.Node.OutputBytes, Log: log, Complain: l.complaints.warn, Word: l.word})
	if clock == nil {
		l.clock, l.maxSleep = l.realTime, longestSleep
	}
	var err error
	if l.poller, err = newPoller(); err != nil {
		return nil, err
	}
	if l.inbox, err = newInbox(); err != nil {
		l.poller.close()
		return nil, err
	}
	if err = l.poller.add(l.inbox.bell, readable); err != nil {
		l.closePoller()
		return nil, err
	}
	return l, nil
}

func (l *loop) realTime() server.Time {
	now := time.Now()
	return server.Time{Monotonic: now.Sub(l.started), WallMillis: now.UnixMilli()}
}

// run takes turns until ctx ends or the node fails.
func (l *loop) run(ctx context.Context) error {
	l.jobs.Go(func() {
		for job := range l.logJobs {
			l.runJob(job)
		}
	})
	ended := make(chan struct{})
	defer close(ended)
	l.jobs.Go(func() {
		select {
		case <-ctx.Done():
			l.inbox.post(func() { l.stopping = true })
		case <-ended:
		}
	})

	var ready []readyFD
	for {
		wake := l.turn(ready)
		if l.stopping {
			return l.failure
		}
		var err error
		if ready, err = l.poller.wait(ready[:0], l.sleepMillis(wake)); err != nil {
			return fmt.Errorf("cannot wait for sockets: %w", err)
		}
	}
}

func (l *loop) turn(ready []readyFD) (wake time.Duration) {
	l.Node.Advance(l.clock())
	l.Begin()
	for _, r := range ready {
		if s := l.sockets[r.fd]; s != nil {
			l.serve(s, r.ready)
		} else {
			l.inbox.silence()
		}
	}
	l.inbox.runPosted()
	l.sweep()
	wake = l.Node.Flush()
	if l.failure == nil {
		l.Settle()
	}
	return wake
}

func (l *loop) sleepMillis(wake time.Duration) int {
	sleep := min(wake-l.clock().Monotonic, l.maxSleep)
	if sleep <= 0 || l.HasNews() || !l.inbox.maySleep() {
		return 0
	}
	return int((sleep + time.Millisecond - 1) / time.Millisecond)
}

// sweep drops the sockets that are slow to begin or to end. The node times those in between.
func (l *loop) sweep() {
	if len(l.deadlines) == 0 {
		return
	}
	now := time.Now()
	if now.Before(l.nextSweep) {
		return
	}
	l.nextSweep = now.Add(longestSleep)
	for s, deadline := range l.deadlines {
		if now.After(deadline) {
			l.Drop(&s.stream)
		}
	}
}

// ask calls question in a turn, and reports whether it did.
func (l *loop) ask(ctx context.Context, question func()) bool {
	done := make(chan struct{})
	if !l.inbox.post(func() { question(); close(done) }) {
		return false
	}
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

// Start implements server.Driver.
func (l *loop) Start(job *server.Job) {
	if job.Background {
		l.jobs.Go(func() { l.runJob(job) })
	} else {
		l.logJobs <- job
	}
}

func (l *loop) runJob(job *server.Job) {
	start := time.Now()
	job.Run()
	if job.Background {
		l.timings.snapshot.since(start)
	}
	l.inbox.post(func() {
		if !l.stopping {
			l.Node.JobDone(job)
		}
	})
}

// Fail implements server.Driver.
func (l *loop) Fail(err error) {
	if l.failure == nil {
		l.stopping, l.failure = true, err
	}
}

// shutDown closes every socket at once, so that peers and clients move on, and then waits for the disk.
func (l *loop) shutDown() {
	l.stopping = true
	l.inbox.refuse()
	l.inbox.runPosted()
	for _, s := range l.sockets {
		s.Close()
	}
	close(l.logJobs)
	l.jobs.Wait()
}

func (l *loop) closePoller() {
	l.poller.close()
	l.inbox.close()
}
