package sched

import (
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The watchdog looks this often. One step may be found waiting, or may compute, for as long as so many looks take.
var lookEvery = time.Second

const waitingLooks, computingLooks = 10, 20

var (
	goroutineHeader = regexp.MustCompile(`(?m)^goroutine (\d+) \[([^\],]+)`)
	// ownWait matches the stack of a step that waits for the run's files, output or judge, however slow they are.
	ownWait = regexp.MustCompile(`(?m)^(os\.\(\*File\)|\S+/zabotage/(history|checker|internal/report)[./])`)
)

// watchdog notices a step of a Virtual that never ends. It goes by what the step
// is seen to wait for and by processor time, so a slow machine cannot set it off.
type watchdog struct {
	// asked is set at each look, and cleared by the end of a step.
	asked, abandoned atomic.Bool
	// goroutines has the ids of the loop's and the tasks'.
	goroutines sync.Map
}

func (w *watchdog) enrol() {
	var header [64]byte
	w.goroutines.Store(strings.Fields(string(header[:runtime.Stack(header[:], false)]))[1], true)
}

func (w *watchdog) answer() {
	if w.asked.Load() {
		if w.asked.Store(false); w.abandoned.Load() {
			select {} // the caller has moved on, and owns all that the tasks shared with it
		}
	}
}

// guard runs the loop beside the caller, and ends as it does unless it is stuck.
func (w *watchdog) guard(loop func() error) (err error) {
	ended := make(chan func(), 1)
	go func() {
		end := runtime.Goexit // as when a test fails in a task
		defer func() {
			if cause := recover(); cause != nil {
				stack := debug.Stack()
				end = func() { panic(fmt.Sprintf("%v\n%s", cause, stack)) }
			}
			ended <- end
		}()
		w.enrol()
		result := loop()
		end = func() { err = result }
	}()

	var waited int
	var computed, before time.Duration
	for ; waited < waitingLooks && computed < computingLooks*lookEvery; before = processorTime() {
		select {
		case end := <-ended:
			end()
			return err
		case <-time.After(lookEvery):
		}
		if !w.asked.Swap(true) {
			waited, computed = 0, 0
			continue
		}
		spent := processorTime() - before
		switch state, stack, busy := w.look(); {
		case state == "" || ownWait.MatchString(stack):
		case isBusy(state):
			computed += min(spent/time.Duration(busy), lookEvery)
			err = fmt.Errorf("%w: it has computed for %v without a break, as an endless loop would\n%s", ErrStuck, computed.Round(lookEvery), stack)
		default:
			waited++
			err = fmt.Errorf("%w: it waits (%s) for something other than its scheduler, which stops the virtual clock\n%s", ErrStuck, state, stack)
		}
	}
	w.abandoned.Store(true)
	w.asked.Store(true)
	return err
}

// look finds the one of our goroutines that has the turn, and counts all that share the processors.
func (w *watchdog) look() (state, stack string, busy int) {
	var dump strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 2)
	for _, goroutine := range strings.Split(dump.String(), "\n\n")[1:] {
		header := goroutineHeader.FindStringSubmatch(goroutine)
		if header == nil {
			continue
		}
		if isBusy(header[2]) {
			busy++
		}
		if _, ours := w.goroutines.Load(header[1]); ours && header[2] != "coroutine" {
			state, stack = header[2], goroutine
		}
	}
	return state, stack, busy
}

// isBusy is true of a goroutine that lacks nothing but a processor, or that the runtime or the kernel works for.
func isBusy(state string) bool {
	return strings.HasPrefix(state, "run") || strings.Contains(state, "GC") || state == "syscall" || state == "preempted"
}
