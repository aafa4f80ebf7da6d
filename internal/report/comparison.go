package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/zabotage/zabotage/internal/compare"
	"github.com/zabotage/zabotage/result"
)

const maxPairs = 40

// Comparison writes what tells campaign b from campaign a, and then their seeds.
func Comparison(w io.Writer, a, b *result.Campaign, c *compare.Comparison) error {
	s := &sheet{screen: screenOf(w)}
	s.hang("", 0, comparisonHeadline(c))
	s.WriteString("\n")
	s.facts([]fact{{"A", a.Dir + ": " + campaignSetting(a)}, {"B", b.Dir + ": " + campaignSetting(b)}})
	if c.Unpaired > 0 {
		s.facts([]fact{{"Left out", count(c.Unpaired, "run") + " that only one campaign has"}})
	}
	table := tabwriter.NewWriter(s, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\n  \tA\tB\tChance of noise\tB is\n")
	for _, m := range c.Measures {
		words := measureWords[m.Name]
		fmt.Fprintf(table, "  %s\t%s\t%s\t%.2g\t%s\n", words.label, words.figure(m.A), words.figure(m.B), m.Chance,
			strings.Replace(m.Finding, compare.Noise, "within noise", 1))
	}
	fmt.Fprint(table, "\n  Run\tVerdicts\tLongest write outages\tThroughputs\n")
	for _, p := range furthestApart(c.Pairs) {
		fmt.Fprintf(table, "  %s, seed %d\t%s, %s\t%s, %s\t%s, %s\n", Printable(p.A.Scenario), p.A.Seed, Printable(string(p.A.Verdict)), Printable(string(p.B.Verdict)),
			span(p.A.WriteOutage), span(p.B.WriteOutage), perSecond(p.A.Throughput), perSecond(p.B.Throughput))
	}
	_ = table.Flush() // into memory
	if len(c.Pairs) > maxPairs {
		fmt.Fprintf(s, "  These %d differ most. --json gives all %s.\n", maxPairs, number(len(c.Pairs)))
	}
	_, err := io.WriteString(w, s.String())
	return err
}

var measureWords = map[string]struct {
	label, noun string
	figure      func(float64) string
}{
	compare.Failures:    {"Invalid runs", "failures", func(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }},
	compare.WriteOutage: {"Longest write outage, mean", "write outages", span},
	compare.Throughput:  {"Throughput, mean", "throughput", perSecond},
}

func perSecond(rate float64) string { return number(int(math.Round(rate))) + "/s" }

func comparisonHeadline(c *compare.Comparison) string {
	var findings []string
	for _, m := range c.Measures {
		if m.Finding != compare.Noise {
			findings = append(findings, m.Finding+" in "+measureWords[m.Name].noun)
		}
	}
	runs := count(len(c.Pairs), "run")
	switch {
	case len(findings) > 0:
		return "Over " + runs + ", B is " + strings.Join(findings, ", and ") + "."
	case len(c.Pairs) < compare.FewestSeeds:
		return fmt.Sprintf("With %s, nothing can be told from noise: that takes at least %d.", runs, compare.FewestSeeds)
	}
	return "Over " + runs + ", no difference is more than noise."
}

func furthestApart(pairs []compare.Pair) []compare.Pair {
	if len(pairs) <= maxPairs {
		return pairs
	}
	gap := func(p compare.Pair) float64 {
		if p.A.Verdict != p.B.Verdict {
			return math.Inf(1)
		}
		return math.Abs(p.A.WriteOutage - p.B.WriteOutage)
	}
	return slices.SortedStableFunc(slices.Values(pairs), func(a, b compare.Pair) int { return cmp.Compare(gap(b), gap(a)) })[:maxPairs]
}
