package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxIndirect is how many bugs may count as caught by a death or a stall alone.
const maxIndirect = 10

const tableHead = `| Bug | Area | Faults needed | Caught as | Seeds | CPU s | Wall s | Shrunk to faults / operations | Sooner with inner invariants |
|---|---|--:|---|--:|--:|--:|---|---|`

func (t trial) row() string {
	rule, shrunk, inner := "`"+t.rule+"`", "", ""
	switch {
	case t.rule == "":
		rule = "**escaped**"
	case t.indirect:
		rule += " †"
	}
	if t.shrunk != nil {
		operations := t.shrunk.Operations
		shrunk = fmt.Sprintf("%d / %d", len(t.shrunk.Faults), operations.OK+operations.Failed+operations.Unknown)
	}
	if t.inner.rule != "" {
		inner = fmt.Sprintf("`%s`, in run %d", t.inner.rule, t.inner.seeds)
	}
	return fmt.Sprintf("| %s | %s | %d | %s | %d | %.1f | %.1f | %s | %s |",
		t.bug.Name, t.bug.area, t.bug.Faults, rule, t.seeds, t.cpu.Seconds(), t.wall.Seconds(), shrunk, inner)
}

// summarise returns what follows the table, and whether every bug was caught.
func summarise(trials []trial) (string, bool) {
	var times []time.Duration
	var faults []int
	indirect := 0
	for _, t := range trials {
		if t.indirect {
			indirect++
		}
		if t.rule != "" {
			times = append(times, t.cpu)
		}
		if t.shrunk != nil {
			faults = append(faults, len(t.shrunk.Faults))
		}
	}
	var text strings.Builder
	if indirect > 0 {
		fmt.Fprintf(&text, "† The server died or stalled, and no client saw a broken promise: %d of these, and at most %d count.\n", indirect, maxIndirect)
	}
	if slices.Sort(times); len(times) > 0 {
		fmt.Fprintf(&text, "CPU seconds to a catch: median %.1f, longest %.1f.\n", times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
	}
	if slices.Sort(faults); len(faults) > 0 {
		fmt.Fprintf(&text, "Faults after shrinking: median %d, most %d.\n", faults[len(faults)/2], faults[len(faults)-1])
	}
	caught := len(times) - max(0, indirect-maxIndirect)
	fmt.Fprintf(&text, "%d of %d planted bugs caught", caught, len(trials))
	return text.String(), caught == len(trials)
}
