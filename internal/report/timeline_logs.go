package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

const maxLogText = 500

type logLine struct {
	At   float64 `json:"at"`
	Node int     `json:"node"`
	Text string  `json:"text"`
	// Deciding marks a line that the account rests on.
	Deciding bool `json:"deciding,omitempty"`
}

// logLines merges the nodes' logs, keeps the limit most telling lines, and says what it left out.
func logLines(h *history.History, account *result.Account, violations []explanation, logs Logs, limit int) (lines []logLine, thinned []string) {
	lines = []logLine{}
	prune := func() {
		slices.SortStableFunc(lines, func(a, b logLine) int { return cmp.Or(cmp.Compare(a.At, b.At), a.Node-b.Node) })
		if len(lines) > limit {
			lines = mostTelling(lines, h, account, violations, limit)
		}
	}
	all := 0
	for node, line := range logs {
		all++
		if lines = append(lines, logLine{At: seconds(line.At), Node: node, Text: clip(line.Text, maxLogText)}); len(lines) > limit+maxLogLines {
			prune()
		}
	}
	if prune(); all > limit {
		thinned = []string{fmt.Sprintf("The panel has the %s of %s closest to a violation, a fault or a change of role; logs/ has them all.",
			number(limit), count(all, "log line"))}
	}
	for i := range lines {
		lines[i].Deciding = decides(account, lines[i])
		lines[i].Text = Printable(strings.ReplaceAll(lines[i].Text, "\t", "  "))
	}
	return lines, thinned
}

// mostTelling gives up to half of the limit to the lines around violations, and the rest to those around anything else.
func mostTelling(lines []logLine, h *history.History, account *result.Account, violations []explanation, limit int) []logLine {
	var broken, others []time.Duration
	for _, v := range violations {
		broken = append(broken, v.At)
	}
	if account != nil {
		broken = append(broken, time.Duration(account.At*float64(time.Second)))
	}
	for _, f := range h.Faults {
		others = append(others, f.Start, f.End)
	}
	for _, change := range h.Roles {
		others = append(others, change.At)
	}
	keep := map[int]bool{}
	if len(broken) > 0 {
		keepClosest(keep, lines, broken, limit/2)
	}
	keepClosest(keep, lines, append(others, h.End), limit)
	kept := make([]logLine, 0, limit)
	for _, i := range slices.Sorted(maps.Keys(keep)) {
		kept = append(kept, lines[i])
	}
	return kept
}

// keepClosest adds the lines closest to any of the moments, until keep has size lines.
func keepClosest(keep map[int]bool, lines []logLine, moments []time.Duration, size int) {
	slices.Sort(moments)
	order, distances := make([]int, len(lines)), make([]float64, len(lines))
	nearest := 0
	for i, line := range lines {
		from := func(moment int) float64 { return math.Abs(moments[moment].Seconds() - line.At) }
		for nearest+1 < len(moments) && from(nearest+1) <= from(nearest) {
			nearest++
		}
		order[i], distances[i] = i, from(nearest)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b)) })
	for _, i := range order {
		if len(keep) >= size {
			return
		}
		keep[i] = true
	}
}
