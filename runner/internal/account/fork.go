package account

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

// stops are the kinds of fault after which a server starts from its disk.
var stops = []string{"crash", "power-loss", "wipe", "corrupt", "restart", "disk-full", "disk-error"}

// fork tells of a leader that took office without writes that clients had been told of.
func (c *inquiry) fork() *result.Account { return c.tellFork(c.usurper()) }

// laterFork is for checks that judge with hindsight, and so may object to an answer from before the election.
func (c *inquiry) laterFork() *result.Account {
	i := slices.IndexFunc(c.reigns, func(r *reign) bool { return r.lacks.count+r.undoes.count > 0 })
	if i < 0 || len(c.loss) > 0 {
		return nil
	}
	return c.tellFork(c.reigns[i])
}

func (c *inquiry) tellFork(r *reign) *result.Account {
	if r == nil {
		return nil
	}
	f := &fork{inquiry: c, reign: r, lacks: r.lacks, deciding: map[milestone]bool{}}
	if r.lacks.count == 0 {
		f.lacks = r.undoes
	}
	told := f.tell()
	told.Steps = f.steps()
	return told
}

// usurper is that leader.
func (c *inquiry) usurper() *reign {
	if len(c.loss) == 0 {
		return c.latest(func(r *reign) bool { return r.lacks.count+r.undoes.count > 0 && r.elected <= c.violation.At })
	}
	write, finder := c.loss[0], c.loss[len(c.loss)-1]
	if r := c.firstWithout(write, finder); r != nil || !isAcknowledged(finder) {
		return r
	}
	// Where two lead at once, the write that was acknowledged first may be the newer leader's.
	return c.firstWithout(finder, write)
}

// firstWithout is the first leader since which none has had a write, as of the one under which a node gave another answer.
func (c *inquiry) firstWithout(write, answer *history.Op) (first *reign) {
	orderer, under := c.ordererOf(write), c.servedUnder(c.conns[answer.Conn].Node, answer.Return)
	if orderer == nil || under == nil {
		return nil
	}
	if shown := c.ordererOf(answer); shown != nil && shown.index > under.index && shown.epoch > under.epoch {
		under = shown // a log line can reach the harness after a reply
	}
	for i := under.index; i > orderer.index && c.reigns[i].keeps(orderer) < write.Reply.Zxid; i-- {
		if c.reigns[i].lacks.count > 0 {
			first = c.reigns[i]
		}
	}
	return first
}

type fork struct {
	*inquiry
	*reign
	story
	lacks    writes
	deciding map[milestone]bool
}

// subject is the start of a sentence about the writes, and them what stands for them later.
func (w *writes) subject() (subject, them string) {
	if w.count == 1 {
		return fmt.Sprintf("Write %v was", w.last), "it"
	}
	return fmt.Sprintf("%s, %v to %v, were", english.Plural(w.count, "write", ""), w.first, w.last), "them"
}

const forever = time.Duration(math.MaxInt64)

func (f *fork) tell() *result.Account {
	w := &f.lacks
	keepers := f.keepers()
	subject, them := w.subject()
	if subject += " acknowledged"; f.reign.lacks.count == 0 {
		subject, them = fmt.Sprintf("Transaction %v had been shown to a client", w.last), "it"
	}
	where := ""
	if holders := slices.Sorted(maps.Keys(keepers)); len(holders) > 0 {
		where = fmt.Sprintf(", and %s had %s", nodeList(holders), them)
	}
	f.say("%s by %s while node %d led%s.", subject, clock(w.until), w.orderedBy.node, where)

	cut := f.tellEarlierCuts()
	starts, nodes, when := f.tellRestarts(them, cut)
	gone := w.first
	if len(f.loss) > 0 {
		gone = min(max(gone, f.loss[0].Reply.Zxid), w.last)
	}
	// Only of the node that ordered them is it known that the stop took a copy.
	if len(starts) == f.run.Nodes && slices.Contains(nodes, w.orderedBy.node) && !slices.ContainsFunc(starts, func(m milestone) bool { return m.last >= gone }) {
		f.say("No node was left with %v.", gone)
		f.say("At %s node %d began to lead, with a log that ended at %v.", clock(f.at), f.node, f.last)
		return f.account(when, nodes...)
	}
	if len(starts) == f.run.Nodes {
		f.say("Every node had by then started without %v.", w.last)
	}
	f.tellElection(keepers)
	return f.account(f.elected, f.node)
}

