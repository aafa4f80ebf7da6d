// Package campaign runs scenarios with many seeds, and keeps what fails.
package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster/sim"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

// Options has the fields of runner.CampaignOptions, which explains them.
type Options struct {
	On, Server             string
	Progress               io.Writer
	Out                    string
	Seeds                  result.Seeds
	Shard, Shards          int
	For                    time.Duration
	Jobs, Keep             int
	FailFast, NoInvariants bool
}

const (
	defaultKeep = 100
	// hopelessErrors is how many errors, with no verdict yet, show that the environment is broken.
	hopelessErrors = 3
)

// Run is runner.Campaign.
func Run(ctx context.Context, scenarios []*scenario.Scenario, options Options) (*result.Campaign, error) {
	c, err := newCampaign(scenarios, options)
	if err != nil {
		return nil, err
	}
	return c.conduct(ctx)
}

func (c *campaign) conduct(ctx context.Context) (*result.Campaign, error) {
	release, err := folder.Hold(c.Out)
	if err != nil {
		return nil, err
	}
	defer release()
	progress := c.run.Status
	defer progress.Close()
	for _, note := range c.run.Notes {
		progress.Step("%s", note)
	}
	progress.Step("Running %s against %s, %d at a time", c.describe(), c.run.Where(), c.Jobs)
	if c.dir, err = folder.MakeCampaign(c.Out, c.summary); err != nil {
		return nil, err
	}

	if c.runAll(ctx); c.guide != nil {
		c.summary.Explored = c.guide.Coverage()
	}
	c.summary.Interrupted, c.summary.Seconds = ctx.Err() != nil, time.Since(c.began).Seconds()
	return c.summary, errors.Join(cmp.Or(ctx.Err(), c.failure), folder.SaveCampaign(c.dir, c.summary))
}

type campaign struct {
	Options
	run       trial.Settings
	scenarios []*scenario.Scenario
	guide     Guide // nil unless it chooses the runs
	dir       string
	began     time.Time

	mu      sync.Mutex
	summary *result.Campaign
	// kept counts the folders of each cause.
	kept    map[string]int
	failure error
}

func newCampaign(scenarios []*scenario.Scenario, options Options) (*campaign, error) {
	run, err := trial.Options{On: options.On, Server: options.Server, Progress: options.Progress}.Resolve(scenarios...)
	if err = cmp.Or(err, options.check(), checkScenarios(scenarios, run), folder.CheckCampaign(options.Out)); err != nil {
		return nil, err
	}
	summary := &result.Campaign{On: run.On, Server: run.Server, Seeds: options.Seeds, ShardCount: options.Shards}
	for _, s := range scenarios {
		summary.Scenarios = append(summary.Scenarios, s.Name)
		for _, known := range s.Known {
			summary.AddKnown(known, 0)
		}
	}
	if options.Shards > 0 {
		summary.Shards = []int{options.Shard}
	}
	if run.On == trial.Sim {
		options.Jobs = cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))
		summary.RarePaths = map[string]int{}
		for _, path := range sim.Paths() {
			summary.RarePaths[path] = 0
		}
	}
	options.Jobs, options.Keep = cmp.Or(options.Jobs, 1), cmp.Or(options.Keep, defaultKeep)
	return &campaign{
		Options: options, run: run, scenarios: scenarios, summary: summary, kept: map[string]int{}, began: time.Now(),
	}, nil
}

// MaxShards and maxJobs are far above any real machine or job queue.
const MaxShards, maxJobs = 100_000, 4096

func (o Options) check() error {
	switch {
	case o.Seeds.First > o.Seeds.Last:
		return input.Errorf("the seeds %d-%d run backwards", o.Seeds.First, o.Seeds.Last)
	case o.Shards < 0 || o.Shards > MaxShards:
		return input.Errorf("there can be from 1 to %d shards, not %d", MaxShards, o.Shards)
	case o.Shard < 0 || o.Shard >= max(o.Shards, 1):
		return input.Errorf("there is no shard %d of %d: shards are numbered from 0", o.Shard, o.Shards)
	case o.Jobs < 0 || o.Jobs > maxJobs:
		return input.Errorf("--jobs must be from 1 to %d, not %d", maxJobs, o.Jobs)
	case o.For < 0 || o.Keep < 0:
		return input.Errorf("--for and --keep cannot be negative")
	}
	return nil
}

func checkScenarios(scenarios []*scenario.Scenario, run trial.Settings) error {
	if len(scenarios) == 0 {
		return input.Errorf("a campaign needs a scenario")
	}
	folders := map[string]bool{}
	for _, s := range scenarios {
		if err := s.Validate(); err != nil {
			return input.Errorf("%w", err)
		}
		if _, err := run.Suits(s); err != nil {
			return err
		}
		name := folder.KeptRunName(s.Name, 0)
		if folders[name] {
			return input.Errorf("two scenarios are called %q, or too nearly so to tell their runs apart: give one another name", s.Name)
		}
		folders[name] = true
	}
	return nil
}

