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
	fmt.Fprintln(w, "| Measure | Apache | zabd | zabd ÷ Apache | Goal |\n|---|--:|--:|--:|---|")
	for _, r := range rs.rows {
		apache, zabd := rs.values[cell{r, "apache"}], rs.values[cell{r, "zabd"}]
		var ratio, verdict string
		if len(apache) > 0 && len(zabd) > 0 && median(apache) > 0 {
			quotient := median(zabd) / median(apache)
			ratio, verdict = row{}.format(quotient), r.verdict(quotient)
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s |\n", r.title, p.figure(r, apache), p.figure(r, zabd), ratio, verdict)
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
