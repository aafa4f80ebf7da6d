package sched

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime/debug"
	"time"
)

// The ways in which a virtual run can fail to end.
var (
	ErrDeadlock = errors.New("deadlock: every task is waiting and no timer is set")
	ErrLivelock = errors.New("livelock: tasks keep running and the clock stands still")
	ErrOvertime = errors.New("the virtual clock passed its limit")
	ErrStuck    = errors.New("a task or a timer does not give way")
)

const (
	// stepsBetweenChecks is how often Run looks at the caller's context.
	stepsBetweenChecks = 1 << 10
	// livelockChecks is how many of those looks may find the clock unmoved.
	livelockChecks = 1 << 13
)

// VirtualOptions are a Virtual's settings. The zero value has no network and no limit.
type VirtualOptions struct {
	// Dial serves Scheduler.Dial. It runs in the dialling task, and may block through the scheduler.
	Dial func(ctx context.Context, address string) (io.ReadWriteCloser, error)
	// Limit is the virtual time after which Run gives up with ErrOvertime.
	Limit time.Duration
}

// Virtual is a deterministic Scheduler. Its tasks are coroutines that run one at
// a time, in the order in which they became ready. When none is ready, the clock
// jumps to the next timer. It must be used only before Run, or from its own tasks and timers.
type Virtual struct {
	options VirtualOptions
	now     time.Duration
	timers  timerHeap

	// current is nil while a timer's function runs.
	current               *task
	firstReady, lastReady *task
	// Idle coroutines are used again, as their stacks have already grown.
	all, idle []*task

	unwinding bool
	failure   error
	watchdog  watchdog
}

// NewVirtual returns a scheduler whose clock stands at zero.
func NewVirtual(options VirtualOptions) *Virtual { return &Virtual{options: options} }

// Run runs main as a task until it returns, and may be called once. Tasks that are
// still waiting then are unwound: their deferred calls run, but cannot block.
//
// Main's context ends soon after ctx does. The error is ErrDeadlock,
// ErrLivelock, ErrOvertime, or with a stack either a task's panic or ErrStuck.
// Go cannot end code that is stuck, so that is left behind, and nothing is unwound.
func (v *Virtual) Run(ctx context.Context, main func(ctx context.Context)) error {
	return v.watchdog.guard(func() error { return v.loop(ctx, main) })
}

func (v *Virtual) loop(ctx context.Context, main func(ctx context.Context)) error {
	defer v.unwind()
	root := &virtualContext{scheduler: v, parent: ctx, err: ctx.Err()}
	finished := false
	v.Go(func() {
		main(root)
		finished = true
	})
	checkedAt, stillChecks := v.now, 0
	for steps := 1; !finished && v.failure == nil; steps++ {
		v.step()
		v.watchdog.answer()
		if steps%stepsBetweenChecks != 0 {
			continue
		}
		if err := ctx.Err(); err != nil {
			root.end(err)
		}
		if v.now != checkedAt {
			checkedAt, stillChecks = v.now, 0
		} else if stillChecks++; stillChecks == livelockChecks {
			return fmt.Errorf("at %v: %w", v.now, ErrLivelock)
		}
	}
	return v.failure
}

// step resumes the next ready task, or else fires the next timer.
func (v *Virtual) step() {
	if t := v.firstReady; t != nil {
		v.firstReady, t.nextReady = t.nextReady, nil
		if v.current = t; t.resume == nil {
			// Made here and not in Go, as a coroutine must stay with any thread to which its maker is locked.
			t.resume, t.stop = iter.Pull(t.serve)
		}
		t.resume()
		v.current = nil
		return
	}
	if len(v.timers.entries) == 0 {
		v.failure = fmt.Errorf("at %v: %w", v.now, ErrDeadlock)
		return
	}
	next := v.timers.entries[0]
	if limit := v.options.Limit; limit > 0 && next.at > limit {
		v.failure = fmt.Errorf("%w of %v", ErrOvertime, limit)
		return
	}
	v.now = next.at
	v.timers.remove(0)
	next.timer.fire()
}

func (v *Virtual) unwind() {
	v.unwinding = true
	for _, t := range v.all {
		v.current = t
		t.stop()
	}
	v.current, v.all, v.idle = nil, nil, nil
}

