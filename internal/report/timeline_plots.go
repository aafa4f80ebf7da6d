package report

import (
	"math"
	"time"

	"github.com/zabotage/zabotage/history"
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

const (
	finestStep = 10 * time.Millisecond
	// Latencies are counted in bins that each end 12% above the last, from 1 µs to 100 s.
	binsPerDecade = 20
	latencyBins   = 8 * binsPerDecade
)

// interval is what ended in one stretch of time.
type interval struct {
	reads, writes, refused, unknown int
	latencies                       [latencyBins]uint32
}

// plotter counts in intervals of a power of ten, of which any round step that the run's end may call for is a multiple.
type plotter struct {
	step       time.Duration
	intervals  []*interval
	operations int
}

// add counts an operation when it ended, so that an outage shows as a gap.
// It leaves out the final reads, whose burst would flatten all else.
func (p *plotter) add(a action) {
	if a.op == nil || a.isPing() || a.conn.Client.Workload == history.Harness && a.conn.Client.App == "" {
		return
	}
	for a.until/p.step > 10*maxIntervals {
		p.coarsen(10 * p.step)
	}
	in := p.at(int(a.until / p.step))
	p.operations++
	switch {
	case a.op.Outcome == history.Unknown:
		in.unknown++
		return
	case a.op.Outcome == history.Failed:
		in.refused++
	case a.op.Request.Op.IsWrite():
		in.writes++
	default:
		in.reads++
	}
	in.latencies[min(int(binsPerDecade*math.Log10(float64(max((a.until-a.at).Microseconds(), 1)))), latencyBins-1)]++
}

func (p *plotter) at(index int) *interval {
	for len(p.intervals) <= index {
		p.intervals = append(p.intervals, new(interval))
	}
	return p.intervals[index]
}

func (p *plotter) coarsen(step time.Duration) {
	fine, each := p.intervals, int(step/p.step)
	p.step, p.intervals = step, nil
	for i, part := range fine {
		in := p.at(i / each)
		in.reads, in.writes, in.refused, in.unknown = in.reads+part.reads, in.writes+part.writes, in.refused+part.refused, in.unknown+part.unknown
		for bin, count := range &part.latencies {
			in.latencies[bin] += count
		}
	}
}

func (p plotter) plots(end time.Duration) plots {
	p.coarsen(max(p.step, plotStep(end, min(max(p.operations/operationsPerInterval, minIntervals), maxIntervals))))
	p.at(int(end / p.step))
	all := plots{Step: p.step.Seconds()}
	for _, in := range p.intervals {
		all.Reads, all.Writes = append(all.Reads, float64(in.reads)/all.Step), append(all.Writes, float64(in.writes)/all.Step)
		all.Refused, all.Unknown = append(all.Refused, float64(in.refused)/all.Step), append(all.Unknown, float64(in.unknown)/all.Step)
		all.Median, all.P99 = append(all.Median, in.percentile(50)), append(all.P99, in.percentile(99))
	}
	return all
}

// percentile is the middle of its bin, in seconds.
func (in *interval) percentile(percent int) float64 {
	below := (in.reads + in.writes + in.refused) * percent / 100
	for bin, count := range &in.latencies {
		if below -= int(count); below < 0 {
			return math.Round(math.Pow(10, (float64(bin)+0.5)/binsPerDecade)) / 1e6
		}
	}
	return 0
}

// plotStep is the shortest round interval that is long enough.
func plotStep(length time.Duration, intervals int) time.Duration {
	for power := finestStep; ; power *= 10 {
		for _, step := range []time.Duration{power, 2 * power, 5 * power} {
			if int(length/step) <= intervals {
				return step
			}
		}
	}
}
