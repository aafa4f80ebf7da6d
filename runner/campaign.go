package runner

import (
	"context"
	"io"
	"time"

	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/campaign"
	"github.com/zabotage/zabotage/runner/internal/merge"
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

// Campaign runs each scenario with each seed, and keeps the folders of the runs that were not valid.
//
// Invalid runs are no error. If ctx ends, or the environment lets nothing run,
// the campaign so far is still saved, and comes with the error.
func Campaign(ctx context.Context, scenarios []*scenario.Scenario, options CampaignOptions) (*result.Campaign, error) {
	return campaign.Run(ctx, scenarios, campaign.Options(options))
}

// Merge joins the folders of a campaign's shards into one summary at out, with
// copies of the runs that they kept. It lists the shards that it did not find
// in Missing, and refuses folders that are of different campaigns or overlap.
// A folder whose subfolders are shards stands for them.
func Merge(dirs []string, out string) (*result.Campaign, error) { return merge.Shards(dirs, out) }
