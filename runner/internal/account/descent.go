package account

import (
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// departure is a line which shows a tree leaving the history that the leaders ordered:
// a jump that no leader made, service with a transaction that the leader lacks, or a snapshot that changed on the way.
type departure struct {
	milestone
	// against is the leader whose history it left, and source the making of the snapshot.
	against *reign
	source  milestone
	// skipped are the acknowledged writes that a jump passed over.
	skipped writes
	// touches says that one of those was on the violation's path.
	touches bool
}

// findDepartures goes through every node's trail.
func (c *inquiry) findDepartures() map[milestone]*departure {
	opening := map[zk.Epoch]zk.Zxid{}
	for _, trail := range c.trails {
		for _, m := range trail {
			if first, seen := opening[m.tree.Epoch()]; m.step == jumped && (!seen || m.tree < first) {
				opening[m.tree.Epoch()] = m.tree
			}
		}
	}
	found := map[milestone]*departure{}
	for node, trail := range c.trails {
		for i, m := range trail {
			switch m.step {
			case jumped:
				r := c.orderer(node, m.at, m.tree)
				opens := func(r *reign) bool {
					return r.epoch == m.tree.Epoch() && r.last == m.last && (m.tree == opening[r.epoch] || m.tree.Counter() == 1)
				}
				if r != nil && r.byZabd && c.latest(opens) == nil {
					found[m] = &departure{milestone: m, against: r}
				}
			case follows:
				r, orderer := c.servedUnder(node, m.at), c.orderer(node, m.at, m.tree)
				if r != nil && orderer != nil && orderer.byZabd && r.epoch == m.epoch && r.keeps(orderer) < m.tree {
					found[m] = &departure{milestone: m, against: r}
				}
			case loaded:
				if from, j := c.sourceOf(node, i); j >= 0 && c.trails[from][j].digest != m.digest {
					found[m] = &departure{milestone: m, source: c.trails[from][j]}
				}
			default:
			}
		}
	}
	return found
}

// sourceOf is the place in a trail where the snapshot was made that a node loaded, or -1.
func (c *inquiry) sourceOf(node, i int) (from, j int) {
	trail := c.trails[node]
	if i > 0 && trail[i-1].step == bySnap {
		leader := c.trails[trail[i-1].leader]
		// The leader's line may reach the harness a moment late.
		for j := c.before(trail[i-1].leader, trail[i].at+time.Second) - 1; j >= 0; j-- {
			if leader[j].step == sent && leader[j].tree == trail[i].tree {
				return leader[j].node, j
			}
		}
	}
	for j := i - 1; j >= 0; j-- {
		if m := trail[j]; m.tree == trail[i].tree && (m.step == saved || m.step == loaded && j > 0 && trail[j-1].step == bySnap) {
			return node, j
		}
	}
	return 0, -1
}

// before is how much of a node's trail lies up to a moment.
func (c *inquiry) before(node int, at time.Duration) int {
	return sort.Search(len(c.trails[node]), func(i int) bool { return c.trails[node][i].at > at })
}

// descent is the lines that made the tree which a node had at a moment, oldest first. It follows snapshots back to where they were made.
func (c *inquiry) descent(node int, at time.Duration) (all milestones) {
	for i := c.before(node, at) - 1; i >= 0; i-- {
		m := c.trails[node][i]
		if m.step == loaded && slices.Contains(all, m) {
			break
		}
		if all = append(all, m); m.step == loaded {
			node, i = c.sourceOf(node, i)
			i++
		} else if m.step == jumped && m.last == 0 || m.step == started && m.tree == 0 {
			break
		}
	}
	slices.Reverse(all)
	return all
}

// departuresOf are those in the descent of a node's tree.
func (c *inquiry) departuresOf(node int, at time.Duration) (some []*departure) {
	for _, m := range c.descent(node, at) {
		if d := c.departures[m]; d != nil {
			some = append(some, c.firstOfItsKind(d))
		}
	}
	return some
}

// firstOfItsKind goes back to where a jump was first made. A log with a flaw repeats it at each start, and on each node that copies it.
func (c *inquiry) firstOfItsKind(d *departure) *departure {
	if d.step != jumped {
		return d
	}
	alike := func(m milestone) bool {
		return c.departures[m] != nil && m.step == jumped && m.last == d.last && m.tree == d.tree
	}
	first := c.trails[d.node][slices.IndexFunc(c.trails[d.node], alike)]
	if joined := c.joining(first); joined != nil && joined.node != d.node {
		inherited := c.descent(joined.node, joined.at)
		if i := slices.IndexFunc(inherited, alike); i >= 0 && inherited[i].node != d.node && (inherited[i].at < first.at || inherited[i].node == joined.node) {
			return c.departures[c.trails[inherited[i].node][slices.IndexFunc(c.trails[inherited[i].node], alike)]]
		}
	}
	return c.departures[first]
}

// joining is the leader under which a node served at a line, or next did.
func (c *inquiry) joining(m milestone) *reign {
	if own := c.milestones.of(m.node, 0, m.at); len(own) > 0 && (own[len(own)-1].step == follows || own[len(own)-1].step == leads) && !c.inBoot(m) {
		return c.servedUnder(m.node, m.at)
	}
	if i := slices.IndexFunc(c.terms[m.node], func(t term) bool { return t.from >= m.at }); i >= 0 {
		return c.terms[m.node][i].under
	}
	return nil
}

// inBoot reports whether a line came as its node read its own disk.
func (c *inquiry) inBoot(m milestone) bool {
	trail := c.trails[m.node]
	for _, next := range trail[slices.Index(trail, m)+1:] {
		if next.step != jumped || next.last < m.tree {
			return next.step == started && next.tree >= m.tree && next.at-m.at < time.Second
		}
	}
	return false
}
