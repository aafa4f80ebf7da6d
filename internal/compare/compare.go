// Package compare sets two campaigns side by side, seed by seed.
package compare

import (
	"fmt"
	"math"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/stats"
	"github.com/zabotage/zabotage/result"
)

const (
	// significance is low because three measures are tested at once.
	significance = 0.01
	// FewestSeeds is how many must all go one way to reach it.
	FewestSeeds = 8
	// drift is how far a machine's speed moves a mean between two campaigns. That moves every seed alike, so no test of seeds can see it.
	drift = 0.1
)

// Comparison is of the runs that both campaigns have.
type Comparison struct {
	Measures []Measure `json:"measures"`
	Pairs    []Pair    `json:"seeds"`
	// Unpaired counts the runs that only one campaign has.
	Unpaired int `json:"unpaired"`
}

// Pair is one scenario and seed in both campaigns.
type Pair struct {
	A result.Figures `json:"a"`
	B result.Figures `json:"b"`
}

// The measures.
const (
	Failures    = "failures"
	WriteOutage = "write_outage"
	Throughput  = "throughput"
)

// The findings, which are about B.
const (
	Better = "better"
	Worse  = "worse"
	Noise  = "noise"
)

// Measure is one figure's mean over the pairs.
type Measure struct {
	Name string  `json:"name"`
	A    float64 `json:"a"`
	B    float64 `json:"b"`
	// Chance is how often noise alone would be at least as one-sided.
	Chance  float64 `json:"p"`
	Finding string  `json:"finding"`
}

// Campaigns compares b with a. The error says why they have nothing to be compared by.
func Campaigns(a, b *result.Campaign) (*Comparison, error) {
	type run struct {
		scenario string
		seed     uint64
	}
	// Two configurations are often two files, so a campaign's only scenario need not have the other's name.
	named := len(a.Scenarios) > 1 || len(b.Scenarios) > 1
	keyOf := func(f result.Figures) run {
		if named {
			return run{f.Scenario, f.Seed}
		}
		return run{seed: f.Seed}
	}
	for _, c := range []*result.Campaign{a, b} {
		if len(c.Figures) == 0 {
			return nil, fmt.Errorf("%s has no figures for its seeds: none of its runs got a verdict, or an earlier zabotage made it", c.Dir)
		}
	}
	inB := map[run]result.Figures{}
	for _, f := range b.Figures {
		inB[keyOf(f)] = f
	}
	c := new(Comparison)
	for _, f := range a.Figures {
		if other, both := inB[keyOf(f)]; both {
			c.Pairs = append(c.Pairs, Pair{f, other})
		}
	}
	if len(c.Pairs) == 0 {
		return nil, fmt.Errorf("%s and %s share no run: give both the same scenarios and --seeds", a.Dir, b.Dir)
	}
	c.Unpaired = len(a.Figures) + len(b.Figures) - 2*len(c.Pairs)
	c.Measures = []Measure{
		c.measure(Failures, Worse, Better, func(f result.Figures) float64 { return map[checker.Verdict]float64{checker.Invalid: 1}[f.Verdict] }),
		c.measure(WriteOutage, Worse, Better, func(f result.Figures) float64 { return f.WriteOutage }),
		c.measure(Throughput, Better, Worse, func(f result.Figures) float64 { return f.Throughput }),
	}
	return c, nil
}

func (c *Comparison) measure(name, ifMore, ifLess string, of func(result.Figures) float64) Measure {
	m := Measure{Name: name, Finding: Noise}
	differences := make([]float64, len(c.Pairs))
	for i, pair := range c.Pairs {
		m.A, m.B, differences[i] = m.A+of(pair.A), m.B+of(pair.B), of(pair.B)-of(pair.A)
	}
	m.A, m.B, m.Chance = m.A/float64(len(c.Pairs)), m.B/float64(len(c.Pairs)), stats.SignedRank(differences)
	if m.Chance < significance && (name == Failures || math.Abs(m.B-m.A) > drift*max(m.A, m.B)) {
		if m.Finding = ifLess; m.B > m.A {
			m.Finding = ifMore
		}
	}
	return m
}
