package report

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/result"
)

const (
	maxPageViolations = 30
	maxConsequences   = 20
)

// runPage is the data of run.html.
type runPage struct {
	frame
	Run             *result.Run
	Violations      []explanation
	MoreViolations  int
	KeyViews        []keyView
	ListedFaults    []result.Fault
	LongestDowntime float64
	TimelineData    string
	// Thinned says, a sentence each, what the page leaves out.
	Thinned []string
}

// newRunPage reads the history again if there is a violation, and returns what it found of the proofs.
func newRunPage(r *result.Run, d *Digest, records Records, logs Logs) (page *runPage, proofs excerpt, err error) {
	page = &runPage{frame: runFrame(r), Run: r, ListedFaults: listed(r.Faults)}
	shown := r.Violations[:min(len(r.Violations), maxPageViolations)]
	page.MoreViolations = len(r.Violations) - len(shown)
	near, keys := newCloseUps(shown, maxCloseUpMarks), newKeyHistories(shown)
	proofs = recall(records, r.Violations, near.add, keys.add)
	for _, v := range shown {
		v.Consequences = v.Consequences[:min(len(v.Consequences), maxConsequences)]
		page.Violations = append(page.Violations, explain(v, r, proofs))
	}
	if len(r.Downtime) > 0 {
		page.LongestDowntime = worstDowntime(r).Longest
	}
	page.TimelineData, page.Thinned, err = packTimeline(r, d, page.Violations, near.marks, logs)
	page.addKeyViews(keys, d.outline.Header)
	return page, proofs, err
}

func runFrame(r *result.Run) frame {
	sections := []section{{"timeline", "Timeline"}, {"checks", "Checks"}}
	if len(r.Violations) > 0 {
		sections = slices.Insert(sections, 0, section{"violations", "Violations"})
	}
	if r.Account != nil {
		sections = slices.Insert(sections, 0, section{"cause", "Cause"})
	}
	if len(r.Faults) > 0 {
		sections = append(sections, section{"faults", "Faults"})
	}
	return frame{
		Verdict: r.Verdict, Subject: fmt.Sprintf("%s, seed %d", r.Scenario, r.Seed), Headline: headline(r), Setting: setting(r),
		Notes: slices.Concat(preface(r), unjudgedLines(r.NotJudged, r.Departures), r.Notes), Sections: sections, Tiles: runTiles(r), Build: r.Build, Dir: r.Dir,
		Style: template.CSS(inline("theme.css", "page.css", "timeline.css")),
		Script: template.JS(inline("page.js", "view.js", "pen.js", "lanes.js", "clients.js", "plots.js",
			"moment.js", "controls.js", "timeline.js")),
	}
}

func runTiles(r *result.Run) []tile {
	writes := tile{Label: "Writes acknowledged", Figure: number(r.Writes.Acknowledged), Detail: "none found lost"}
	if r.Writes.Lost > 0 {
		writes = tile{Label: "Writes lost", Figure: number(r.Writes.Lost), Detail: "of " + number(r.Writes.Acknowledged) + " acknowledged", Alarming: true}
	}
	tiles := []tile{
		operationsTile(r.Operations),
		writes,
		{Label: "Faults that took effect", Figure: number(faultsThatBit(r.Faults)), Detail: "of " + number(len(r.Faults)) + " applied"},
		{Label: "Elections", Figure: number(r.Elections), Detail: "after the first leader"},
	}
	if len(r.Downtime) > 0 {
		worst := worstDowntime(r)
		tiles = append(tiles, tile{Label: "Longest write outage", Figure: span(worst.Longest), Detail: "kind of fault: " + worst.Kind})
	}
	return tiles
}

func operationsTile(o checker.Operations) tile {
	return tile{Label: "Operations", Figure: number(operationCount(o)), Detail: number(o.Failed) + " refused, " + number(o.Unknown) + " unknown"}
}

func worstDowntime(r *result.Run) result.Downtime {
	return slices.MaxFunc(r.Downtime, func(a, b result.Downtime) int { return cmp.Compare(a.Longest, b.Longest) })
}