// keepers are the nodes that were seen to hold all the writes, each with its last such sighting before it joined the other history.
func (f *fork) keepers() map[int]milestone {
	keepers := map[int]milestone{}
	for node := 1; node <= f.run.Nodes; node++ {
		for _, m := range f.milestones.of(node, f.lacks.from, forever) {
			if m.at >= f.elected && (node == f.node || m.step == follows || m.step == leads) {
				break
			}
			if f.lacks.held(m) == holdsAll {
				keepers[node] = m
			}
			if m.at >= f.elected && m.step.catchesUp() {
				break
			}
		}
	}
	return keepers
}

// tellEarlierCuts tells of nodes that gave up the writes for a would-be leader before this one, and returns them.
func (f *fork) tellEarlierCuts() map[int]bool {
	cut := map[int]bool{}
	var told chronicle
	for node := 1; node <= f.run.Nodes; node++ {
		own := f.milestones.of(node, f.lacks.until, f.at)
		for i, m := range own {
			if m.at > f.elected || m.step != byTrunc && m.step != bySnap || f.lacks.held(m) != holdsAll {
				continue
			}
			if next := slices.IndexFunc(own[i+1:], func(m milestone) bool { return m.knowsLast }); next >= 0 && f.lacks.missingAt(own[i+1+next]) {
				cut[node], f.deciding[m] = true, true
				told.note(m.at, "node %d %s, and was next seen with a log that ended at %v.", node, m.step, own[i+1+next].last)
			}
		}
	}
	f.story = append(f.story, told.story()...)
	return cut
}

// tellRestarts names the faults after which a node started without the writes, and returns those starts, and the last such fault.
// A node that was down before the first of them is no news, unless it is the leader.
func (f *fork) tellRestarts(them string, cut map[int]bool) (starts milestones, lastNodes []int, lastAt time.Duration) {
	byFault := map[*result.Fault]milestones{}
	for node := 1; node <= f.run.Nodes; node++ {
		start := f.startWithout(node)
		if later := f.milestones.of(node, f.at, forever); start == nil && len(later) > 0 && later[0].step == started {
			start = &later[0] // it was down at the election
		}
		if start == nil || cut[node] || !f.lacks.missingAt(*start) {
			continue
		}
		fault := f.lastFault(node, 0, min(start.at, f.at), stops...)
		if fault == nil || !f.stoppedBy(node, fault) {
			continue
		}
		if starts = append(starts, *start); fault.Start >= f.lacks.from.Seconds() || node == f.node {
			byFault[fault], f.deciding[*start] = append(byFault[fault], *start), true
		}
	}
	for _, fault := range slices.SortedFunc(maps.Keys(byFault), func(a, b *result.Fault) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), byFault[a][0].node-byFault[b][0].node)
	}) {
		lastNodes, lastAt = nil, time.Duration(fault.Start*float64(time.Second))
		without := "without " + them
		for _, m := range byFault[fault] {
			if lastNodes = append(lastNodes, m.node); f.lacks.held(m) == holdsSome {
				without = "without the last of them"
			}
			if len(byFault[fault]) == 1 && m.epoch > f.lacks.last.Epoch() {
				without = fmt.Sprintf("with epoch %d stored, but %s", m.epoch, without)
			}
		}
		f.say("At %s the fault %s hit %s, which came back %s.", clock(lastAt), describeFault(fault), nodeList(lastNodes), without)
	}
	return starts, lastNodes, lastAt
}

// stoppedBy is false if a node had come back from a fault before the writes, or had ended by itself between them and it.
func (f *fork) stoppedBy(node int, fault *result.Fault) bool {
	// In Docker a trigger's victim can be seen to be down before its fault is on record.
	const slack = 100 * time.Millisecond
	began := time.Duration(fault.Start * float64(time.Second))
	if f.milestones.of(node, began, f.lacks.from).latest(started) != nil {
		return false
	}
	return !slices.ContainsFunc(f.roles, func(r history.RoleChange) bool {
		if r.Node != node || r.Role != "down" || r.At < f.lacks.from || r.At >= began-slack {
			return false
		}
		earlier := f.lastFault(node, 0, r.At+slack, stops...)
		return earlier == nil || earlier.End < r.At.Seconds()
	})
}

// startWithout is the first of a node's starts since which it has lacked the writes. For a winner that later came back with a newer epoch, it is that start.
func (f *fork) startWithout(node int) (start *milestone) {
	old := f.lacks.last.Epoch()
	for _, m := range f.milestones.of(node, f.lacks.until, f.at) {
		switch {
		case m.knowsLast && !f.lacks.missingAt(m):
			start = nil
		case m.step != started:
		case start == nil, node == f.node && node != f.lacks.orderedBy.node && start.epoch <= old && old < m.epoch:
			start = &m
		}
	}
	return start
}

