package runner

import (
	"context"
	"io"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/explore"
	"github.com/zabotage/zabotage/scenario"
)

// ExploreOptions says which server is explored, and for how long.
type ExploreOptions struct {
	// On, Server, Progress and Out are as in CampaignOptions.
	On, Server string
	Progress   io.Writer
	Out        string
	// Seed settles the order among episodes that are equally new.
	Seed uint32
	// Shard, from 0, takes its own part of the combinations. Zero Shards means all.
	Shard, Shards int
	// For is the time after which no more episodes start. The default is 15 minutes.
	For time.Duration
	// Jobs is how many episodes go on at once. The default is one for each core.
	Jobs int
	// FailFast starts no more episodes after the first finding.
	FailFast bool
	// Config, Upgrade, Known and Without are as in a scenario.
	Config  map[string]string
	Upgrade scenario.Upgrade
	Known   []history.Known
	Without []nemesis.Kind
}

// Explore watches a server to learn its steps, and then strikes it at each of them, in short episodes on three nodes.
// It saves a campaign, in which each finding is a run with a scenario that reproduces it. Errors are as for Campaign.
func Explore(ctx context.Context, options ExploreOptions) (*result.Campaign, error) {
	return explore.Run(ctx, explore.Options(options))
}
