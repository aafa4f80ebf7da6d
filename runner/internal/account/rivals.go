package account

import (
	"slices"

	"github.com/zabotage/zabotage/result"
)

// rivals tells of a loss that goes back to two histories which were both carried on. Any later election only continues one of the two.
func (c *inquiry) rivals() *result.Account {
	if len(c.loss) == 0 {
		return nil
	}
	older, newer := parting(c.ordererOf(c.loss[0]).ancestry(), c.ordererOf(c.loss[len(c.loss)-1]).ancestry())
	if older == nil {
		return nil
	}
	first, second := older[0], newer[0]
	heir := slices.IndexFunc(older, func(r *reign) bool { return r.lastAcknowledged > second.at })
	if heir < 0 {
		return nil
	}
	var s story
	for _, r := range []*reign{first, second} {
		s.say("At %s node %d won an election%s, with a log that ended at %v, and went on to lead epoch %d.",
			clock(r.elected), r.node, c.during(r.node, r.elected), r.last, r.epoch)
	}
	s.say("The histories forked there: at %s node %d was still acknowledging writes on the first.", clock(older[heir].lastAcknowledged), older[heir].node)
	told := s.account(second.elected, second.node)
	// A leader may do without whatever was never committed, and only what clients were told of is known to have been.
	switch {
	case second.last > first.last && first.lacks.count+first.undoes.count > 0:
		s.say("Node %d lacked transactions that clients had been told of.", first.node)
		told = s.account(first.elected, first.node)
	case second.last > first.last || !c.committed(first) || !c.committed(second):
		s.say("The logs do not show which leader had no right to its history.")
		told = s.account(second.elected, slices.Compact([]int{first.node, second.node})...)
	}
	told.Steps = deciding(first.milestone, second.milestone)
	return told
}

// committed reports whether a leader is known to have committed a transaction of its own. zabd logs the first.
func (c *inquiry) committed(r *reign) bool {
	trail := c.trails[r.node].of(r.node, r.at, forever)
	next := slices.IndexFunc(trail, func(m milestone) bool {
		return m.step == looking || m.step == started || m.step == jumped && m.tree.Epoch() == r.epoch
	})
	return r.lastAcknowledged > 0 || next >= 0 && trail[next].step == jumped && !c.inBoot(trail[next])
}

// parting is what is left of two ancestries without the leaders that they share. Nothing is, if one holds the other.
func parting(a, b []*reign) (older, newer []*reign) {
	for i := range min(len(a), len(b)) {
		if a[i].index < b[i].index {
			return a[i:], b[i:]
		} else if a[i] != b[i] {
			return b[i:], a[i:]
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
