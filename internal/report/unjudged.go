package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// unjudgedFacts say what a verdict leaves out, the commonest first. A result from before that was counted has nil, and gets no line.
func unjudgedFacts(notJudged map[string]int, departures []string) (facts []fact) {
	reasons := slices.SortedFunc(maps.Keys(notJudged), func(a, b string) int {
		return cmp.Or(notJudged[b]-notJudged[a], strings.Compare(a, b))
	})
	for i, reason := range reasons {
		reasons[i] = number(notJudged[reason]) + " × " + reason
	}
	if notJudged != nil {
		facts = append(facts, fact{"Not judged", cmp.Or(strings.Join(reasons, "; "), "nothing")})
	}
	if len(departures) > 0 {
		facts = append(facts, fact{"Departures", strings.Join(departures, ", ") + ": the server's profile declares that it differs from ZooKeeper"})
	}
	return facts
}

// unjudgedLines is unjudgedFacts for a format that has no table for them.
func unjudgedLines(notJudged map[string]int, departures []string) (lines []string) {
	for _, f := range unjudgedFacts(notJudged, departures) {
		lines = append(lines, Printable(f.Label+": "+f.Text))
	}
	return lines
}
