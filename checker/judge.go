package checker

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/history"
)

// Options adjusts a judgement. The zero value runs the built-in checks.
type Options struct {
	// Checks are run after the built-in ones.
	Checks []Check
	// FaultsPlanned says that the run meant to inject faults, even if its history shows none.
	FaultsPlanned bool
	// Tree, if set, is what the servers held when the history began. Otherwise they were new.
	Tree *InitialTree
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

// Judge runs every check on a history, as a Stream does. The same history always gets the same report.
func Judge(h *history.History, opts Options) Report { return judgeAt(h, opts, usualPace) }

func judgeAt(h *history.History, opts Options, pace pace) Report {
	s := newStream(h.Header, opts, pace)
	s.whole, s.grows = h, false
	for r := range h.Records() {
		s.Add(r)
	}
	return s.Finish()
}

// guard runs a check. One that crashes has proved nothing, and must not take the others with it.
func guard(check func() Finding) (f Finding) {
	defer func() {
		if cause := recover(); cause != nil {
			f = crashed(cause)
		}
	}()
	return check()
}

func crashed(cause any) Finding {
	return Finding{Unknown: fmt.Sprintf("the check crashed: %v\n%s", cause, debug.Stack())}
}

// judgement gathers findings into a report.
type judgement struct {
	report     Report
	violations []Violation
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
	if c.Covered = joinClauses(c.Covered, f.Covered); c.Reason != f.Unknown {
		c.Reason = joinClauses(c.Reason, f.Unknown)
	}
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

// incidents reports what the harness saw for itself.
type incidents struct {
	servers int
	found   findings
}

func (o *incidents) Observe(r history.Record) {
	if incident := r.Incident; incident != nil {
		v := Violation{Rule: incident.Rule, Message: incident.Message, At: incident.At}
		if incident.Node != 0 {
			v.Nodes = []int{incident.Node}
		}
		o.found.addNow(v)
	}
}

func (o *incidents) Finding() Finding {
	return Finding{Violations: o.found.list, Covered: plural(o.servers, "server")}
}

func cutShort(line int) string {
	return fmt.Sprintf("the history is cut short at line %d, and was judged as far as it goes", line)
}

func plural(count int, noun string) string { return english.Plural(count, noun, "") }

func number(count int) string { return humanize.Comma(int64(count)) }
