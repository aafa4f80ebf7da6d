package report

import (
	"cmp"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

const (
	maxPageViolations = 30
	maxConsequences   = 20
	// maxKeyViewBytes is for all of Porcupine's views together.
	maxKeyViewBytes = 768 << 10
	maxKeyViews     = 3
	maxKeysTried    = 8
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

// keyView is Porcupine's own page for a key that is not linearizable.
type keyView struct{ Path, Page string }

func writeRunPage(w io.Writer, r *result.Run, h *history.History, logs map[int][]cluster.LogLine) error {
	page := &runPage{frame: runFrame(r), Run: r, ListedFaults: listed(r.Faults)}
	shown := r.Violations[:min(len(r.Violations), maxPageViolations)]
	page.MoreViolations = len(r.Violations) - len(shown)
	for _, v := range shown {
		v.Consequences = v.Consequences[:min(len(v.Consequences), maxConsequences)]
		page.Violations = append(page.Violations, explain(v, r, h))
	}
	if len(r.Downtime) > 0 {
		page.LongestDowntime = worstDowntime(r).Longest
	}
	var err error
	if page.TimelineData, page.Thinned, err = packTimeline(r, h, page.Violations, logs); err != nil {
		return err
	}
	page.addKeyViews(h, withConsequences(shown))
	return renderPage(w, "run.html", page)
}

func (p *runPage) addKeyViews(h *history.History, violations []checker.Violation) {
	room, leftOut := maxKeyViewBytes, 0
	tried := map[string]bool{}
	for _, v := range violations {
		if v.Path == "" || tried[v.Path] || len(tried) == maxKeysTried {
			continue
		}
		tried[v.Path] = true
		var view strings.Builder
		switch {
		case writeKeyView(&view, h, v) != nil:
			// Taken alone, the operations on this path show nothing wrong.
		case len(p.KeyViews) == maxKeyViews || view.Len() > room:
			leftOut++
		default:
			room -= view.Len()
			p.KeyViews = append(p.KeyViews, keyView{Path: v.Path, Page: view.String()})
		}
	}
	if leftOut > 0 {
		p.Thinned = append(p.Thinned, "Porcupine’s view is left out for "+count(leftOut, "key")+".")
	}
}

func writeKeyView(w io.Writer, h *history.History, v checker.Violation) error {
	var page strings.Builder
	if err := checker.Visualize(&page, h, v); err != nil {
		return err
	}
	return renderPage(w, "porcupine.html", page.String())
}

func runFrame(r *result.Run) frame {
	sections := []section{{"timeline", "Timeline"}, {"checks", "Checks"}}
	if len(r.Violations) > 0 {
		sections = slices.Insert(sections, 0, section{"violations", "Violations"})
	}
	if len(r.Faults) > 0 {
		sections = append(sections, section{"faults", "Faults"})
	}
	return frame{
		Verdict: r.Verdict, Subject: fmt.Sprintf("%s, seed %d", r.Scenario, r.Seed), Headline: headline(r), Setting: setting(r),
		Notes: r.Notes, Sections: sections, Tiles: runTiles(r), Build: r.Build, Dir: r.Dir,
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
