package result

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/outage"
)

func faultsOf(h *history.History, writes *outage.Finder) []Fault {
	faults := make([]Fault, len(h.Faults))
	down := make([]time.Duration, len(h.Faults))
	for i, fault := range writes.Blame(h.Faults) {
		if o := writes.Found[i]; fault >= 0 {
			down[fault] = max(down[fault], o.Until-max(o.From, h.Faults[fault].Start))
		}
	}
	for i, f := range h.Faults {
		faults[i] = Fault{
			Kind: f.Kind, Nodes: append([]int{}, f.Nodes...), Detail: f.Detail,
			Start: seconds(f.Start), End: seconds(cmp.Or(f.End, h.End)),
			TookEffect: f.TookEffect, Evidence: f.Evidence, OutsideModel: f.OutsideModel, WritesDown: seconds(down[i]),
		}
	}
	return faults
}

// measured leaves out the faults whose downtime means nothing: only workloads write steadily, and a replica's faults do not meet them.
func measured(h *history.History, faults []Fault) (kept []Fault) {
	for i, f := range faults {
		if len(h.Header.Workloads) > 0 && h.Faults[i].App == "" {
			kept = append(kept, f)
		}
	}
	return kept
}

func downtimeByKind(faults []Fault) []Downtime {
	byKind := map[string][]float64{}
	for _, f := range faults {
		if f.TookEffect {
			byKind[f.Kind] = append(byKind[f.Kind], f.WritesDown)
		}
	}
	var all []Downtime
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		times := byKind[kind]
		slices.Sort(times)
		n := len(times)
		median := (times[(n-1)/2] + times[n/2]) / 2
		all = append(all, Downtime{Kind: kind, Faults: n, Median: math.Round(median*1e6) / 1e6, Longest: times[n-1]})
	}
	return all
}
