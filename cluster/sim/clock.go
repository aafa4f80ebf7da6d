package sim

import (
	"context"
	"math/bits"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
)

const (
	million = 1_000_000
	// wallStartMillis is the Unix time at which every run begins.
	wallStartMillis = 1_700_000_000_000
)

// clock is a machine's two clocks. They run at one rate, which holds from since on.
type clock struct {
	naturalOffset time.Duration
	naturalPPM    int64
	skew          cluster.Skew
	// The monotonic clock read monotonic at the true time since.
	since, monotonic time.Duration
}

func newClock(d dice) clock {
	return clock{
		naturalOffset: d.within(Span{-cluster.HealthyOffset, cluster.HealthyOffset}),
		naturalPPM:    d.Int64N(2*cluster.HealthyDriftPPM+1) - cluster.HealthyDriftPPM,
		monotonic:     d.upTo(time.Hour),
	}
}

// rate is in millionths. It is bounded so that the clock moves, and scaling cannot overflow.
func (c *clock) rate() int64 {
	return min(max(million+c.naturalPPM+c.skew.DriftPPM, million/100), 100*million)
}

func scale(d time.Duration, by, over int64) time.Duration {
	high, low := bits.Mul64(uint64(d), uint64(by))
	quotient, _ := bits.Div64(high, low, uint64(over))
	return time.Duration(quotient)
}

func (c *clock) elapsed(now time.Duration) time.Duration {
	return scale(now-c.since, c.rate(), million)
}

func (c *clock) read(now time.Duration) server.Time {
	elapsed := c.elapsed(now)
	wall := c.since + elapsed + c.naturalOffset + c.skew.Offset
	return server.Time{Monotonic: c.monotonic + elapsed, WallMillis: wallStartMillis + wall.Milliseconds()}
}

// when is the true time by which the monotonic clock reads at least monotonic, or else a day away.
func (c *clock) when(now, monotonic time.Duration) time.Duration {
	wait := min(max(monotonic-c.monotonic-c.elapsed(now), 0), 24*time.Hour)
	return now + scale(wait+1, million, c.rate()) + 1
}

// SetClock replaces the node's skew, which outlives its restarts.
func (c *Cluster) SetClock(_ context.Context, node int, skew cluster.Skew) error {
	m, err := c.machine(node)
	if err != nil {
		return err
	}
	c.progress.disturbed()
	k := &m.clock
	k.monotonic += k.elapsed(c.now()) + max(0, skew.Offset-k.skew.Offset)
	k.since, k.skew = c.now(), skew
	if m.process != nil {
		m.process.upsetAt = c.now()
		m.process.turnBy(c.now())
	}
	return nil
}

// MeasureClock is how far a skew has taken the running server's wall clock from the truth.
func (c *Cluster) MeasureClock(_ context.Context, node int) (time.Duration, bool) {
	m, err := c.machine(node)
	if err != nil || m.process == nil {
		return 0, false
	}
	skewOnly := clock{skew: m.clock.skew, since: m.clock.since}
	return skewOnly.skew.Offset + skewOnly.elapsed(c.now()) - (c.now() - skewOnly.since), true
}
