package result

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

func faultsOf(h *history.History) []Fault {
	faults := make([]Fault, len(h.Faults))
	if len(faults) == 0 {
		return faults
	}
	down := blame(h, outages(h))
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
