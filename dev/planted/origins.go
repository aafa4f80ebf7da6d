package main

import (
	"math"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

// origin is where a loss or a fork began: a leader took office without a transaction that was owed, or a tree went wrong.
type origin struct {
	*state
	owed *txn
}

// precision is that of the times in a run folder.
const precision = 2e-6

// answering is the state from which a node answered an operation.
func (k *knowledge) answering(h *history.History, op *history.Op) *state {
	own := k.upTo(h.Conns[op.Conn].Node, op.Return.Seconds()+precision)
	serves := func(s *state) bool { return s.serving != nil }
	if s := latest(own, func(s *state) bool { return serves(s) && s.tip != nil && s.tip.zxid == op.Reply.Zxid }); s != nil {
		return s
	}
	return latest(own, serves)
}

// origins are those of a violation. There are several only where each has as good a claim.
func (k *knowledge) origins(h *history.History, v checker.Violation) []origin {
	var answers []*state
	for _, id := range v.Ops {
		if op := &h.Ops[id]; op.Answered() {
			answers = append(answers, k.answering(h, op))
		}
	}
	for _, id := range v.Events {
		answers = append(answers, k.stateOf(h.Conns[h.Events[id].Conn].Node, h.Events[id].At.Seconds()))
	}
	answers = slices.DeleteFunc(answers, func(s *state) bool { return s == nil })
	if v.Rule == "lost-write" && len(answers) == 2 && !answers[1].applied(answers[0].tip) {
		return k.originsOfLoss(answers[0], answers[1])
	}
	var all []origin
	for _, s := range answers {
		all = append(all, k.damage(s)...)
	}
	// A checker that has believed a damaged tree may object to a sound one, and with hindsight to an earlier answer.
	if len(all) == 0 {
		all = slices.DeleteFunc(k.allDamage(h), func(o origin) bool {
			return o.at > v.At.Seconds() && (!o.astray || o.from.tip == nil || o.from.tip.proposed > v.At.Seconds())
		})
	}
	if v.Rule == "lost-write" && len(answers) == 2 {
		return all
	}
	if all = slices.Concat(all, k.twins(v.At.Seconds())); len(all) == 0 && len(k.usurpers(v.At.Seconds(), v.At.Seconds())) == 0 {
		return k.usurpers(v.At.Seconds(), math.Inf(1))
	}
	return append(all, k.usurpers(v.At.Seconds(), v.At.Seconds())...)
}

// originsOfLoss explains why one tree lacks the last transaction of another.
func (k *knowledge) originsOfLoss(had, lacks *state) (all []origin) {
	lost := had.tip
	// A tree that went astray after the last transaction that the two share may have passed the write by.
	var parting *state
	for s := lacks; s != nil && (s.tip == nil || !had.applied(s.tip)); s = s.from {
		if parting = s; s.astray {
			all = k.firstOfItsKind(s)
		}
	}
	if had.spoilt && !had.serving.end.includes(lost) || lacks.serving.end.includes(lost) && lacks.serving.took.applied(lost) {
		return append(all, k.damage(had)...)
	}
	without := func(o *office) bool {
		return o != nil && o.at > had.serving.at && !o.end.includes(lost) && !o.took.spoilt
	}
	// The first of the leaders that passed down a history without it, and the first since which no leader has had it.
	for o := lacks.serving; without(o); o = o.under {
		if !without(o.under) {
			all = append(all, origin{o.took, lost})
		}
	}
	for i := slices.Index(k.offices, lacks.serving); i >= 0 && without(k.offices[i]); i-- {
		if !without(k.offices[i-1]) {
			all = append(all, origin{k.offices[i].took, lost})
		}
	}
	// Where two leaders each committed their own sequel to one history, it forked when the second took office.
	if parting != nil && parting.tip != nil && parting.tip.author != nil && !parting.astray {
		ours, theirs := lost, parting.tip
		for ours != nil && ours.after != theirs.after {
			ours = ours.after
		}
		if a, b := k.committer(ours), k.committer(theirs); a != nil && b != nil {
			all = append(all, origin{later(a, b).took, lost})
		}
	}
	return all
}

func later(a, b *office) *office {
	if b == nil || a != nil && a.at > b.at {
		return a
	}
	return b
}

// committer is the leader that proposed a transaction, if it applied it too, or else the first that took office with it.
func (k *knowledge) committer(t *txn) *office {
	if t == nil || t.author == nil {
		return nil
	}
	if slices.ContainsFunc(k.states[t.author.node], func(s *state) bool { return s.tip == t && s.serving == t.author }) {
		return t.author
	}
	if i := slices.IndexFunc(k.offices, func(o *office) bool { return o.base.includes(t) }); i >= 0 {
		return k.offices[i]
	}
	return nil
}

// damage is what went wrong with a tree since it was last the right one.
func (k *knowledge) damage(s *state) (all []origin) {
	for ; s != nil; s = s.from {
		if s.astray || s.marred {
			all = append(all, k.firstOfItsKind(s)...)
		} else if s.verb == "applies" && s.tree == s.tip.tree && s.spoilt {
			break
		}
	}
	return all
}

// firstOfItsKind goes back to where a step first went wrong. A log with a flaw repeats it at each start, and on each node that copies it.
func (k *knowledge) firstOfItsKind(s *state) []origin {
	if !s.astray || s.verb != "applies" {
		return []origin{{state: s}}
	}
	alike := func(other *state) bool {
		return other.astray && other.verb == "applies" && other.tip == s.tip && other.from.tip == s.from.tip
	}
	first := k.states[s.node][slices.IndexFunc(k.states[s.node], alike)]
	for _, o := range k.offices {
		for inherited := o.took; inherited != nil && o == k.joining(first); inherited = inherited.from {
			if alike(inherited) && inherited.node != s.node {
				return k.firstOfItsKind(inherited)
			}
		}
	}
	// A log can only pass for another with the same last zxid if two leaders gave that out.
	if own, theirs := first.from.tip, first.tip.after; own != nil && theirs != nil && own.zxid == theirs.zxid && own.author != theirs.author {
		return []origin{{state: first}, {state: later(own.author, theirs.author).took}}
	}
	return []origin{{state: first}}
}

// joining is the leader under which a node serves, or next does.
func (k *knowledge) joining(s *state) *office {
	for _, next := range k.states[s.node] {
		if next.at >= s.at && next.serving != nil {
			return next.serving
		}
	}
	return nil
}

// allDamage is that of every tree that a client was answered from.
func (k *knowledge) allDamage(h *history.History) (all []origin) {
	seen := map[*state]bool{nil: true}
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Answered() {
			if s := k.answering(h, op); !seen[s] {
				if seen[s] = true; s.spoilt && (!seen[s.from] || s.astray || s.marred) {
					all = append(all, k.damage(s)...)
				}
			}
		}
	}
	return all
}

