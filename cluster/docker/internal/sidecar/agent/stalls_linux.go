package agent

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/internal/heartbeat"
)

// stallMeter measures what the machine does to the container. A server that
// sleeps or spins of its own accord is not stalled, so that a wedged one is blamed.
type stallMeter struct {
	mu      sync.Mutex
	beat    *heartbeat.Heartbeat
	last    time.Time
	threads map[int]thread
}

// thread is the kernel's account of one, at the last measurement.
type thread struct {
	procfs.ProcSchedstat
	// active is set if it has run or been held since the measurement before.
	active bool
	// queued is the part of its present wait for a processor that has been reported.
	queued time.Duration
}

func (a *agent) Stalled(_ sidecar.None, stall *cluster.Stall) error {
	*stall = a.stalls.measure(procfs.AllProcs)
	// Pauses that the kernel cannot see, as for collecting garbage, show in an answer that comes late.
	stall.Held = max(stall.Held, time.Duration(a.roles.slowest.Swap(0)))
	return nil
}

func (m *stallMeter) measure(processes func() (procfs.Procs, error)) cluster.Stall {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.beat == nil {
		m.beat, m.last = heartbeat.Start(context.Background()), now
	}
	elapsed, wall := now.Sub(m.last), now.Round(0).Sub(m.last.Round(0))
	stall := cluster.Stall{Held: m.beat.Take(), ClockStep: (wall - elapsed).Abs().Truncate(time.Millisecond)}
	before := m.threads
	m.last, m.threads = now, map[int]thread{}
	// A process or a thread may end at any moment, and a kernel may keep no account: the heartbeat is then all there is.
	all, _ := processes()
	for _, process := range all {
		threads, _ := procfs.AllThreads(process.PID)
		for _, t := range threads {
			if account, err := t.Schedstat(); err == nil {
				next, held := before[t.PID].advance(account, elapsed, func() string { stat, _ := t.Stat(); return stat.State })
				if m.threads[t.PID] = next; before != nil {
					stall.Held = max(stall.Held, held)
				}
			}
		}
	}
	return stall
}

// advance returns how long the thread was held since it was last measured. The kernel
// counts a wait for a processor only once it is over, and a wait for a disk or a signal never.
func (t thread) advance(account procfs.ProcSchedstat, elapsed time.Duration, state func() string) (next thread, held time.Duration) {
	if account != t.ProcSchedstat {
		waited := time.Duration(account.WaitingNanoseconds) - time.Duration(t.WaitingNanoseconds)
		return thread{ProcSchedstat: account, active: true}, max(waited-t.queued, 0)
	}
	if !t.active { // most threads sleep all the time, and their state is slow to read
		return t, 0
	}
	switch state() {
	case "R":
		t.queued += elapsed
	case "D", "T", "t":
	default:
		return thread{ProcSchedstat: account}, 0
	}
	return t, elapsed
}
