package account

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

// passedOver lays an acknowledged write on the jumps that left it out.
func (c *inquiry) passedOver(op *history.Op) {
	zxid, touches := op.Reply.Zxid, changes(&op.Request, c.violation.Path)
	if touches && op.Return < c.violation.At {
		c.lastChange = max(c.lastChange, zxid)
	}
	for _, d := range c.departures {
		if d.step == jumped && d.last < zxid && zxid < d.tree {
			if orderer := c.ordererOf(op); orderer != nil && d.against.keeps(orderer) >= zxid {
				d.skipped.add(zxid, op.Return, orderer)
				d.touches = d.touches || touches
			}
		}
	}
}

// changes reports whether a write is on a path, or on a child of it.
func changes(r *zk.Request, path string) bool {
	return path != "" && (r.Path == path || r.Path[:max(strings.LastIndex(r.Path, "/"), 0)] == path) ||
		slices.ContainsFunc(r.Ops, func(part zk.Request) bool { return changes(&part, path) })
}

// skip tells of a tree that passed over the lost write.
func (c *inquiry) skip() *result.Account {
	if len(c.loss) == 0 {
		return nil
	}
	lost, finder := c.loss[0].Reply.Zxid, c.loss[len(c.loss)-1]
	for _, d := range c.departuresOf(c.conns[finder.Conn].Node, finder.Return) {
		if d.skipped.count > 0 && d.skipped.first <= lost && lost <= d.skipped.last {
			return c.tellDeparture(d, c.conns[finder.Conn].Node, finder.Return)
		}
	}
	return nil
}

// answer is a node's, to a client.
type answer struct {
	node int
	at   time.Duration
}

// astray tells how a tree that gave one of the violation's answers had left the leaders' history.
func (c *inquiry) astray() *result.Account {
	var answers []answer
	for _, op := range c.proof {
		if op.Answered() {
			answers = append(answers, answer{c.conns[op.Conn].Node, op.Return})
		}
	}
	for _, e := range c.events {
		answers = append(answers, answer{c.conns[e.Conn].Node, e.At})
	}
	told := c.nearestAstray(answers)
	if told == nil || len(c.loss) == 0 || !c.loss[0].Answered() {
		return told
	}
	// The write may have been acknowledged from a tree that had gone its own wrong way.
	for _, d := range c.departuresOf(c.conns[c.loss[0].Conn].Node, c.loss[0].Return) {
		if len(told.Nodes) == 1 && d.node != told.Nodes[0] {
			told.Text += fmt.Sprintf(" Node %d's tree had left that history too, at %s, and the logs do not show which of the two lost the write.", d.node, clock(d.at))
			break
		}
	}
	return told
}

// misled tells of a tree that had left that history and gave other answers, which the checks may have believed.
// They judge with hindsight, so it may have done so after the violation, if it left from a zxid that came before.
func (c *inquiry) misled() *result.Account {
	var answers []answer
	for conn, at := range c.lastAnswers {
		answers = append(answers, answer{c.conns[conn].Node, at})
	}
	return c.nearestAstray(answers)
}

// nearestAstray tells of the answer nearest to the violation that came from such a tree.
func (c *inquiry) nearestAstray(answers []answer) *result.Account {
	if len(c.departures) == 0 {
		return nil
	}
	slices.SortFunc(answers, func(a, b answer) int {
		return cmp.Or(cmp.Compare((a.at-c.violation.At).Abs(), (b.at-c.violation.At).Abs()), cmp.Compare(a.at, b.at), a.node-b.node)
	})
	for _, a := range answers {
		found := slices.DeleteFunc(c.departuresOf(a.node, a.at), func(d *departure) bool {
			return d.at > c.violation.At && (d.step != jumped || d.last > c.newest)
		})
		if len(found) == 0 {
			continue
		}
		// A later write may have mended what an earlier departure did, and clients soon notice a new one.
		i := slices.IndexFunc(found, func(d *departure) bool { return d.touches || d.step == loaded && d.tree >= c.lastChange })
		if i < 0 {
			i = len(found) - 1
		}
		return c.tellDeparture(found[i], a.node, a.at)
	}
	return nil
}

