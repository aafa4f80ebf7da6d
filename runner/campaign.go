package runner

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
	"runtime/debug"
	"sync"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster/sim"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/scenario"
)

// CampaignOptions says which seeds a campaign runs, where, and for how long.
type CampaignOptions struct {
	// On, Server and Progress are as in Options.
	On, Server string
	Progress   io.Writer
	// Out is the campaign's folder: a new or empty one, or an earlier campaign's, which is replaced.
	// The default is a new folder under zabotage-runs.
	Out   string
	Seeds result.Seeds
	// Shard, from 0, takes the seeds that leave it as their remainder by Shards. Zero Shards means all seeds.
	Shard, Shards int
	// For, if set, is the time after which no more runs start.
	For time.Duration
	// Jobs is how many runs go on at once. The default is one for each core in the simulator, and one in Docker.
	Jobs int
	// Keep is how many run folders are kept for each way of going wrong. The default is 100.
	Keep int
	// FailFast starts no more runs once one is invalid.
	FailFast bool
	// NoInvariants judges simulated runs only by what clients saw.
	NoInvariants bool
}

const (
	defaultKeep = 100
	// hopelessErrors is how many errors, with no verdict yet, show that the environment is broken.
	hopelessErrors = 3
)

// Campaign runs each scenario with each seed, and keeps the folders of the runs that were not valid.
//
// Invalid runs are no error. If ctx ends, or the environment lets nothing run,
// the campaign so far is still saved, and comes with the error.
func Campaign(ctx context.Context, scenarios []*scenario.Scenario, options CampaignOptions) (*result.Campaign, error) {
	c, err := newCampaign(scenarios, options)
	if err != nil {
		return nil, err
	}
	progress := c.run.progress
	defer progress.Close()
	for _, note := range c.run.Notes {
		progress.Step("%s", note)
	}
	progress.Step("Running %s against %s in %s, %d at a time", c.describe(), c.run.Server, worldNames[c.run.On], c.Jobs)
	if c.dir, err = makeCampaignFolder(c.Out, c.summary); err != nil {
		return nil, err
	}

	c.runAll(ctx)
	c.summary.Interrupted, c.summary.Seconds = ctx.Err() != nil, time.Since(c.began).Seconds()
	if err := saveCampaign(c.dir, c.summary); err != nil {
		return nil, err
	}
	return c.summary, cmp.Or(ctx.Err(), c.failure)
}

type campaign struct {
	CampaignOptions
	run       Options
	scenarios []*scenario.Scenario
	dir       string
	began     time.Time

	mu      sync.Mutex
	summary *result.Campaign
	// kept counts the folders of each cause.
	kept    map[string]int
	failure error
}

func newCampaign(scenarios []*scenario.Scenario, options CampaignOptions) (*campaign, error) {
	run, err := Options{On: options.On, Server: options.Server, Progress: options.Progress}.resolve()
	if err = cmp.Or(err, options.check(), checkScenarios(scenarios), checkCampaignFolder(options.Out)); err != nil {
		return nil, err
	}
	summary := &result.Campaign{On: run.On, Server: run.Server, Seeds: options.Seeds, ShardCount: options.Shards}
	for _, s := range scenarios {
		summary.Scenarios = append(summary.Scenarios, s.Name)
	}
	if options.Shards > 0 {
		summary.Shards = []int{options.Shard}
	}
	if run.On == Sim {
		options.Jobs = cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))
		summary.RarePaths = map[string]int{}
		for _, path := range sim.Paths() {
			summary.RarePaths[path] = 0
		}
	}
	options.Jobs, options.Keep = cmp.Or(options.Jobs, 1), cmp.Or(options.Keep, defaultKeep)
	return &campaign{
		CampaignOptions: options, run: run, scenarios: scenarios, summary: summary, kept: map[string]int{}, began: time.Now(),
	}, nil
}

// maxJobs and maxShards are far above any real machine or job queue.
const maxJobs, maxShards = 4096, 100_000

func (o CampaignOptions) check() error {
	switch {
	case o.Seeds.First > o.Seeds.Last:
		return badInput("the seeds %d-%d run backwards", o.Seeds.First, o.Seeds.Last)
	case o.Shards < 0 || o.Shards > maxShards:
		return badInput("there can be from 1 to %d shards, not %d", maxShards, o.Shards)
	case o.Shard < 0 || o.Shard >= max(o.Shards, 1):
		return badInput("there is no shard %d of %d: shards are numbered from 0", o.Shard, o.Shards)
	case o.Jobs < 0 || o.Jobs > maxJobs:
		return badInput("--jobs must be from 1 to %d, not %d", maxJobs, o.Jobs)
	case o.For < 0 || o.Keep < 0:
		return badInput("--for and --keep cannot be negative")
	}
	return nil
}

