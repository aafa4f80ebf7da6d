package result

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
)

func faultsOf(h *history.History, all []outage) []Fault {
	faults := make([]Fault, len(h.Faults))
	down := blame(h, all)
	for i, f := range h.Faults {
		faults[i] = Fault{
			Kind: f.Kind, Nodes: append([]int{}, f.Nodes...), Detail: f.Detail,
			Start: seconds(f.Start), End: seconds(cmp.Or(f.End, h.End)),
			TookEffect: f.TookEffect, Evidence: f.Evidence, OutsideModel: f.OutsideModel, WritesDown: seconds(down[i]),
		}
	}
	return faults
}

// blame lays each outage on the newest fault in force when it began, and returns
// each fault's longest. Sharing it would charge a harmless fault with its neighbours' harm.
func blame(h *history.History, all []outage) []time.Duration {
	longest := make([]time.Duration, len(h.Faults))
	var started []int
	next := 0
	for _, o := range all {
		// The first request that a fault holds up may have been sent just before it.
		began := o.from + min(h.Header.Tick, (o.until-o.from)/2)
		for ; next < len(h.Faults) && h.Faults[next].Start <= began; next++ {
			if h.Faults[next].TookEffect {
				started = append(started, next)
			}
		}
		// Clients notice an instant fault only after it has ended, hence the extra tick.
		for len(started) > 0 && cmp.Or(h.Faults[started[len(started)-1]].End, h.End)+h.Header.Tick < o.from {
			started = started[:len(started)-1]
		}
		if len(started) > 0 {
			newest := started[len(started)-1]
			longest[newest] = max(longest[newest], o.until-max(o.from, h.Faults[newest].Start))
		}
	}
	return longest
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