func describeFault(f *result.Fault) string {
	if f.Detail == "" {
		return f.Kind
	}
	return f.Kind + " (" + f.Detail + ")"
}

func (f *fork) tellElection(keepers map[int]milestone) {
	own := f.milestones.of(f.node, 0, f.at)
	f.deciding[*cmp.Or(own.latest(elected), &f.milestone)] = true
	// Epochs outrank logs in a vote, so say so if it had a newer one than a node that had the writes and took part.
	how := ""
	var joined []milestone
	for _, node := range slices.Sorted(maps.Keys(keepers)) {
		after := f.milestones.of(node, 0, forever)
		i := slices.IndexFunc(after, func(m milestone) bool { return m.at >= f.elected && m.step.catchesUp() })
		if node == f.node || i < 0 || f.lacks.held(after[i]) != holdsAll {
			continue
		}
		joined = append(joined, after[i])
		if mine, theirs := storedEpoch(own[:len(own)-1]), storedEpoch(after[:i]); after[i].at <= f.at && theirs != 0 && mine > theirs {
			how = fmt.Sprintf(" on its newer epoch (%d, against node %d's %d)", mine, node, theirs)
		}
	}
	f.tellBrokenCatchUp()
	f.say("At %s node %d won the election%s, with %v as its last zxid, and went on to lead epoch %d.", clock(f.elected), f.node, how, f.last, f.epoch)
	if old := f.lacks.orderedBy; f.lacks.until > f.at && old.node != f.node {
		f.say("Node %d went on acknowledging writes in epoch %d meanwhile%s.", old.node, old.epoch, f.during(old.node, f.lacks.until))
	}
	slices.SortFunc(joined, func(a, b milestone) int { return cmp.Compare(a.at, b.at) })
	for _, m := range joined {
		if m.step != byDiff {
			f.deciding[m] = true
			f.say("At %s node %d %s.", clock(m.at), m.node, m.step)
		}
	}
}

// tellBrokenCatchUp tells of a winner that got its newer epoch from a catch-up which left it without the writes, with no stop in between.
func (f *fork) tellBrokenCatchUp() {
	own := f.milestones.of(f.node, f.lacks.until, f.elected)
	for i, m := range slices.Backward(own) {
		if m.step == started || m.step == follows || m.step == leads {
			return
		}
		if !m.step.catchesUp() || i+1 == len(own) {
			continue
		}
		vote := own[i+1]
		epoch := vote.epoch
		if wrote := f.trails[f.node].of(f.node, m.at, vote.at).latest(stored); wrote != nil {
			epoch = wrote.epoch
		}
		if vote.step == looking && f.lacks.missingAt(vote) && epoch > f.lacks.last.Epoch() {
			f.deciding[m], f.deciding[vote] = true, true
			f.say("At %s node %d %s, and took on epoch %d. That was broken off, and at %s it voted with the new epoch and its old zxid.",
				clock(m.at), f.node, m.step, epoch, clock(vote.at))
		}
		return
	}
}

// storedEpoch is the epoch that a node voted with after these milestones, or zero if they do not show it.
func storedEpoch(all milestones) zk.Epoch {
	for _, m := range slices.Backward(all) {
		if m.epoch != 0 || m.step.catchesUp() {
			return m.epoch
		}
	}
	return 0
}

// maxSteps keeps the picture to a screen.
const maxSteps = 30

// steps are the deciding milestones, and as many as fit of the others that came between the writes and the last of those.
func (f *fork) steps() (steps []result.Step) {
	end := f.at
	for m := range f.deciding {
		end = max(end, m.at)
	}
	shown := slices.DeleteFunc(slices.Clone(f.milestones), func(m milestone) bool {
		return !f.deciding[m] && (m.at < min(f.lacks.from, f.elected) || m.at > end || m.step == follows || m.step == elected)
	})
	for i, m := range shown {
		if f.deciding[m] || len(shown)-i <= maxSteps {
			step := result.Step{At: seconds(m.at), Node: m.node, Text: m.String(), Deciding: f.deciding[m]}
			if !m.step.catchesUp() && (m.at <= f.at || m.last.Epoch() != f.epoch) {
				step.Holds = f.lacks.held(m)
			}
			steps = append(steps, step)
		}
	}
	return steps
}
