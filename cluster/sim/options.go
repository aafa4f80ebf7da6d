package sim

import (
	"cmp"
	"math/rand/v2"
	"time"
)

// Options describe the simulated machines when no fault is in place. The zero
// value is like containers on one host with a solid-state disk.
type Options struct {
	// Latency is the time that a packet takes one way. Each pair of machines draws its own part of the span.
	Latency Span
	// Retransmit is the wait before a lost packet is sent again. It doubles, up to eight times this.
	Retransmit time.Duration
	// SyncTime is the time that an fsync takes. Each disk draws its own part of the span.
	SyncTime Span
	// TurnTime is the longest that a server is busy after a turn, while its next batch gathers.
	TurnTime time.Duration
	// SplitPercent is the chance that a write arrives in pieces, cut at any byte.
	SplitPercent int
	// SpikePercent is the chance that a packet or an fsync takes up to ten times its usual time.
	SpikePercent int
	// ReflexSteps is how many effects and file-system calls may pass between a trigger and its reflex.
	ReflexSteps int
	// Inspect adds what no history records: a client that knows zabd's exact answers to logins and odd
	// requests, circumstances that no fault brings about, and tryouts on other ensembles after the run.
	Inspect bool
	// NoInvariants stops the watch on the servers' insides, so that only what clients see is judged.
	NoInvariants bool
	// Limit, if set, is the virtual time after which Run gives up.
	Limit time.Duration
}

// Span is a length of time that is drawn evenly from Min to Max.
type Span struct{ Min, Max time.Duration }

func (o Options) withDefaults() Options {
	o.Latency = cmp.Or(o.Latency, Span{100 * time.Microsecond, time.Millisecond})
	o.SyncTime = cmp.Or(o.SyncTime, Span{500 * time.Microsecond, 5 * time.Millisecond})
	o.Retransmit = cmp.Or(o.Retransmit, 200*time.Millisecond)
	o.TurnTime = cmp.Or(o.TurnTime, 50*time.Microsecond)
	// With no latency, a client that retries at once would stop the clock.
	o.Latency.Min = max(o.Latency.Min, time.Microsecond)
	return o
}

// dice is one stream of the seed's choices.
type dice struct{ *rand.Rand }

func newDice(seed uint64, stream int) dice {
	const golden = 0x9e3779b97f4a7c15 // spreads neighbouring seeds apart
	return dice{rand.New(rand.NewPCG(seed*golden, ^uint64(stream)*golden))}
}

func (d dice) percent(chance int) bool { return chance > 0 && d.IntN(100) < chance }

func (d dice) upTo(most time.Duration) time.Duration {
	if most <= 0 {
		return 0
	}
	return time.Duration(d.Int64N(int64(most) + 1))
}

func (d dice) within(s Span) time.Duration { return s.Min + d.upTo(s.Max-s.Min) }

// part narrows a span from above, so that some links and disks are always quicker than others.
func (d dice) part(s Span) Span { return Span{s.Min, d.within(s)} }

const spikeFactor = 10

func (d dice) spiking(s Span, chance int) time.Duration {
	usual := d.within(s)
	if d.percent(chance) {
		return usual + d.upTo((spikeFactor-1)*usual)
	}
	return usual
}

// Read makes dice a server's source of entropy.
func (d dice) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(d.Uint32())
	}
	return len(p), nil
}
