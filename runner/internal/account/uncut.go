package account

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

// Apache logs where a follower is to cut its log, and then how far the tree goes that it loads again.
var cutOrReload = regexp.MustCompile(`(Truncating log to get in sync with the leader|Snapshot loaded in .* highest zxid is) (0x\w+)`)

// uncut tells of servers that differ because one kept what its leader had it cut from its log.
func (c *inquiry) uncut() *result.Account {
	diverged := func(v checker.Violation) bool { return v.Rule == "servers-diverged" }
	differ := slices.ContainsFunc(c.run.Violations, func(v checker.Violation) bool { return diverged(v) || slices.ContainsFunc(v.Consequences, diverged) })
	answered := func(node int, since time.Duration) bool {
		return slices.ContainsFunc(c.proof, func(op *history.Op) bool { return op.Answered() && op.Return > since && c.conns[op.Conn].Node == node })
	}
	if !slices.Contains([]string{"durability", "linearizability", "reads"}, c.violation.Check) && !diverged(c.violation) {
		return nil
	}
	type cut struct {
		at time.Duration
		to zk.Zxid
	}
	ordered := map[int]cut{}
	for node, line := range c.logs {
		groups := cutOrReload.FindStringSubmatch(line.Text)
		if groups == nil || line.At > c.violation.At {
			continue
		}
		number, _ := strconv.ParseUint(groups[2], 0, 64)
		zxid := zk.Zxid(number)
		if groups[1][0] == 'T' {
			ordered[node] = cut{line.At, zxid}
			continue
		}
		order, pending := ordered[node]
		delete(ordered, node)
		if !pending || zxid <= order.to || !differ && !answered(node, order.at) || c.milestones.of(node, order.at, line.At).latest(started) != nil {
			continue
		}
		var s story
		if won := c.milestones.of(node, 0, order.at).latest(elected); won != nil && won.last == zxid {
			s.say("At %s node %d won an election, with a log that ended at %v.", clock(won.at), node, zxid)
		}
		s.say("At %s node %d was told to cut its log back to %v.", clock(order.at), node, order.to)
		s.say("It then loaded its snapshot, which went up to %v, and so kept transactions that its leader did not have.", zxid)
		return s.account(order.at, node)
	}
	return nil
}
