// Package explore learns the steps that a server takes, and strikes it at each, in short episodes.
package explore

import (
	"cmp"
	"context"
	"io"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/campaign"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

// Options has the fields of runner.ExploreOptions, which explains them.
type Options struct {
	On, Server    string
	Progress      io.Writer
	Out           string
	Seed          uint32
	Shard, Shards int
	For           time.Duration
	Jobs          int
	FailFast      bool
	Config        map[string]string
	Upgrade       scenario.Upgrade
	Known         []history.Known
	Without       []nemesis.Kind
}

const (
	defaultTime = 15 * time.Minute
	// runsPerSeed keeps apart the runs, each of which has a seed of its own, of explorations with different seeds.
	runsPerSeed    = 1_000_000
	episodesPerRun = 4
	// keptPerCause is enough to choose a short example from.
	keptPerCause = 10
)

// Run is runner.Explore.
func Run(ctx context.Context, o Options) (*result.Campaign, error) {
	base := baseOf(o)
	world, err := trial.Options{On: o.On, Server: o.Server}.Resolve(base)
	if err != nil {
		return nil, err
	}
	g, err := newGuide(base, o)
	if err != nil {
		return nil, err
	}
	if g.perRun = episodesPerRun; world.On == trial.Sim { // where a start costs nothing
		g.perRun = 1
		base.Sim.Splits = 50 // a real network brings a snapshot in pieces, and a fault can come between them
	}
	return campaign.Follow(ctx, g, base, campaign.Options{
		On: o.On, Server: o.Server, Progress: o.Progress, Out: o.Out, Shard: o.Shard, Shards: o.Shards, FailFast: o.FailFast,
		Seeds: result.Seeds{First: uint64(o.Seed) * runsPerSeed, Last: math.MaxInt64}, For: cmp.Or(o.For, defaultTime), Keep: keptPerCause,
		Jobs: cmp.Or(o.Jobs, runtime.GOMAXPROCS(0)),
	})
}

func baseOf(o Options) *scenario.Scenario {
	base := &scenario.Scenario{
		Name: "explore", Nodes: 3, Config: o.Config, Upgrade: o.Upgrade, Known: o.Known, Workloads: []scenario.Workload{{Kind: "set", Clients: 4, Rate: 10}},
	}
	base.Duration = base.Tick() // the script takes as long as it needs
	return base
}

func newGuide(base *scenario.Scenario, o Options) (*guide, error) {
	g := &guide{
		steps: steps{base.Ensemble()}, base: base, shard: o.Shard, shards: o.Shards,
		watches: map[*situation]int{}, learnt: map[*situation][]*step{}, order: newOrder(),
		landed: map[strike]int{}, recoveries: map[string]bool{}, deaths: map[string]bool{},
	}
	unwanted := func(kind nemesis.Kind) bool { return slices.Contains(o.Without, kind) }
	if unwanted(nemesis.Crash) || unwanted(nemesis.Pause) {
		return nil, input.Errorf("explore cannot do without crash and pause, from which it builds its episodes")
	}
	for _, in := range g.steps.situations(o.Upgrade.Server != "" || o.Upgrade.Config != nil) {
		if !slices.ContainsFunc(faultsIn(slices.Concat(in.setup, in.release)), unwanted) {
			g.situations = append(g.situations, &in)
		}
	}
	for i := range blows {
		if !slices.ContainsFunc(blows[i].kinds, unwanted) {
			g.blows = append(g.blows, &blows[i])
		}
	}
	return g, nil
}

func faultsIn(s script) (kinds []nemesis.Kind) {
	for _, step := range s {
		if step.Kind != "" {
			kinds = append(kinds, step.Kind)
		}
	}
	return kinds
}