func checkScenarios(scenarios []*scenario.Scenario) error {
	if len(scenarios) == 0 {
		return badInput("a campaign needs a scenario")
	}
	folders := map[string]bool{}
	for _, s := range scenarios {
		if err := s.Validate(); err != nil {
			return inputError{err}
		}
		folder := keptRunName(s.Name, 0)
		if folders[folder] {
			return badInput("two scenarios are called %q, or too nearly so to tell their runs apart: give one another name", s.Name)
		}
		folders[folder] = true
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
func (o CampaignOptions) seeds() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		stride := uint64(max(o.Shards, 1))
		seed, skip := o.Seeds.First, (uint64(o.Shard)+stride-o.Seeds.First%stride)%stride
		for o.Seeds.Last-seed >= skip && yield(seed+skip) {
			seed, skip = seed+skip, stride
		}
	}
}

func (c *campaign) runAll(ctx context.Context) {
	defer spareHeap(c.Jobs)()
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
	return c.failure != nil || c.FailFast && c.summary.Invalid > 0 || c.For > 0 && time.Since(c.began) >= c.For
}

func (c *campaign) runOne(ctx context.Context, s *scenario.Scenario, seed uint64) {
	drawn := s.Drawn(seed)
	drawn.Sim.NoInvariants = drawn.Sim.NoInvariants || c.NoInvariants
	o, err := executeQuietly(ctx, drawn, c.run)
	// A promise that was broken stays broken, whatever went wrong afterwards.
	if o != nil && o.result.Verdict == checker.Invalid {
		err = nil
	}
	if err != nil && ctx.Err() != nil {
		return
	}
	folder, saveErr := c.keep(o, err)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure = cmp.Or(c.failure, saveErr)
	if err == nil {
		c.summary.Add(o.result, folder)
	} else {
		c.summary.AddError(s.Name, seed, folder, err)
	}
	if hopeless := c.summary.Errors >= hopelessErrors && c.summary.Errors == c.summary.Runs; hopeless || errors.Is(err, ErrBadInput) {
		c.failure = cmp.Or(c.failure, err)
	}
	c.showProgress()
}

// keep saves a run that was not valid, unless there are enough like it, and returns its folder within the campaign's.
func (c *campaign) keep(o *outcome, runErr error) (string, error) {
	if o == nil || runErr == nil && o.result.Verdict == checker.Valid {
		return "", nil
	}
	cause, _ := o.result.Cause()
	cause = fmt.Sprintf("%s (%s)", o.result.Verdict, cause)
	c.mu.Lock()
	c.kept[cause]++
	count := c.kept[cause]
	c.mu.Unlock()
	if count > c.Keep {
		return "", nil
	}
	folder := filepath.Join(keptRunsFolder, keptRunName(o.scenario.Name, *o.scenario.Seed))
	if err := o.save(filepath.Join(c.dir, folder)); err != nil {
		return "", err
	}
	if count == 1 {
		c.run.progress.Step("Seed %d is %s: %s", *o.scenario.Seed, cause, o.result.Dir)
	}
	return folder, nil
}

func (c *campaign) showProgress() {
	s, took := c.summary, time.Since(c.began)
	of := ""
	if !c.endless() {
		seeds := (c.Seeds.Last-c.Seeds.First)/uint64(max(c.Shards, 1)) + 1
		of = fmt.Sprintf(" of %d", seeds*uint64(len(c.scenarios)))
	}
	c.run.progress.Update("%d%s runs in %s: %d valid, %d invalid, %d unknown, %d errors",
		s.Runs, of, took.Round(time.Second), s.Valid, s.Invalid, s.Unknown, s.Errors)
}

// executeQuietly is execute for one run among many: it shows no progress, and a panic ends only that run.
func executeQuietly(ctx context.Context, drawn *scenario.Scenario, opts Options) (o *outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			o, err = nil, fmt.Errorf("zabotage itself panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	opts.Progress, opts.progress = nil, nil
	return execute(ctx, drawn, opts)
}

// spareHeap makes the garbage collector run less often until release is called. A
// short run keeps little and allocates much, so left alone the collector would run
// several times in each. The memory is never touched, and unlike a higher GOGC
// it neither multiplies the heap of a large run nor changes the caller's settings.
func spareHeap(jobs int) (release func()) {
	const perJob, most = 32 << 20, 1 << 30
	ballast := make([]byte, min(jobs, most/perJob)*perJob)
	return func() { runtime.KeepAlive(ballast) }
}
