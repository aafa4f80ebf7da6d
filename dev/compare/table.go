package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var english = message.NewPrinter(language.English)

// row is one line of the table.
type row struct {
	title, unit string
	// goal is the ratio of zabd to Apache that must be reached, if there is one:
	// at least that for a rate, and at most that for a cost.
	goal float64
}

const perSecond = "/s"

// format keeps three figures, and every digit before the point.
func (r row) format(value float64) string {
	decimals := 0
	if value > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(value))))
	}
	return english.Sprintf("%.*f", decimals, value) + r.unit
}

func (r row) verdict(ratio float64) string {
	bound, met := "at most", ratio <= r.goal
	if r.unit == perSecond {
		bound, met = "at least", ratio >= r.goal
	}
	switch {
	case r.goal == 0:
		return ""
	case met:
		return fmt.Sprintf("%s %g: met", bound, r.goal)
	}
	return fmt.Sprintf("%s %g: **missed**", bound, r.goal)
}

// tolerance is how much worse than the baseline a row may be without a mark.
const tolerance = 0.1

// change marks a row in which zabd has fallen behind the baseline.
func (r row) change(ratio float64) string {
	loss := ratio - 1
	if r.unit == perSecond {
		loss = -loss
	}
	if loss <= tolerance {
		return ""
	}
	return fmt.Sprintf("**%.0f%% worse**", 100*loss)
}

// results holds every round's figure for each row and server.
type results struct {
	rows   []row
	values map[cell][]float64
}

type cell struct {
	row    row
	server string
}

func (rs *results) add(r row, server string, value float64) {
	if rs.values == nil {
		rs.values = map[cell][]float64{}
	}
	if !slices.Contains(rs.rows, r) {
		rs.rows = append(rs.rows, r)
	}
	rs.values[cell{r, server}] = append(rs.values[cell{r, server}], value)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (p *plan) writeTable(w io.Writer, rs *results) {
	fmt.Fprintf(w, "Three nodes and the load on one %s/%s machine with %d cores. Median of %d.\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), p.rounds)
	if rs.has("apache") || !rs.has(baselineName) {
		p.writeComparison(w, rs, "apache", "| Measure | Apache | zabd | zabd ÷ Apache | Goal |", row.verdict)
	}
	if rs.has(baselineName) {
		fmt.Fprintln(w)
		p.writeComparison(w, rs, baselineName, "| Measure | Baseline | zabd | zabd ÷ baseline | Change |", row.change)
	}
}

func (rs *results) has(server string) bool {
	return slices.ContainsFunc(rs.rows, func(r row) bool { return len(rs.values[cell{r, server}]) > 0 })
}

func (p *plan) writeComparison(w io.Writer, rs *results, other, heading string, judge func(row, float64) string) {
	fmt.Fprintln(w, heading+"\n|---|--:|--:|--:|---|")
	for _, r := range rs.rows {
		theirs, zabd := rs.values[cell{r, other}], rs.values[cell{r, "zabd"}]
		var ratio, verdict string
		if len(theirs) > 0 && len(zabd) > 0 && median(theirs) > 0 {
			quotient := median(zabd) / median(theirs)
			ratio, verdict = row{}.format(quotient), judge(r, quotient)
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s |\n", r.title, p.figure(r, theirs), p.figure(r, zabd), ratio, verdict)
	}
}

func (p *plan) figure(r row, values []float64) string {
	switch len(values) {
	case 0:
		return ""
	case p.rounds:
		return r.format(median(values))
	}
	return fmt.Sprintf("%s (%d of %d rounds)", r.format(median(values)), len(values), p.rounds)
}