func (c *campaign) describe() string {
	seeds := fmt.Sprintf("seeds %d-%d", c.Seeds.First, c.Seeds.Last)
	if c.endless() {
		seeds = fmt.Sprintf("seeds from %d", c.Seeds.First)
	}
	if c.Shards > 0 {
		seeds += fmt.Sprintf(" (shard %d of %d)", c.Shard, c.Shards)
	}
	if len(c.scenarios) == 1 {
		return c.scenarios[0].Name + " with " + seeds
	}
	return fmt.Sprintf("%d scenarios with %s", len(c.scenarios), seeds)
}

func (c *campaign) endless() bool { return c.Seeds.Last >= math.MaxInt64 }

// seeds yields the shard's seeds. Shards interleave, so that those cut short by For still cover one range together.
func (o Options) seeds() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		stride := uint64(max(o.Shards, 1))
		seed, skip := o.Seeds.First, (uint64(o.Shard)+stride-o.Seeds.First%stride)%stride
		for o.Seeds.Last-seed >= skip && yield(seed+skip) {
			seed, skip = seed+skip, stride
		}
	}
}

func (c *campaign) runAll(ctx context.Context) {
	defer trial.SpareHeap(c.Jobs)()
	var runs sync.WaitGroup
	defer runs.Wait()
	slots := make(chan struct{}, c.Jobs)
	for seed := range c.seeds() {
		for _, s := range c.scenarios {
			if slots <- struct{}{}; ctx.Err() != nil || c.over() {
				return
			}
			runs.Go(func() {
				c.runOne(ctx, s, seed)
				<-slots
			})
		}
	}
}

func (c *campaign) over() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure != nil || c.FailFast && c.summary.Invalid > c.summary.Excused || c.For > 0 && time.Since(c.began) >= c.For
}

func (c *campaign) runOne(ctx context.Context, s *scenario.Scenario, seed uint64) {
	plan, settings := Plan{Scenario: s}, c.run
	if c.guide != nil {
		plan = c.guide.Next(seed)
		settings.Trace, settings.FailFast = plan.Trace, true
	}
	drawn := plan.Scenario.Drawn(seed)
	drawn.Sim.NoInvariants = drawn.Sim.NoInvariants || c.NoInvariants
	o, err := trial.ExecuteQuietly(ctx, drawn, settings)
	// A promise that was broken stays broken, whatever went wrong afterwards.
	if o != nil && o.Result.Standing() == checker.Invalid {
		err = nil
	}
	if err != nil && ctx.Err() != nil || err == nil && plan.Ended != nil && !plan.Ended(o) {
		return
	}
	dir, saveErr := c.keep(o, err)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = cmp.Or(c.failure, saveErr)
	if err == nil {
		c.summary.Add(o.Result, dir)
	} else {
		c.summary.AddError(s.Name, seed, dir, err)
	}
	if hopeless := c.summary.Errors >= hopelessErrors && c.summary.Errors == c.summary.Runs; hopeless || errors.Is(err, input.ErrBad) {
		c.failure = cmp.Or(c.failure, err)
	}
	c.showProgress()
}

// keep saves a run that was not valid, unless there are enough like it, and returns its folder within the campaign's.
func (c *campaign) keep(o *trial.Outcome, runErr error) (string, error) {
	if o == nil || runErr == nil && o.Result.Verdict == checker.Valid {
		return "", nil
	}
	cause, _ := o.Result.Cause()
	if o.Result.Circumstance != "" {
		cause += ", " + o.Result.Circumstance
	}
	if o.Result.Standing() != o.Result.Verdict {
		cause += ", known" // which must not use up the folders of a new failure
	}
	cause = fmt.Sprintf("%s (%s)", o.Result.Verdict, cause)
	c.mu.Lock()
	c.kept[cause]++
	count := c.kept[cause]
	c.mu.Unlock()
	if count > c.Keep {
		return "", nil
	}
	dir := filepath.Join(folder.KeptRuns, folder.KeptRunName(o.Scenario.Name, *o.Scenario.Seed))
	if err := o.Save(filepath.Join(c.dir, dir)); err != nil {
		return "", err
	}
	if count == 1 {
		c.run.Status.Step("Seed %d is %s: %s", *o.Scenario.Seed, cause, o.Result.Dir)
	}
	return dir, nil
}

func (c *campaign) showProgress() {
	s, took := c.summary, time.Since(c.began)
	of := ""
	if !c.endless() {
		seeds := (c.Seeds.Last-c.Seeds.First)/uint64(max(c.Shards, 1)) + 1
		of = fmt.Sprintf(" of %d", seeds*uint64(len(c.scenarios)))
	}
	c.run.Status.Update("%d%s runs in %s: %d valid, %d invalid, %d unknown, %d errors",
		s.Runs, of, took.Round(time.Second), s.Valid, s.Invalid, s.Unknown, s.Errors)
}
