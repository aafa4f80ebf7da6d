package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/result"
)

const outageBands = 12

// outages is the longest write outage of each of a campaign's runs, shortest first.
type outages []result.Figures

// outagesOf is nil for a campaign that was saved without figures, or whose writes were never down.
func outagesOf(c *result.Campaign) outages {
	if !slices.ContainsFunc(c.Figures, func(f result.Figures) bool { return f.WriteOutage > 0 }) {
		return nil
	}
	return slices.SortedStableFunc(slices.Values(c.Figures), func(a, b result.Figures) int { return cmp.Compare(a.WriteOutage, b.WriteOutage) })
}

func (o outages) String() string {
	n, worst := len(o), o[len(o)-1]
	return fmt.Sprintf("each run's longest: median %s, worst %s (%s, seed %d)",
		span((o[(n-1)/2].WriteOutage+o[n/2].WriteOutage)/2), span(worst.WriteOutage), worst.Scenario, worst.Seed)
}

// band is one bar of a histogram. Width is a percentage of the longest.
type band struct {
	Until       float64
	Runs, Width int
	// Longest is the run that is nearest to Until.
	Longest result.Figures
}

// Bands is for the templates.
func (o outages) Bands() []band {
	bands, step, most := make([]band, outageBands), o[len(o)-1].WriteOutage/outageBands, 0
	for _, f := range o {
		b := &bands[max(min(int(f.WriteOutage/step), outageBands-1), 0)]
		b.Runs, b.Longest, most = b.Runs+1, f, max(most, b.Runs+1)
	}
	for i := range bands {
		bands[i].Until, bands[i].Width = step*float64(i+1), percent(float64(bands[i].Runs), float64(most))
	}
	return bands
}
