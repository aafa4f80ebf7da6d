package report

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/result"
)

// preface is what a reader should know of a run before its violations.
func preface(r *result.Run) (lines []string) {
	if r.Description != "" {
		lines = append(lines, "The scenario: "+r.Description)
	}
	var outside []string
	for _, f := range r.Faults {
		if f.OutsideModel && f.TookEffect && len(r.Violations) > 0 && f.Start <= r.Violations[0].At.Seconds() && !slices.Contains(outside, f.Kind) {
			outside = append(outside, f.Kind)
		}
	}
	if len(outside) > 0 {
		lines = append(lines, fmt.Sprintf("Before the violation, data that had been synced was lost or damaged by %s. That is outside ZAB's model, so it need not be the server's fault.",
			english.WordSeries(outside, "and")))
	}
	return lines
}

// accountLines are the account, if there is one, as plain text that is safe to print.
func accountLines(r *result.Run) []string {
	if r.Account == nil {
		return nil
	}
	return []string{Printable(r.Account.Text)}
}

// stepTable pictures an account: a column for each node in it, and a row for each step.
type stepTable struct {
	Nodes []int
	Steps []result.Step
	// ShowsHoldings says that some step has a bar for its log.
	ShowsHoldings bool
}

func tableOf(a *result.Account) stepTable {
	t := stepTable{Steps: a.Steps}
	for _, step := range a.Steps {
		t.Nodes, t.ShowsHoldings = append(t.Nodes, step.Node), t.ShowsHoldings || step.Holds != ""
	}
	slices.Sort(t.Nodes)
	t.Nodes = slices.Compact(t.Nodes)
	return t
}

// timelineCause is where the timeline opens. From and Until span the deciding steps.
type timelineCause struct {
	At    float64 `json:"at"`
	From  float64 `json:"from"`
	Until float64 `json:"until"`
}

func causeOf(a *result.Account) *timelineCause {
	if a == nil {
		return nil
	}
	c := &timelineCause{a.At, a.At, a.At}
	for _, step := range a.Steps {
		if step.Deciding {
			c.From, c.Until = min(c.From, step.At), max(c.Until, step.At)
		}
	}
	return c
}

func decides(a *result.Account, line logLine) bool {
	return a != nil && slices.ContainsFunc(a.Steps, func(s result.Step) bool { return s.Deciding && s.Node == line.Node && s.At == line.At })
}
