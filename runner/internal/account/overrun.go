package account

import (
	"slices"

	"github.com/zabotage/zabotage/result"
)

// overrun tells of a leader whose own log left the order of its zxids. No two zxids can be compared after that, so it names no cause.
func (c *inquiry) overrun() *result.Account {
	for _, r := range c.reigns {
		after := c.milestones.of(r.node, r.at+1, c.violation.At)
		if len(after) == 0 || !after[0].knowsLast || !r.byZabd || c.latest(func(other *reign) bool { return other != r && other.epoch == r.epoch }) != nil {
			continue
		}
		end := after[0]
		var s story
		s.say("Node %d led epoch %d, and at %s its log ended at %v", r.node, r.epoch, clock(end.at), end.last)
		further := slices.IndexFunc(c.milestones, func(m milestone) bool { return m.knowsLast && m.last.Epoch() == r.epoch && m.last > end.last })
		switch {
		case end.last.Epoch() > r.epoch:
			s[0] += ", which is beyond that epoch."
		case end.step == looking && further >= 0 && end.last.Epoch() == r.epoch:
			s[0] += "."
			s.say("Yet it had given out %v, as node %d had that.", c.milestones[further].last, c.milestones[further].node)
		default:
			continue
		}
		s.say("Its zxids are thus out of order, so the logs do not show which node lost what.")
		told := s.account(end.at, r.node)
		told.Steps = deciding(r.milestone, end)
		return told
	}
	return nil
}
