package report

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// An interval should be a few pixels wide when the whole run is in view, and hold enough operations not to show mere chance.
const (
	minIntervals          = 50
	maxIntervals          = 300
	operationsPerInterval = 40
)

// plots has one value for each Step seconds: rates per second, and latencies
// in seconds, which are zero where nothing was answered.
type plots struct {
	Step    float64   `json:"step"`
	Reads   []float64 `json:"reads"`
	Writes  []float64 `json:"writes"`
	Refused []float64 `json:"refused"`
	Unknown []float64 `json:"unknown"`
	Median  []float64 `json:"median"`
	P99     []float64 `json:"p99"`
}

// plot counts each operation when it ended, so that an outage shows as a gap.
// It leaves out the final reads, whose burst would flatten all else.
func plot(h *history.History) plots {
	step := plotStep(h.End, min(max(len(h.Ops)/operationsPerInterval, minIntervals), maxIntervals))
	intervals := int(h.End/step) + 1
	series := func() []float64 { return make([]float64, intervals) }
	p := plots{Step: step.Seconds(), Reads: series(), Writes: series(), Refused: series(), Unknown: series(), Median: series(), P99: series()}
	latencies := make([][]time.Duration, intervals)
	for i := range h.Ops {
		op := &h.Ops[i]
		if op.Request.Op == zk.OpPing || h.Conns[op.Conn].Client.Workload == history.Harness {
			continue
		}
		at := min(int(settled(h, op)/step), intervals-1)
		p.seriesOf(op)[at] += 1 / p.Step
		if op.Outcome != history.Unknown {
			// Zero would read as "no replies".
			latencies[at] = append(latencies[at], max(op.Return-op.Call, time.Microsecond))
		}
	}
	for at, times := range latencies {
		if len(times) > 0 {
			slices.Sort(times)
			p.Median[at], p.P99[at] = seconds(times[len(times)/2]), seconds(times[len(times)*99/100])
		}
	}
	return p
}

func (p *plots) seriesOf(op *history.Op) []float64 {
	switch {
	case op.Outcome == history.Unknown:
		return p.Unknown
	case op.Outcome == history.Failed:
		return p.Refused
	case op.Request.Op.IsWrite():
		return p.Writes
	default:
		return p.Reads
	}
}

// plotStep is the shortest round interval that is long enough.
func plotStep(length time.Duration, intervals int) time.Duration {
	for power := 10 * time.Millisecond; ; power *= 10 {
		for _, step := range []time.Duration{power, 2 * power, 5 * power} {
			if int(length/step) <= intervals {
				return step
			}
		}
	}
}
