// Package trial takes one scenario from start to verdict, in either world.
package trial

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/zabotage/zabotage/scenario"
)

// Execute runs a drawn scenario. If ctx ends or the environment fails, an outcome may come together with the error.
func Execute(ctx context.Context, drawn *scenario.Scenario, opts Settings) (*Outcome, error) {
	return newTrial(drawn, opts).execute(ctx)
}

// ExecuteQuietly is Execute for one run among many: it shows no progress, and a panic ends only that run.
func ExecuteQuietly(ctx context.Context, drawn *scenario.Scenario, opts Settings) (o *Outcome, err error) {
	defer survive(&err)
	opts.Progress, opts.Status = nil, nil
	return Execute(ctx, drawn, opts)
}

// survive, when deferred, turns a panic into an error that has its stack.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("zabotage itself panicked: %v\n%s", cause, debug.Stack())
	}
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
