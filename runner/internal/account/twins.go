package account

import (
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

// twinOf is an earlier leader of the same epoch, if there was one.
func (s *succession) twinOf(r *reign) *reign {
	return s.latest(func(other *reign) bool { return other.index < r.index && other.epoch == r.epoch })
}

// twins tells of an epoch that was led twice before the violation, so that its zxids name two histories.
func (c *inquiry) twins() *result.Account {
	if c.run.Nodes == 1 {
		return nil // a standalone Apache never changes its epoch
	}
	repeats := slices.DeleteFunc(slices.Clone(c.reigns), func(r *reign) bool { return r.elected > c.violation.At || c.twinOf(r) == nil })
	if len(c.loss) > 0 && len(repeats) > 1 {
		// Of several, only those that gave out the two zxids are known to bear on the loss.
		repeats = slices.DeleteFunc(repeats, func(r *reign) bool {
			return !slices.ContainsFunc(c.loss, func(op *history.Op) bool { return c.ordererOf(op) == r })
		})
	}
	if len(repeats) == 0 {
		return nil
	}
	second := repeats[len(repeats)-1]
	first := c.twinOf(second)
	var s story
	s.say("At %s node %d began to lead epoch %d, with a log that ended at %v.", clock(first.at), first.node, first.epoch, first.last)
	steps := []milestone{first.milestone}
	var forgot []int
	for node := 1; node <= c.run.Nodes; node++ {
		start := c.milestones.of(node, first.elected, second.at).latest(started)
		if start != nil && start.knowsAccepted && start.accepted < first.epoch && c.servedUnder(node, start.at) == first {
			forgot, steps = append(forgot, node), append(steps, *start)
		}
	}
	if len(forgot) > 0 {
		s.say("Having served in it, %s started again with an older accepted epoch.", nodeList(forgot))
	}
	s.say("At %s node %d won an election%s, with a log that ended at %v, and went on to lead epoch %d too.",
		clock(second.elected), second.node, c.during(second.node, second.elected), second.last, second.epoch)
	s.say("From then on a zxid of that epoch could name two transactions.")
	told := s.account(second.elected, second.node)
	told.Steps = deciding(append(steps, second.milestone)...)
	return told
}