// usurpers are the first leaders to lack each transaction that a serving node had applied by a moment. They took office by another.
func (k *knowledge) usurpers(applied, until float64) (all []origin) {
	for node := range k.states {
		for _, s := range k.upTo(node, applied) {
			if s.serving == nil || s.tip == nil || !s.serving.end.includes(s.tip) {
				continue
			}
			if i := slices.IndexFunc(k.offices, func(o *office) bool {
				return s.serving.at < o.at && o.at <= until && !o.end.includes(s.tip) && !o.took.spoilt
			}); i >= 0 {
				all = append(all, origin{k.offices[i].took, s.tip})
			}
		}
	}
	return all
}

// twins are the leaders, up to a moment, of an epoch whose zxids another had the use of.
func (k *knowledge) twins(until float64) (all []origin) {
	for i, o := range k.offices {
		if o.at <= until+precision && slices.ContainsFunc(k.offices[:i], func(earlier *office) bool { return earlier.zxid == o.zxid }) {
			all = append(all, origin{state: o.took})
		}
	}
	return all
}

// bearsOut reports whether an account names the origin's node, and the very step at which its tree went wrong or the election
// that put it in office, or else the stop that took the last copy.
func (k *knowledge) bearsOut(told *result.Account, o origin) bool {
	if told.At > o.at+precision {
		return false
	}
	if strings.Contains(told.Text, "No node was left with") {
		return o.owed != nil && k.lastCopyWent(o.owed, told)
	}
	if o.astray || o.marred {
		return slices.Equal(told.Nodes, []int{o.node}) && o.at-told.At < precision
	}
	own := k.states[o.node]
	between := slices.DeleteFunc(slices.Clone(own[:slices.Index(own, o.state)]), func(s *state) bool { return s.at <= told.At+precision })
	rested := slices.ContainsFunc(between, func(s *state) bool { return s.verb == "dies" || s.verb == "rests" && s.from.serving != nil })
	return slices.Equal(told.Nodes, []int{o.node}) && !rested && (o.at-told.At < precision || k.stateOf(o.node, told.At+precision).serving == nil)
}

// lastCopyWent reports whether a node that had a transaction stopped then, and no node had it afterwards.
func (k *knowledge) lastCopyWent(t *txn, told *result.Account) (stopped bool) {
	const slack = 0.1 // a fault takes its nodes one by one
	for node, own := range k.states {
		for i, s := range own {
			if s.at > told.At+slack && s.tip == t {
				return false
			}
			if s.verb != "dies" || i == 0 || !slices.Contains(told.Nodes, node) {
				continue
			}
			// A loss of power also takes what a process that was already dead had left unsynced.
			stillDown := s.at < told.At && !slices.ContainsFunc(own[i:], func(next *state) bool { return next.at < told.At && next.tip != nil })
			if math.Abs(s.at-told.At) < slack || stillDown && strings.Contains(told.Text, "fault power-loss") {
				stopped = stopped || own[i-1].applied(t)
			}
		}
	}
	return stopped
}
