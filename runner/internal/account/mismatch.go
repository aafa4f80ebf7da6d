package account

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/result"
)

// mismatch tells of an Apache server that gave one of the violation's answers after it had itself found its tree wrong.
func (c *inquiry) mismatch() *result.Account {
	for _, op := range slices.Backward(c.proof) {
		var s story
		node := c.conns[op.Conn].Node
		if steps := c.tellMismatch(&s, node, op.Return); op.Answered() && steps != nil {
			s.say("It went on, and at %s it answered a client from that tree.", clock(op.Return))
			told := s.account(steps[len(steps)-1].at, node)
			told.Steps = deciding(steps...)
			return told
		}
	}
	return nil
}

// tellMismatch tells of a node's first digest mismatch since it last took a snapshot from a leader, and of what had gone wrong with its log.
func (c *inquiry) tellMismatch(s *story, node int, until time.Duration) (steps milestones) {
	trail := c.trails[node].of(node, 0, until)
	if replaced := trail.latest(bySnap); replaced != nil {
		trail = trail.of(node, replaced.at, until)
	}
	i := slices.IndexFunc(trail, func(m milestone) bool { return m.step == mismatched })
	if i < 0 {
		return nil
	}
	found := trail[i]
	disorder := slices.IndexFunc(trail[:i+1], func(m milestone) bool { return m.step == disordered || m == found })
	if failed := trail[:disorder].latest(logFailed); failed != nil {
		steps = append(steps, *failed)
		s.say("At %s node %d %s%s.", clock(failed.at), node, failed.step, c.during(node, failed.at))
		after := trail[slices.Index(trail, *failed):i]
		if j := slices.IndexFunc(after, func(m milestone) bool { return m.step == started || m.step.catchesUp() }); j >= 0 && after[j].step != started {
			steps = append(steps, after[j])
			s.say("It did not start again from its disk: at %s it %s, from what it had in memory.", clock(after[j].at), after[j].step)
		}
	}
	if m := trail[disorder]; m != found {
		steps = append(steps, m)
		s.say("At %s node %d %s, so that its log was out of order.", clock(m.at), node, m)
	}
	reading := ""
	if found.onMain {
		reading = ", as it read its own disk,"
	}
	s.say("At %s%s node %d found that its tree at %v was not the one that the leader had had.", clock(found.at), reading, node, found.tree)
	return append(steps, found)
}
