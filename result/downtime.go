package result

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
)

func faultsOf(h *history.History) []Fault {
	faults := make([]Fault, len(h.Faults))
	if len(faults) == 0 {
		return faults
	}
	waits := outages(h)
	for i, f := range h.Faults {
		end := f.End
		if end == 0 {
			end = h.End
		}
		faults[i] = Fault{
			Kind: f.Kind, Nodes: append([]int{}, f.Nodes...), Detail: f.Detail,
			Start: seconds(f.Start), End: seconds(end),
			TookEffect: f.TookEffect, Evidence: f.Evidence, OutsideModel: f.OutsideModel,
			// Replies that were already on their way outlive an instant fault, hence the extra tick.
			WritesDown: seconds(longestOutage(waits, f.Start, end+h.Header.Tick)),
		}
	}
	return faults
}

// outage is a time in which clients were kept waiting and no write was acknowledged.
type outage struct{ from, until time.Duration }

// outages returns one for each acknowledgement, in order. Clients pause between
// requests, so an outage does not start at the acknowledgement before it, but at
// the first sign of trouble since: a lost connection, or a request that is still
// unanswered when the outage ends.
func outages(h *history.History) []outage {
	all := acknowledgements(h)
	trouble := func(at, until time.Duration) {
		if next := firstEndingAfter(all, at); next < len(all) && until >= all[next].until {
			all[next].from = min(all[next].from, at)
		}
	}
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Outcome == history.Unknown {
			trouble(op.Call, math.MaxInt64)
		} else {
			trouble(op.Call, op.Return)
		}
	}
	for _, conn := range h.Conns {
		if conn.Closed != 0 {
			trouble(conn.Closed, math.MaxInt64)
		}
	}
	return all
}

// acknowledgements returns the wait for each write of a workload, since the one
// before was acknowledged. If the workloads ended while still trying to write,
// a last entry closes that wait; if they had nothing more to write, there was none.
func acknowledgements(h *history.History) []outage {
	var waits []outage
	var lastAck, lastUnanswered time.Duration
	for i := range h.Ops {
		op := &h.Ops[i]
		conn := &h.Conns[op.Conn]
		if !op.Request.Op.IsWrite() || conn.Client.Workload == history.Harness {
			continue
		}
		switch op.Outcome {
		case history.OK:
			waits = append(waits, outage{op.Call, op.Return})
			lastAck = max(lastAck, op.Return)
		case history.Unknown:
			lastUnanswered = max(lastUnanswered, op.Call, conn.Closed)
		}
	}
	if lastUnanswered > lastAck {
		end := h.Healed
		if end < lastUnanswered {
			end = h.End
		}
		waits = append(waits, outage{end, end})
	}
	slices.SortFunc(waits, func(a, b outage) int { return cmp.Or(cmp.Compare(a.until, b.until), cmp.Compare(a.from, b.from)) })
	for i := 1; i < len(waits); i++ {
		waits[i].from = max(waits[i].from, waits[i-1].until)
	}
	return waits
}

func firstEndingAfter(all []outage, at time.Duration) int {
	return sort.Search(len(all), func(i int) bool { return all[i].until > at })
}

// longestOutage is among those that overlap a time, and counts none of what came before it.
func longestOutage(all []outage, from, to time.Duration) time.Duration {
	var longest time.Duration
	for i := firstEndingAfter(all, from); i < len(all) && all[i].from <= to; i++ {
		longest = max(longest, all[i].until-max(all[i].from, from))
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
