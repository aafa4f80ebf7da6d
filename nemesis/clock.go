package nemesis

import (
	"fmt"
	"time"

	"github.com/zabotage/zabotage/cluster"
)

const (
	ppmPerPercent = 10_000
	// slowestDrift and fastestDrift bound a clock's drift, in percent.
	slowestDrift, fastestDrift = -90, 1000
)

// skew is a clock that jumps, drifts or, by flapping, strobes.
type skew struct {
	*Nemesis
	skew  cluster.Skew
	began time.Duration
	// seen is the first measurement that showed the fault. Nemesis.mu guards it.
	seen string
}

func newSkew(n *Nemesis, f Fault) (*skew, string) {
	s := &skew{Nemesis: n, began: n.sched.Now()}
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
