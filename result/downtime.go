package result

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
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

// outage is a time in which some client was always waiting, and no write was acknowledged.
type outage struct{ from, until time.Duration }

const never = time.Duration(math.MaxInt64)

// outages does not simply take the gaps between acknowledgements, as clients
// pause between requests for longer than a quick failover takes.
func outages(h *history.History) []outage {
	acks, reconnected := acknowledgements(h), reconnections(h)
	var waits []outage
	// A wait ends at the next acknowledgement: whoever goes on waiting after that is cut off, but writes are not down.
	wait := func(from, until time.Duration) {
		if next, _ := slices.BinarySearch(acks, from+1); next < len(acks) {
			waits = append(waits, outage{from, min(until, acks[next])})
		}
	}
	for i := range h.Ops {
		switch op := &h.Ops[i]; {
		case op.Outcome == history.Unknown:
			wait(op.Call, reconnected[op.Conn])
		case op.Request.Op.IsWrite() || op.Request.Op == zk.OpSync:
			from := op.Call
			if later, _ := slices.BinarySearch(acks, op.Return); later > 0 {
				from = max(from, acks[later-1])
			}
			wait(from, op.Return)
		}
	}
	for id, conn := range h.Conns {
		if conn.Closed != 0 {
			wait(conn.Closed, reconnected[id])
		}
	}
	return joinOverlapping(waits)
}

// acknowledgements returns, in order, when the workloads' writes were acknowledged.
// If the workloads ended while still trying to write, one more time closes that outage.
func acknowledgements(h *history.History) []time.Duration {
	var acks []time.Duration
	var lastAck, lastUnanswered time.Duration
	for i := range h.Ops {
		op := &h.Ops[i]
		conn := &h.Conns[op.Conn]
		if !op.Request.Op.IsWrite() || conn.Client.Workload == history.Harness {
			continue
		}
		switch op.Outcome {
		case history.OK:
			acks = append(acks, op.Return)
			lastAck = max(lastAck, op.Return)
		case history.Unknown:
			lastUnanswered = max(lastUnanswered, op.Call, conn.Closed)
		}
	}
	slices.Sort(acks)
	switch {
	case lastUnanswered <= lastAck:
		return acks
	case h.Healed >= lastUnanswered:
		return append(acks, h.Healed)
	default:
		return append(acks, h.End)
	}
}

// reconnections gives, for each connection, when its client next had one.
func reconnections(h *history.History) []time.Duration {
	times, next := make([]time.Duration, len(h.Conns)), map[int]time.Duration{}
	for id, conn := range slices.Backward(h.Conns) {
		times[id] = cmp.Or(next[conn.Client.ID], never)
		if !conn.Expired {
			next[conn.Client.ID] = conn.Opened
		}
	}
	return times
}

func joinOverlapping(waits []outage) []outage {
	slices.SortFunc(waits, func(a, b outage) int { return cmp.Compare(a.from, b.from) })
	var joined []outage
	for _, w := range waits {
		if last := len(joined) - 1; last >= 0 && w.from < joined[last].until {
			joined[last].until = max(joined[last].until, w.until)
		} else if w.from < w.until {
			joined = append(joined, w)
		}
	}
	return joined
}

// longestOutage is among those that overlap a time, and counts none of what came before it.
func longestOutage(all []outage, from, to time.Duration) time.Duration {
	var longest time.Duration
	first := sort.Search(len(all), func(i int) bool { return all[i].until > from })
	for i := first; i < len(all) && all[i].from <= to; i++ {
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
