package account

import (
	"slices"

	"github.com/zabotage/zabotage/result"
)

// rivals tells of a loss that goes back to two leaders who were in office at once, each with a history of its own.
// Any later election only carries on one of the two.
func (c *inquiry) rivals() *result.Account {
	if len(c.loss) == 0 {
		return nil
	}
	first, second := parting(c.ordererOf(c.loss[0]), c.ordererOf(c.loss[len(c.loss)-1]))
	if first == nil || first.lastAcknowledged < second.at {
		return nil
	}
	var s story
	for _, r := range []*reign{first, second} {
		s.say("At %s node %d won an election%s, with a log that ended at %v, and went on to lead epoch %d.",
			clock(r.elected), r.node, c.during(r.node, r.elected), r.last, r.epoch)
	}
	s.say("Both were then in office, and the histories forked: node %d was still acknowledging writes at %s.", first.node, clock(first.lastAcknowledged))
	told := s.account(second.elected, second.node)
	// The first may do without the end of the second's log only if that was never committed.
	switch dropped := first.lacks.count+first.undoes.count > 0; {
	case second.last <= first.last:
	case dropped:
		s.say("Node %d lacked transactions that clients had been told of.", first.node)
		told = s.account(first.elected, first.node)
	default:
		s.say("The logs do not show which of them had no right to lead.")
		told = s.account(second.elected, first.node, second.node)
	}
	told.Steps = deciding(first.milestone, second.milestone)
	return told
}

// parting is the first leader of each of two histories that the other does not descend from, in order of time.
// There are none if one descends from the other.
func parting(a, b *reign) (first, second *reign) {
	ours, theirs := a.ancestry(), b.ancestry()
	for i := range min(len(ours), len(theirs)) {
		if ours[i].index < theirs[i].index {
			return ours[i], theirs[i]
		} else if ours[i] != theirs[i] {
			return theirs[i], ours[i]
		}
	}
	return nil, nil
}

// ancestry is the leaders whose transactions make up a history, oldest first.
func (r *reign) ancestry() (all []*reign) {
	for ; r != nil; r = r.parent {
		all = append(all, r)
	}
	slices.Reverse(all)
	return all
}
