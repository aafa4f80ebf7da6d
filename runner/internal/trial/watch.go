package trial

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
)

// watch shows how the run is going and, with FailFast, ends its faults once it is invalid.
func (t *trial) watch(ctx context.Context) (stop func()) {
	if t.opts.Status == nil && !t.opts.FailFast {
		return func() {}
	}
	ctx, stop = t.sched.WithCancel(ctx)
	began := t.sched.Now()
	t.sched.Go(func() {
		for announced := false; t.sched.Sleep(ctx, 200*time.Millisecond) == nil; {
			if v := t.judge.broken.Load(); v != nil {
				if !announced {
					message, _, _ := strings.Cut(v.Message, "\n")
					t.opts.Status.Step("Found %s at %.3f s: %s", v.Rule, v.At.Seconds(), message)
				}
				if announced = true; t.opts.FailFast {
					t.stopped.Store(true)
					t.nemesis.Stop()
				}
			}
			t.opts.Status.Update("%s", progress{t, t.sched.Now() - began})
		}
	})
	return stop
}

// progress is put into words only if it is shown.
type progress struct {
	*trial
	elapsed time.Duration
}

func (p progress) String() string {
	ok, failed, _ := p.recorder.Counts()
	elapsed := p.elapsed.Round(time.Second)
	clock := elapsed.String()
	if elapsed <= p.Scenario.Duration { // ordered steps, or a command, can outlast it
		clock += " of " + p.Scenario.Duration.String()
	}
	if waiting := p.nemesis.Waiting(); waiting != "" {
		clock += ", " + waiting
	}
	return fmt.Sprintf("%s  %s  %d ok, %d refused  %s  %s", clock, p.judge.soFar(), ok, failed,
		p.monitor.leader(), cmp.Or(strings.Join(p.nemesis.Active(), "; "), "no fault"))
}
