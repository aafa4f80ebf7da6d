package result

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
)

func faultsOf(h *history.History) []Fault {
	faults := make([]Fault, len(h.Faults))
	if len(faults) == 0 {
		return faults
	}
	marks := writeProgress(h)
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
			WritesDown: seconds(longestGap(marks, f.Start, end+h.Header.Tick)),
		}
	}
	return faults
}

// writeProgress returns, in order, the times at which a workload's write was
// acknowledged. If the workloads ended while still trying to write, a last mark
// closes that outage; if they had nothing more to write, there was none.
func writeProgress(h *history.History) []time.Duration {
	var marks []time.Duration
	var lastAck, lastUnanswered time.Duration
	for i := range h.Ops {
		op := &h.Ops[i]
		conn := &h.Conns[op.Conn]
		if !op.Request.Op.IsWrite() || conn.Client.Workload == history.Harness {
			continue
		}
		switch op.Outcome {
		case history.OK:
			marks = append(marks, op.Return)
			lastAck = max(lastAck, op.Return)
		case history.Unknown:
			lastUnanswered = max(lastUnanswered, op.Call, conn.Closed)
		}
	}
	slices.Sort(marks)
	if lastUnanswered > lastAck {
		end := h.Healed
		if end < lastUnanswered {
			end = h.End
		}
		marks = append(marks, end)
	}
	return marks
}

// longestGap is the longest wait for the next mark from any moment between from and to.
func longestGap(marks []time.Duration, from, to time.Duration) time.Duration {
	var longest time.Duration
	next, _ := slices.BinarySearch(marks, from)
	for at := from; next < len(marks) && at <= to; next++ {
		longest = max(longest, marks[next]-at)
		at = marks[next]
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
