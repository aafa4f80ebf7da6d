// Package clock skews the time that one server sees, and never the machine's.
// A Channel does it for the built-in server, which cooperates, and a Patcher for any other.
package clock

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/cluster"
)

// Skewer controls a server's clock, across its restarts.
type Skewer interface {
	Set(skew cluster.Skew) error
	// Measure is how far the running server's wall clock is from the truth, if that can be seen.
	Measure() (time.Duration, bool)
}

// model gives a skewed clock's errors at each reading of the true monotonic clock.
type model struct {
	Since time.Duration
	// Wall and Monotonic are the errors at Since.
	Wall, Monotonic time.Duration
	DriftPPM        int64
}

const million = 1_000_000

func (m model) drift(now time.Duration) time.Duration {
	elapsed, ppm := now-m.Since, time.Duration(m.DriftPPM)
	return elapsed/million*ppm + elapsed%million*ppm/million // in two parts, so that it cannot overflow
}

// with returns the model that follows m at now. Its monotonic clock carries on from m's, or from later.
func (m model) with(skew cluster.Skew, now time.Duration) model {
	return model{
		Since:     now,
		Wall:      skew.Offset,
		Monotonic: m.Monotonic + m.drift(now) + max(skew.Offset-m.Wall, 0),
		DriftPPM:  max(skew.DriftPPM, -million),
	}
}

// trueMonotonic is the kernel's clock, which all processes share.
func trueMonotonic() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano())
}