// tellDeparture goes on to the answer that a node gave at a moment from that tree.
func (c *inquiry) tellDeparture(d *departure, node int, at time.Duration) *result.Account {
	var s story
	var steps []milestone
	switch d.step {
	case loaded:
		steps = []milestone{d.source}
		s.say("At %s node %d %s of its tree at %v.", clock(d.source.at), d.source.node, d.source.step, d.tree)
		s.say("At %s node %d loaded it%s, and got another tree: the digest was %016x, and had been %016x.",
			clock(d.at), d.node, c.afterStop(d.milestone), d.digest, d.source.digest)
	case follows:
		steps = append(c.tellRun(&s, d, d.tree), d.against.milestone)
		s.say("At %s node %d began to serve with %v applied. Its leader, node %d, never had that transaction: it had taken office at %v.",
			clock(d.at), d.node, d.tree, d.against.node, d.against.last)
	default:
		steps = c.tellJump(&s, d)
	}
	if node != d.node {
		s.say("That passed to node %d, which answered a client from such a tree at %s.", node, clock(at))
	} else {
		s.say("At %s it answered a client from that tree.", clock(at))
	}
	told := s.account(d.at, d.node)
	told.Steps = deciding(append(steps, d.milestone)...)
	return told
}

func (c *inquiry) tellJump(s *story, d *departure) (steps []milestone) {
	if w := d.skipped; w.count > 0 {
		subject, _ := w.subject()
		s.say("%s acknowledged by %s while node %d led.", subject, clock(w.until), w.orderedBy.node)
	}
	steps = c.tellRun(s, d, d.last)
	jump := fmt.Sprintf("At %s node %d applied %v straight after %v", clock(d.at), d.node, d.tree, d.last)
	if c.inBoot(d.milestone) {
		jump += ", as it read its log" + c.afterStop(d.milestone)
	}
	if orderer := c.orderer(d.node, d.at, d.last); orderer != nil && d.against.keeps(orderer) < d.last {
		s.say("%s. The latter is not in the history of epoch %d, which node %d began to lead at %v.", jump, d.against.epoch, d.against.node, d.against.last)
		return append(steps, d.against.milestone)
	}
	s.say("%s, and so left out what its leader had between them.", jump)
	return steps
}

// tellRun tells of the catch-up that led to a departure from a zxid: a cut that should have removed it, a snapshot, or a DIFF from there.
func (c *inquiry) tellRun(s *story, d *departure, from zk.Zxid) (steps []milestone) {
	trail := c.trails[d.node]
	trail = trail[:slices.Index(trail, d.milestone)]
	cutsIt := func(m milestone) bool { return m.step == byTrunc && m.last >= from && m.last.Epoch() == from.Epoch() }
	wasCut := slices.ContainsFunc(trail, cutsIt)
	for i, m := range slices.Backward(trail) {
		cuts, loads := cutsIt(m), m.step == bySnap && i+1 < len(trail) && trail[i+1].step == loaded
		if !cuts && (wasCut || !m.step.catchesUp() || m.last != from) && (!loads || trail[i+1].tree != from) {
			continue
		}
		steps = []milestone{m}
		switch {
		case cuts:
			s.say("At %s node %d was told by node %d to cut its log back from %v.", clock(m.at), m.node, m.leader, m.last)
		case loads:
			s.say("At %s node %d took a snapshot from node %d, which held the tree at %v.", clock(m.at), m.node, m.leader, trail[i+1].tree)
		case m.step == bySnap:
			s.say("At %s node %d began to take a snapshot from node %d, with its log up to %v, and never loaded it.", clock(m.at), m.node, m.leader, m.last)
		default:
			s.say("At %s node %d %s from node %d, with its log up to %v.", clock(m.at), m.node, m.step, m.leader, m.last)
		}
		if later := trail[i+1:].latest(byDiff); later != nil && m.step == bySnap {
			steps = append(steps, *later)
			s.say("At %s it %s, as if its log went up to %v.", clock(later.at), later.step, later.last)
		}
		break
	}
	return steps
}

// afterStop names the fault that had a node start again, as an aside, if a line came as it did.
func (c *inquiry) afterStop(m milestone) string {
	if f := c.lastFault(m.node, 0, m.at, stops...); f != nil && c.inBoot(m) {
		return fmt.Sprintf(" after the %s at %.2f s", f.Kind, f.Start)
	}
	return ""
}

// deciding pictures an account that rests on a few lines.
func deciding(lines ...milestone) (steps []result.Step) {
	slices.SortStableFunc(lines, func(a, b milestone) int { return cmp.Compare(a.at, b.at) })
	for _, m := range lines {
		steps = append(steps, result.Step{At: seconds(m.at), Node: m.node, Text: m.String(), Deciding: true})
	}
	return steps
}
