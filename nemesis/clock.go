package nemesis

import (
	"cmp"
	"fmt"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
)

const (
	ppmPerPercent = 10_000
	// slowestDrift and fastestDrift bound a clock's drift, in percent.
	slowestDrift, fastestDrift = -90, 1000
)

var clockKind = kind{
	KindInfo: KindInfo{
		Kind: Clock, Description: "Makes the clock that a server sees jump, drift or strobe.",
		Shapes: []Shape{Jump, Drift, Strobe}, Keys: []string{"for", "offset", "percent", "flap"}, needs: cluster.ClockControl,
	},
	validate: validateSkew, shapes: skewShapes, draw: drawSkew, apply: newSkew,
}

func validateSkew(v *validator, f Fault) {
	switch {
	case f.Percent < slowestDrift || f.Percent > fastestDrift:
		v.report("percent", "a clock's drift must be from %d to %d percent, not %d", slowestDrift, fastestDrift, f.Percent)
	case f.Percent != 0 && (f.Shape == Jump || f.Shape == Strobe), (f.Percent != 0 || f.Shape == Drift) && (!f.Offset.IsZero() || !f.Flap.IsZero()),
		f.Shape == Jump && !f.Flap.IsZero():
		v.report("", "a jump takes offset, a strobe takes offset and flap, and a drift takes percent: use a fault for each")
	}
}

func skewShapes(_ Ensemble, f Fault) []Shape {
	switch {
	case f.Percent != 0:
		return []Shape{Drift}
	case !f.Flap.IsZero():
		return []Shape{Strobe}
	case f.Offset.IsZero():
		return nil
	case f.Shape == AnyShape:
		return []Shape{Jump, Strobe}
	}
	return []Shape{Jump}
}

func drawSkew(d drawer, f Fault) Fault {
	if f.Shape == Drift {
		if f.Percent == 0 {
			f.Percent = pick(d, []int{-50, -25, -10, 10, 25, 50, 100})
		}
		return f
	}
	if f.Shape == Strobe {
		f.Flap = cmp.Or(f.Flap, Range{d.Tick / 2, 2 * d.Tick})
	}
	if f.Offset.IsZero() {
		// From a tick to past the longest session, with small jumps as likely as large ones.
		size := d.Tick << d.rng.IntN(6)
		f.Offset = Exactly(d.between(Range{size, 2 * size}) * pick(d, []time.Duration{-1, 1}))
	}
	return f
}

// skew is a clock that jumps, drifts or, by flapping, strobes.
type skew struct {
	*Nemesis
	skew    cluster.Skew
	began   time.Duration
	strobes bool
	// seen is the first measurement that showed the fault. Nemesis.mu guards it.
	seen string
}

func newSkew(f *activeFault) (effect, string) {
	s := &skew{Nemesis: f.player.Nemesis, began: f.player.sched.Now(), strobes: !f.Flap.IsZero()}
	if f.Shape == Drift {
		s.skew.DriftPPM = int64(f.Percent) * ppmPerPercent
		return s, fmt.Sprintf("drift %+d%%", f.Percent)
	}
	s.skew.Offset = f.Offset.Min
	detail := fmt.Sprintf("%s %s", f.Shape, signed(f.Offset.Min))
	if f.Shape == Strobe {
		detail += " every " + f.Flap.String()
	}
	return s, detail
}

func (s *skew) describe() history.Effect {
	return history.Effect{ClockOffset: s.skew.Offset, ClockDriftPPM: s.skew.DriftPPM, Strobes: s.strobes}
}

func (s *skew) begin(nodes []int) error {
	return s.each(nodes, func(n *node) error {
		if err := n.setSkew(&s.skew, true); err != nil {
			return err
		}
		if s.skew.Offset != 0 {
			s.measure(n)
		}
		return nil
	})
}

func (s *skew) end(nodes []int) error {
	return s.each(nodes, func(n *node) error {
		s.measure(n)
		return n.setSkew(&s.skew, false)
	})
}

// measure takes the fault to have bitten if the server's own clock is off by at least half of what it should be.
func (s *skew) measure(n *node) {
	seen := false
	s.locked(func() { seen = s.seen != "" })
	if down, paused := n.held(); seen || down || paused {
		return
	}
	expected := s.skew.Offset + (s.sched.Now()-s.began)/1_000_000*time.Duration(s.skew.DriftPPM)
	off, ok := s.cluster.MeasureClock(s.context(), n.id)
	if ok && expected != 0 && (off < 0) == (expected < 0) && off.Abs() >= expected.Abs()/2 {
		s.locked(func() { s.seen = fmt.Sprintf("node %d's clock was off by %s", n.id, signed(off)) })
	}
}

func (s *skew) evidence() (bool, string) {
	if s.seen == "" {
		return false, "no running server's clock was seen to be off"
	}
	return true, s.seen
}
