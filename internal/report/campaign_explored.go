package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/result"
)

// exploration is what an exploration covered, with a table for each situation.
type exploration struct {
	Faults     []string
	Situations []exploredSituation
}

type exploredSituation struct {
	Name  string
	Steps []result.Explored
	// Struck counts the steps that met any fault, and Tried the pairs of a step and a fault.
	Struck, Tried int
}

func explorationOf(c *result.Campaign) (e exploration) {
	for _, row := range c.Explored {
		if last := len(e.Situations) - 1; last < 0 || e.Situations[last].Name != row.Situation {
			e.Situations = append(e.Situations, exploredSituation{Name: row.Situation})
		}
		if row.Step == "" {
			continue
		}
		in := &e.Situations[len(e.Situations)-1]
		tried := len(slices.DeleteFunc(slices.Collect(maps.Values(row.Faults)), func(episodes int) bool { return episodes == 0 }))
		in.Steps, in.Tried, in.Struck = append(in.Steps, row), in.Tried+tried, in.Struck+min(tried, 1)
		e.Faults = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(e.Faults, maps.Keys(row.Faults)))))
	}
	return e
}

func exploredFacts(c *result.Campaign) []fact {
	e := explorationOf(c)
	if len(e.Situations) == 0 {
		return nil
	}
	var steps, struck, tried int
	var untouched []string
	for _, in := range e.Situations {
		if steps, struck, tried = steps+len(in.Steps), struck+in.Struck, tried+in.Tried; in.Struck == 0 {
			untouched = append(untouched, in.Name)
		}
	}
	facts := []fact{{"Covered", fmt.Sprintf("%s of %s in %s, and %s of their %s with a fault, at %.0f faults a minute", number(struck), count(steps, "step"),
		count(len(e.Situations), "situation"), number(tried), count(steps*len(e.Faults), "pairing"), 60*float64(totalFaults(c).TookEffect)/max(c.Seconds, 1))}}
	if len(untouched) > 0 {
		facts = append(facts, fact{"Not covered", strings.Join(untouched, "; ")})
	}
	return facts
}

// groupName is how a campaign's way of going wrong is titled.
func groupName(group result.Group) string { return withAside(group.Rule, group.Circumstance) }
