package checker

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Options adjusts a judgement. The zero value runs the built-in checks.
type Options struct {
	// Checks are run after the built-in ones.
	Checks []Check
	// FaultsPlanned says that the run meant to inject faults, even if its history shows none.
	FaultsPlanned bool
}

// Check is a named group of rules, and the code that applies them.
type Check struct {
	Name  string
	Rules []Rule
	// Run must not change the evidence. If it panics, its verdict is Unknown.
	// It needs the whole history in memory, so for long runs prefer Start.
	Run func(*Evidence) Finding
	// Start, if set, makes the Observer that judges one history. It is used instead of Run.
	Start func(*history.Header) Observer
}

// Finding is what a check concluded. With no violation and no reason to be unsure, it is Valid.
type Finding struct {
	// Violations need not name their Check. Those of one rule are grouped under the earliest.
	Violations []Violation
	// Covered says in words what was checked.
	Covered string
	// Unknown, if set, says why the check could not vouch for the run.
	Unknown string
	// NotJudged counts what the check passed over, by reason. A reason is a plural phrase, such as "replies without a zxid".
	NotJudged map[string]int
}

// Judge runs every check on a history. The same history always gets the same report.
func Judge(h *history.History, opts Options) Report {
	j := judgement{report: tally(h)}
	j.report.NotJudged, j.report.Departures = map[string]int{}, slices.Clone(h.Header.Departures)
	var w *witness
	replay := guard(func() Finding {
		w = newWitness(newIndex(h))
		return Finding{Violations: w.found.list, Unknown: cmp.Or(w.unusable, w.undecided)}
	})
	coverage := newCoverage(&h.Header, opts)
	if w == nil {
		j.add(linearizabilityCheck, replay)
		for r := range h.Records() {
			coverage.Observe(r)
		}
	} else {
		j.addBuiltIn(linearizabilityCheck, replay)
		if w.unusable == "" {
			j.addBuiltIn(linearizabilityCheck, guard(w.checkOrder))
		}
		proved := len(j.violations) == 0 && replay.Unknown == "" && w.zxids.unnumberedReads == 0
		j.addBuiltIn(linearizabilityCheck, guard(func() Finding { return w.secondOpinion(proved, j.report.Operations) }))
		j.addBuiltIn(durabilityCheck, guard(func() Finding { return w.checkDurability(proved, &j.report.Writes) }))
		j.addBuiltIn(watchesCheck, w.byZxid(w.checkWatches))
		j.addBuiltIn(readsCheck, w.byZxid(w.checkConnections))
		j.addBuiltIn(sessionsCheck, w.byZxid(w.checkSessions))
		evidence := &Evidence{History: h, w: w}
		observers := startObservers(&h.Header, slices.Concat(builtInObservers, opts.Checks))
		for r := range h.Records() {
			observers.observe(r)
			coverage.Observe(r)
		}
		observers.settle(evidence)
		for _, o := range observers {
			j.add(o.Name, o.finding(evidence))
		}
	}
	j.add(serversCheck, incidents(h))
	j.add(coverageCheck, coverage.Finding())
	return j.conclude()
}

// guard runs a check. One that crashes has proved nothing, and must not take the others with it.
func guard(check func() Finding) (f Finding) {
	defer func() {
		if cause := recover(); cause != nil {
			f = Finding{Unknown: fmt.Sprintf("the check crashed: %v\n%s", cause, debug.Stack())}
		}
	}()
	return check()
}

// byZxid runs a check that rests on the server's zxids, if those are usable.
func (x *index) byZxid(check func() Finding) Finding {
	if x.unusable != "" {
		return Finding{Unknown: x.unusable}
	}
	return guard(check)
}

// judgement gathers findings into a report.
type judgement struct {
	report     Report
	violations []Violation
}

// addBuiltIn files each violation under its rule's check, as one pass over a history serves several.
func (j *judgement) addBuiltIn(name string, f Finding) {
	for i := range f.Violations {
		f.Violations[i].Check = checkOf(f.Violations[i].Rule)
	}
	j.add(name, f)
}

func (j *judgement) add(name string, f Finding) {
	for _, v := range f.Violations {
		v.Check, v.Count = cmp.Or(v.Check, name), max(v.Count, 1)
		j.violations = append(j.violations, v)
	}
	for reason, count := range f.NotJudged {
		if count > 0 {
			j.report.NotJudged[reason] += count
		}
	}
	i := slices.IndexFunc(j.report.Checks, func(c CheckResult) bool { return c.Name == name })
	if i < 0 {
		i, j.report.Checks = len(j.report.Checks), append(j.report.Checks, CheckResult{Name: name})
	}
	c := &j.report.Checks[i]
	c.Covered, c.Reason = joinClauses(c.Covered, f.Covered), joinClauses(c.Reason, f.Unknown)
}

func joinClauses(clauses ...string) string {
	return strings.Join(slices.DeleteFunc(clauses, func(s string) bool { return s == "" }), "; ")
}

func (j *judgement) conclude() Report {
	r := j.report
	r.Verdict, r.Violations = Valid, rank(j.violations)
	for i := range r.Checks {
		switch c := &r.Checks[i]; {
		case slices.ContainsFunc(j.violations, func(v Violation) bool { return v.Check == c.Name }):
			c.Verdict, c.Reason = Invalid, ""
		case c.Name == linearizabilityCheck && slices.ContainsFunc(j.violations, func(v Violation) bool { return v.Check == durabilityCheck }):
			c.Verdict, c.Reason = Invalid, "no one order of the writes explains what the durability check found"
		case c.Reason != "":
			c.Verdict, r.Verdict = Unknown, Unknown
		default:
			c.Verdict = Valid
		}
	}
	if len(j.violations) > 0 {
		r.Verdict = Invalid
	}
	return r
}

func tally(h *history.History) (r Report) {
	for i := range h.Ops {
		switch op := &h.Ops[i]; {
		case op.Request.Op == zk.OpPing:
		case op.Outcome == history.Unknown:
			r.Operations.Unknown++
		case op.Outcome == history.Failed:
			r.Operations.Failed++
		default:
			r.Operations.OK++
			if op.Request.Op.IsWrite() && op.Request.Op != zk.OpCloseSession {
				r.Writes.Acknowledged++
			}
		}
	}
	return r
}

func incidents(h *history.History) Finding {
	var found findings
	for _, incident := range h.Incidents {
		v := Violation{Rule: incident.Rule, Message: incident.Message, At: incident.At}
		if incident.Node != 0 {
			v.Nodes = []int{incident.Node}
		}
		found.addNow(v)
	}
	return Finding{Violations: found.list, Covered: plural(h.Header.Nodes, "server")}
}

func cutShort(line int) string {
	return fmt.Sprintf("the history is cut short at line %d, and was judged as far as it goes", line)
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return number(count) + " " + noun
}

func number(count int) string { return humanize.Comma(int64(count)) }
