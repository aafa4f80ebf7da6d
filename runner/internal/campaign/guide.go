package campaign

import (
	"context"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

// Guide chooses each run of a campaign by the runs before it. It is called from several goroutines.
type Guide interface {
	Next(seed uint64) Plan
	Coverage() []result.Explored
}

// Plan is one run of a guide's. It ends at its first violation.
type Plan struct {
	Scenario *scenario.Scenario
	// Trace is as in cluster.Spec.
	Trace func(at time.Duration, node int, step cluster.Step)
	// Ended sees the outcome before it is saved, and reports whether it counts as a run.
	Ended func(*trial.Outcome) bool
}

// Follow is Run for the runs of a guide, all of which are like base but for their scripts.
func Follow(ctx context.Context, guide Guide, base *scenario.Scenario, options Options) (*result.Campaign, error) {
	c, err := newCampaign([]*scenario.Scenario{base}, options)
	if err != nil {
		return nil, err
	}
	c.guide = guide
	return c.conduct(ctx)
}
