package account

import (
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

// loneLoss says what is known of a lost write that every leader's log had room for.
func (c *inquiry) loneLoss() *result.Account {
	if len(c.loss) == 0 || !isAcknowledged(c.loss[0]) {
		return nil
	}
	write, finder := c.loss[0], c.loss[len(c.loss)-1]
	orderer := c.ordererOf(write)
	if orderer == nil {
		return nil
	}
	var s story
	node := c.conns[finder.Conn].Node
	s.say("Write %v was acknowledged at %s while node %d led, and at %s node %d answered as if it had never been made.",
		write.Reply.Zxid, clock(write.Return), orderer.node, clock(finder.Return), node)
	moment := finder.Return
	missed, leader := c.failedCatchUp(node, write, finder)
	if missed == nil {
		if c.latest(func(r *reign) bool {
			return r.index > orderer.index && r.elected <= finder.Return && r.keeps(orderer) < write.Reply.Zxid
		}) == nil {
			s.say("No leader had by then taken office with a log that ended before it.")
		}
		s.say("The logs do not show where it was lost.")
	} else {
		moment = missed.at
		s.say("At %s node %d %s, from %v, which is before that write. Its leader, node %d, had a log that went past it.",
			clock(missed.at), node, missed.step, missed.last, leader.node)
		s.say("It had no other start or catch-up until it answered.")
	}
	told := s.account(moment, node)
	for _, m := range c.milestones.of(node, write.Call, finder.Return) {
		if m.step == started || m.step.catchesUp() || m.step == leads {
			told.Steps = append(told.Steps[max(len(told.Steps)-maxSteps+1, 0):], result.Step{At: seconds(m.at), Node: node, Text: m.String(), Deciding: missed != nil && m == *missed})
		}
	}
	return told
}

// failedCatchUp is the only catch-up that can have left a node without a write, if there is just one, and the leader that served it.
func (c *inquiry) failedCatchUp(node int, write, finder *history.Op) (*milestone, *reign) {
	if c.trails[node].latest(jumped) != nil {
		return nil, nil // its log would have shown the gap
	}
	lacksIt := func(m milestone) bool { return m.step.catchesUp() && m.knowsLast && m.last < write.Reply.Zxid }
	own := c.milestones.of(node, write.Call, finder.Return)
	i := slices.IndexFunc(own, lacksIt)
	if i < 0 || slices.ContainsFunc(own[i+1:], func(m milestone) bool { return m.step == started || m.step.catchesUp() }) {
		return nil, nil
	}
	joined := slices.IndexFunc(own[i:], func(m milestone) bool { return m.step == follows })
	if joined < 0 {
		return nil, nil
	}
	for _, r := range c.reigns {
		// A leader that got the write by catching up may have passed on a gap of its own.
		if r.epoch == own[i+joined].epoch && !slices.ContainsFunc(c.milestones.of(r.node, write.Call, r.at), lacksIt) {
			return &own[i], r
		}
	}
	return nil, nil
}