// Unwinding reports whether the run is over, so that a task which recovers from
// panics can tell the one that unwinds it from a real one.
func (v *Virtual) Unwinding() bool { return v.unwinding }

// Now is the virtual time.
func (v *Virtual) Now() time.Duration { return v.now }

// Go starts a task, which first runs once those already ready have blocked.
func (v *Virtual) Go(body func()) {
	if v.unwinding {
		return
	}
	var t *task
	if last := len(v.idle) - 1; last >= 0 {
		t, v.idle = v.idle[last], v.idle[:last]
	} else {
		t = v.newTask()
	}
	t.body = body
	v.makeReady(t)
}

// Sleep waits for d, or returns the context's error. Other tasks run even if d is zero.
func (v *Virtual) Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t := v.running()
	t.alarm.Reset(d)
	return t.block(ctx)
}

// AfterFunc calls f after d, unless stopped first. f must not block.
func (v *Virtual) AfterFunc(d time.Duration, f func()) (stop func() bool) {
	timer := v.NewTimer(f)
	timer.Reset(d)
	return timer.Stop
}

// NewSignal returns a signal that is not yet raised.
func (v *Virtual) NewSignal() Signal { return &virtualSignal{scheduler: v} }

// Dial calls the options' Dial.
func (v *Virtual) Dial(ctx context.Context, address string) (io.ReadWriteCloser, error) {
	if v.options.Dial == nil {
		return nil, fmt.Errorf("dial %s: this virtual scheduler has no network", address)
	}
	return v.options.Dial(ctx, address)
}

func (v *Virtual) running() *task {
	if v.current == nil {
		panic("sched: a blocking call was made outside a task, as from a timer's function")
	}
	return v.current
}

func (v *Virtual) makeReady(t *task) {
	if v.firstReady == nil {
		v.firstReady = t
	} else {
		v.lastReady.nextReady = t
	}
	v.lastReady = t
}

// task is a coroutine that runs one body after another.
type task struct {
	scheduler *Virtual
	body      func()
	resume    func() (struct{}, bool)
	stop      func()
	yield     func(struct{}) bool
	nextReady *task

	// A blocked task waits for its alarm or a signal, and for its context.
	alarm               Timer
	onSignal, onContext waiter
	result              error
}

// unwound is the panic that ends a task which outlived main.
type unwound struct{}

func (v *Virtual) newTask() *task {
	t := &task{scheduler: v, stop: func() {}}
	t.alarm = Timer{scheduler: v, fire: func() { t.end(nil) }}
	t.onSignal.owner, t.onContext.owner = t, t
	v.all = append(v.all, t)
	return t
}

func (t *task) serve(yield func(struct{}) bool) {
	v := t.scheduler
	defer func() {
		if cause := recover(); cause != nil && !v.unwinding {
			v.failure = fmt.Errorf("at %v: a task panicked: %v\n%s", v.now, cause, debug.Stack())
		}
	}()
	v.watchdog.enrol()
	t.yield = yield
	for {
		t.body()
		t.body = nil
		v.idle = append(v.idle, t)
		if !yield(struct{}{}) {
			return
		}
	}
}

// block gives up the processor until end is called.
func (t *task) block(ctx context.Context) error {
	if c := t.scheduler.own(ctx); c != nil {
		c.waiters.add(&t.onContext)
	}
	if !t.yield(struct{}{}) {
		t.withdraw()
		panic(unwound{})
	}
	return t.result
}

// end finishes the task's wait with a result.
func (t *task) end(result error) {
	t.withdraw()
	t.result = result
	if !t.scheduler.unwinding {
		t.scheduler.makeReady(t)
	}
}

func (t *task) withdraw() {
	t.alarm.Stop()
	t.onSignal.leave()
	t.onContext.leave()
}

type virtualSignal struct {
	scheduler *Virtual
	raised    bool
	waiters   waiters
}

func (s *virtualSignal) Raise() {
	if first := s.waiters.first; first != nil {
		first.owner.end(nil)
	} else {
		s.raised = true
	}
}

func (s *virtualSignal) Wait(ctx context.Context) error {
	if s.raised {
		s.raised = false
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	t := s.scheduler.running()
	s.waiters.add(&t.onSignal)
	return t.block(ctx)
}
