package shrink

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/replay"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

// budget is what a world can afford.
type budget struct {
	time time.Duration
	// efforts are the runs that each candidate gets, round by round.
	efforts []int
	// confirmations are the runs that measure how often the smallest plan fails.
	confirmations int
}

var budgets = map[string]budget{
	trial.Sim:    {time: 50 * time.Second, efforts: []int{1, 6, 30}},
	trial.Docker: {time: 10 * time.Minute, efforts: []int{1, 3}, confirmations: 3},
}

// Run is runner.Shrink.
func Run(ctx context.Context, dir string, opts trial.Options, consent replay.Consent, limit time.Duration) (*result.Run, error) {
	saved, err := replay.Load(dir, opts, consent)
	switch {
	case err != nil:
		return nil, err
	case saved.Rule == "":
		return nil, input.Errorf("%s is %s, so there is no failure to shrink", dir, saved.Result.Verdict)
	case limit < 0:
		return nil, input.Errorf("--for cannot be negative")
	}
	release, err := folder.Hold(opts.Out)
	if err != nil {
		return nil, err
	}
	defer release()
	defer saved.Opts.Status.Close()
	saved.Opts.Announce("Shrinking", saved.Scenario)
	saved.Opts.NeedsTrigger = false // the triggers may be what goes
	if saved.Opts.FailFast {        // what the saved run never came to is no part of its failure
		saved.Scenario.Duration = min(saved.Scenario.Duration, time.Duration(saved.Result.Seconds+1)*time.Second)
		saved.Scenario.Script = slices.DeleteFunc(saved.Scenario.Script, func(step nemesis.Step) bool { return step.At >= saved.Scenario.Duration })
		saved.Opts.FailFast = false
	}
	s := &shrinker{Saved: saved, budget: budgets[saved.Opts.On], jobs: 1}
	if saved.Opts.On == trial.Sim {
		s.jobs = runtime.GOMAXPROCS(0)
	}
	defer trial.SpareHeap(s.jobs)()
	s.time = cmp.Or(limit, s.time)
	return saved.Conclude(s.shrink(ctx))
}

type shrinker struct {
	*replay.Saved
	budget
	jobs int
	// best is the smallest run that failed, and last the latest that did not.
	best, last *trial.Outcome
	runs       int
	failure    error
}

func (s *shrinker) shrink(ctx context.Context) (*trial.Outcome, error) {
	// Running out of time ends the search, and not the run in progress.
	searching, stop := context.WithTimeout(ctx, s.time)
	defer stop()
	fails := func(candidate *scenario.Scenario, tries int) *scenario.Scenario {
		for done := 0; done < tries && (searching.Err() == nil || s.runs == 0); done += s.jobs {
			if s.tryBatch(ctx, candidate, done, min(s.jobs, tries-done)) {
				return s.best.Scenario
			}
			if s.failure != nil {
				stop()
			}
		}
		return nil
	}
	if fails(s.Scenario, slices.Max(s.efforts)) == nil {
		if s.last != nil {
			s.last.Note("The failure (%s) came back in 0 of %s, so there was nothing to shrink.", s.Rule, english.Plural(s.runs, "run", ""))
		}
		return s.last, cmp.Or(ctx.Err(), s.failure)
	}
	Search(searching, s.best.Scenario, s.efforts, fails)
	finished := searching.Err() == nil
	s.pad(ctx)
	s.describe(finished)
	if err := cmp.Or(ctx.Err(), s.failure); err != nil || s.confirmations == 0 {
		return s.best, err
	}
	again, err := s.Repeat(ctx, s.best.Scenario, s.confirmations)
	s.best.Note("With the smallest plan, the failure (%s) came back in %d of %s.", s.Rule, again.CameBack, english.Plural(again.Runs, "further run", ""))
	return s.best, err
}

// tryBatch makes several tries at once. The first in order to fail wins, so the result does not depend on the number of cores.
func (s *shrinker) tryBatch(ctx context.Context, candidate *scenario.Scenario, first, count int) bool {
	outcomes, errs := make([]*trial.Outcome, count), make([]error, count)
	var running sync.WaitGroup
	for i := range count {
		// The same seed would give the same simulated run. The script stays, and the timing varies.
		plan := candidate
		if s.Opts.On == trial.Sim {
			plan = candidate.Drawn(*candidate.Seed + uint64(first+i))
		}
		running.Go(func() { outcomes[i], errs[i] = trial.ExecuteQuietly(ctx, plan, s.Opts) })
	}
	running.Wait()
	for i, o := range outcomes {
		s.runs++
		if s.CameBack(o) && errs[i] == nil {
			s.best = o
			s.Opts.Status.Update("After %s: %s", english.Plural(s.runs, "run", ""), sizeOf(o.Scenario, o.Result))
			return true
		}
		// In the simulator an error only means a candidate that cannot work, such as one too short to form.
		if s.Opts.On != trial.Sim || s.best == nil {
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
	if !provesTooLittle(smallest.Result) {
		return
	}
	for _, hurry := range []bool{true, false} {
		for requests := most; requests >= fewest && s.Opts.On == trial.Sim; requests -= step {
			if s.tryBatch(ctx, Padded(smallest.Scenario, requests, hurry), 0, 1) && operationsOf(s.best.Result) <= short {
				return
			}
		}
	}
	s.best = smallest
	s.best.Note("This run may do too little to be valid once the bug is fixed. To keep it as a regression test, give its workloads more to do.")
}

func provesTooLittle(r *result.Run) bool {
	return slices.ContainsFunc(r.Checks, func(c checker.CheckResult) bool { return c.Name == "coverage" && c.Verdict == checker.Unknown })
}

func operationsOf(r *result.Run) int {
	return r.Operations.OK + r.Operations.Failed + r.Operations.Unknown
}

func (s *shrinker) describe(finished bool) {
	s.best.Note("Shrunk in %s from %s to %s.",
		english.Plural(s.runs, "run", ""), sizeOf(s.Scenario, s.Result), sizeOf(s.best.Scenario, s.best.Result))
	if !finished {
		s.best.Note("The search was cut short. Shrink this folder again to go on.")
	}
	s.best.Scenario.Description = fmt.Sprintf("A shrunk run that broke the rule %s.", s.Rule)
}

func sizeOf(s *scenario.Scenario, r *result.Run) string {
	faults := slices.DeleteFunc(slices.Clone(s.Script), func(step nemesis.Step) bool { return step.Kind == "" })
	return fmt.Sprintf("%s and %s in %s", english.Plural(len(faults), "fault", ""), english.Plural(operationsOf(r), "operation", ""), s.Duration)
}
