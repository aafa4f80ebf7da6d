package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/shrink"
	"github.com/zabotage/zabotage/scenario"
)

// ShrinkOptions says how a saved failure is shrunk.
type ShrinkOptions struct {
	// On and Server are as in ReplayOptions, and Out, Progress and Inspect as in Options.
	On, Server string
	Out        string
	Progress   io.Writer
	Inspect    func(*history.History)
	// For is the time after which no more candidates are tried. The default is 50 s in the simulator, and 10 minutes in Docker.
	For time.Duration
}

// shrinkBudget is what a world can afford.
type shrinkBudget struct {
	time time.Duration
	// efforts are the runs that each candidate gets, round by round.
	efforts []int
	// confirmations are the runs that measure how often the smallest plan fails.
	confirmations int
}

var shrinkBudgets = map[string]shrinkBudget{
	Sim:    {time: 50 * time.Second, efforts: []int{1, 6, 30}},
	Docker: {time: 10 * time.Minute, efforts: []int{1, 3}, confirmations: 3},
}

// Shrink removes faults, clients, operations and time from an invalid run's plan while it still
// breaks the same rule, and saves the smallest such run. If the failure does not come back at
// all, it saves a run of the whole plan. If ctx ends, the best so far comes with the error.
func Shrink(ctx context.Context, dir string, options ShrinkOptions) (*result.Run, error) {
	saved, err := loadSavedRun(dir, Options{
		On: options.On, Server: options.Server, Out: options.Out, Progress: options.Progress, Inspect: options.Inspect,
	})
	switch {
	case err != nil:
		return nil, err
	case saved.rule == "":
		return nil, badInput("%s is %s, so there is no failure to shrink", dir, saved.result.Verdict)
	case options.For < 0:
		return nil, badInput("--for cannot be negative")
	}
	defer saved.opts.progress.Close()
	saved.announce("Shrinking")
	saved.opts.needsTrigger = false // the triggers may be what goes
	s := &shrinker{savedRun: saved, shrinkBudget: shrinkBudgets[saved.opts.On], jobs: 1}
	if saved.opts.On == Sim {
		s.jobs = runtime.GOMAXPROCS(0)
	}
	defer spareHeap(s.jobs)()
	s.time = cmp.Or(options.For, s.time)
	return saved.conclude(s.shrink(ctx))
}

type shrinker struct {
	*savedRun
	shrinkBudget
	jobs int
	// best is the smallest run that failed, and last the latest that did not.
	best, last *outcome
	runs       int
	failure    error
}

func (s *shrinker) shrink(ctx context.Context) (*outcome, error) {
	// Running out of time ends the search, and not the run in progress.
	searching, stop := context.WithTimeout(ctx, s.time)
	defer stop()
	fails := func(candidate *scenario.Scenario, tries int) *scenario.Scenario {
		for done := 0; done < tries && (searching.Err() == nil || s.runs == 0); done += s.jobs {
			if s.tryBatch(ctx, candidate, done, min(s.jobs, tries-done)) {
				return s.best.scenario
			}
			if s.failure != nil {
				stop()
			}
		}
		return nil
	}
	if fails(s.scenario, slices.Max(s.efforts)) == nil {
		if s.last != nil {
			s.last.note("The failure (%s) came back in 0 of %s, so there was nothing to shrink.", s.rule, plural(s.runs, "run"))
		}
		return s.last, cmp.Or(ctx.Err(), s.failure)
	}
	shrink.Search(searching, s.best.scenario, s.efforts, fails)
	finished := searching.Err() == nil
	s.pad(ctx)
	s.describe(finished)
	if err := cmp.Or(ctx.Err(), s.failure); err != nil || s.confirmations == 0 {
		return s.best, err
	}
	again, err := s.repeat(ctx, s.best.scenario, s.confirmations)
	s.best.note("With the smallest plan, the failure (%s) came back in %d of %s.", s.rule, again.cameBack, plural(again.runs, "further run"))
	return s.best, err
}

// tryBatch makes several tries at once. The first in order to fail wins, so the result does not depend on the number of cores.
func (s *shrinker) tryBatch(ctx context.Context, candidate *scenario.Scenario, first, count int) bool {
	outcomes, errs := make([]*outcome, count), make([]error, count)
	var running sync.WaitGroup
	for i := range count {
		// The same seed would give the same simulated run. The script stays, and the timing varies.
		plan := candidate
		if s.opts.On == Sim {
			plan = candidate.Drawn(*candidate.Seed + uint64(first+i))
		}
		running.Go(func() { outcomes[i], errs[i] = executeQuietly(ctx, plan, s.opts) })
	}
	running.Wait()
	for i, o := range outcomes {
		s.runs++
		if s.cameBack(o) && errs[i] == nil {
			s.best = o
			s.opts.progress.Update("After %s: %s", plural(s.runs, "run"), sizeOf(o.scenario, o.result))
			return true
		}
		// In the simulator an error only means a candidate that cannot work, such as one too short to form.
		if s.opts.On != Sim || s.best == nil {
			s.failure = cmp.Or(s.failure, errs[i])
		}
		s.last = cmp.Or(o, s.last)
	}
	return false
}

// pad gives the smallest run enough work that it can be valid once the bug is fixed, and so
// serve as a regression test, provided that it stays short. It counts requests and not
// successes, since the bug itself may be what has them refused.
func (s *shrinker) pad(ctx context.Context) {
	const most, fewest, step, short = 32, 24, 4, 50
	smallest := s.best
	if !provesTooLittle(smallest.result) {
		return
	}
	for _, hurry := range []bool{true, false} {
		for requests := most; requests >= fewest && s.opts.On == Sim; requests -= step {
			if s.tryBatch(ctx, shrink.Padded(smallest.scenario, requests, hurry), 0, 1) && operationsOf(s.best.result) <= short {
				return
			}
		}
	}
	s.best = smallest
	s.best.note("This run may do too little to be valid once the bug is fixed. To keep it as a regression test, give its workloads more to do.")
}

func provesTooLittle(r *result.Run) bool {
	return slices.ContainsFunc(r.Checks, func(c checker.CheckResult) bool { return c.Name == "coverage" && c.Verdict == checker.Unknown })
}

func operationsOf(r *result.Run) int {
	return r.Operations.OK + r.Operations.Failed + r.Operations.Unknown
}

func (s *shrinker) describe(finished bool) {
	s.best.note("Shrunk in %s from %s to %s.",
		plural(s.runs, "run"), sizeOf(s.scenario, s.result), sizeOf(s.best.scenario, s.best.result))
	if !finished {
		s.best.note("The search was cut short. Shrink this folder again to go on.")
	}
	s.best.scenario.Description = fmt.Sprintf("A shrunk run that broke the rule %s.", s.rule)
}

func sizeOf(s *scenario.Scenario, r *result.Run) string {
	faults := slices.DeleteFunc(slices.Clone(s.Script), func(step nemesis.Step) bool { return step.Kind == "" })
	return fmt.Sprintf("%s and %s in %s", plural(len(faults), "fault"), plural(operationsOf(r), "operation"), s.Duration)
}
