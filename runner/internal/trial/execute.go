// Package trial takes one scenario from start to verdict, in either world.
package trial

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/scenario"
)

// Run runs a drawn scenario, and writes its folder as it goes.
func Run(ctx context.Context, drawn *scenario.Scenario, opts Settings) (*result.Run, error) {
	t := newTrial(drawn, opts)
	t.saved = true
	o, err := t.execute(ctx)
	if o == nil {
		return nil, err
	}
	if opts.Inspect != nil {
		opts.Inspect(o.History)
	}
	if saveErr := o.saveVerdict(t.dir); saveErr != nil {
		return nil, errors.Join(err, saveErr)
	}
	return o.Result, err
}

// Execute runs a drawn scenario, and writes nothing. As
// with Run, an outcome may come together with an error.
func Execute(ctx context.Context, drawn *scenario.Scenario, opts Settings) (*Outcome, error) {
	return newTrial(drawn, opts).execute(ctx)
}

// ExecuteQuietly is Execute for one run among many: it shows no progress, and a panic ends only that run.
func ExecuteQuietly(ctx context.Context, drawn *scenario.Scenario, opts Settings) (o *Outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			o, err = nil, fmt.Errorf("zabotage itself panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	opts.Progress, opts.Status = nil, nil
	return Execute(ctx, drawn, opts)
}

// SpareHeap makes the garbage collector run less often until release is called. A
// short run keeps little and allocates much, so left alone the collector would run
// several times in each. The memory is never touched, and unlike a higher GOGC
// it neither multiplies the heap of a large run nor changes the caller's settings.
func SpareHeap(jobs int) (release func()) {
	const perJob, most = 32 << 20, 1 << 30
	ballast := make([]byte, min(jobs, most/perJob)*perJob)
	return func() { runtime.KeepAlive(ballast) }
}
