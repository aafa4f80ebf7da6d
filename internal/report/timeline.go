package report

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

// A timeline starts with this many marks and log lines, and has both halved
// until it fits its share of the 10 MB that a page may take.
const (
	maxMarks         = 30_000
	maxLogLines      = 30_000
	maxTimelineBytes = 6 << 20
)

// timeline is the data of the page's script. web/types.d.ts describes it.
type timeline struct {
	End        float64             `json:"end"`
	Cause      *timelineCause      `json:"cause,omitempty"`
	Violations []timelineViolation `json:"violations"`
	Faults     []timelineFault     `json:"faults"`
	Roles      [][]roleSpan        `json:"roles"`
	Clients    []clientLane        `json:"clients"`
	Plots      plots               `json:"plots"`
	Logs       []logLine           `json:"logs"`
}

type timelineViolation struct {
	At      float64     `json:"at"`
	Rule    string      `json:"rule"`
	Message string      `json:"message"`
	Proof   []proofStep `json:"proof"`
}

type timelineFault struct {
	At         float64 `json:"at"`
	Until      float64 `json:"until"`
	Kind       string  `json:"kind"`
	Nodes      []int   `json:"nodes"`
	Text       string  `json:"text"`
	TookEffect bool    `json:"tookEffect"`
	WritesDown float64 `json:"writesDown"`
}

type roleSpan struct {
	At    float64 `json:"at"`
	Until float64 `json:"until"`
	Role  string  `json:"role"`
	Epoch uint32  `json:"epoch"`
}

// packTimeline returns the timeline as gzipped JSON in base64, and what it leaves out.
func packTimeline(r *result.Run, d *Digest, violations []explanation, closeUps []laneMark, logs Logs) (string, []string, error) {
	h := &d.outline
	t := timeline{
		End: seconds(h.End), Cause: causeOf(r.Account), Violations: timelineViolations(violations), Faults: timelineFaults(r.Faults),
		Roles: roleSpans(h), Plots: d.plotter.plots(h.End),
	}
	for marks, lines := maxMarks, maxLogLines; ; marks, lines = marks/2, lines/2 {
		var thinnedClients, thinnedLogs []string
		d.lanes.thin(marks, h.End)
		t.Clients, thinnedClients = d.lanes.draw(&h.Header, closeUps)
		t.Logs, thinnedLogs = logLines(h, r.Account, violations, logs, lines)
		packed, err := pack(&t)
		if err != nil || len(packed) <= maxTimelineBytes || lines == 0 {
			return packed, append(thinnedClients, thinnedLogs...), err
		}
	}
}

func pack(t *timeline) (string, error) {
	var packed strings.Builder
	text := base64.NewEncoder(base64.StdEncoding, &packed)
	zipped := gzip.NewWriter(text)
	err := errors.Join(json.NewEncoder(zipped).Encode(t), zipped.Close(), text.Close())
	return packed.String(), err
}

func timelineViolations(violations []explanation) []timelineViolation {
	all := make([]timelineViolation, len(violations))
	for i, v := range violations {
		all[i] = timelineViolation{
			At: v.At.Seconds(), Rule: Printable(v.Rule), Message: Printable(clip(firstLine(v.Message), maxStepText)),
			Proof: append([]proofStep{}, v.Proof...),
		}
	}
	return all
}

func timelineFaults(faults []result.Fault) []timelineFault {
	all := make([]timelineFault, len(faults))
	for i, f := range faults {
		all[i] = timelineFault{
			At: f.Start, Until: f.End, Kind: Printable(f.Kind), Nodes: append([]int{}, f.Nodes...),
			Text: Printable(clip(describeFault(f), maxStepText)), TookEffect: f.TookEffect, WritesDown: f.WritesDown,
		}
	}
	slices.SortStableFunc(all, func(a, b timelineFault) int { return cmp.Compare(a.At, b.At) })
	return all
}

func roleSpans(h *history.History) [][]roleSpan {
	nodes := make([][]roleSpan, h.Header.Nodes)
	for i := range nodes {
		nodes[i] = []roleSpan{}
	}
	for _, change := range h.Roles {
		if change.Node < 1 || change.Node > len(nodes) {
			continue
		}
		spans := nodes[change.Node-1]
		next := roleSpan{At: seconds(change.At), Until: seconds(h.End), Role: Printable(change.Role), Epoch: uint32(change.Epoch)}
		if len(spans) > 0 {
			spans[len(spans)-1].Until = next.At
		}
		nodes[change.Node-1] = append(spans, next)
	}
	return nodes
}

// seconds keeps microseconds: more digits would only swell the page.
func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }
