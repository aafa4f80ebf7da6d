package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/rulebook"
	"github.com/zabotage/zabotage/result"
)

// The words in this file are shared by every format, so that all tell the same story.

const (
	maxProofSteps   = 12
	maxFaultsBefore = 4
	maxStepText     = 300
)

// fact is one labelled line of a summary.
type fact struct{ Label, Text string }

// headline is the sentence that follows the verdict.
func headline(r *result.Run) string {
	name, message := r.Cause()
	switch {
	case r.Verdict == checker.Valid:
		return "No promise was broken in " + count(operationCount(r.Operations), "operation") + underFaults(r) + "."
	case len(r.Violations) > 0:
		return gist(r.Violations[0])
	case r.Interrupted:
		return "The run was interrupted, so it proves nothing."
	default:
		return joinNonEmpty(": ", "The "+name+" check could not decide", firstLine(message))
	}
}

// gist is the first line of a violation's message, after the reason for living with it if it is known.
func gist(v checker.Violation) string {
	if v.Known != nil {
		return "Known (" + firstLine(v.Known.Why) + "): " + firstLine(v.Message)
	}
	return firstLine(v.Message)
}

func underFaults(r *result.Run) string {
	if bit := faultsThatBit(r.Faults); bit > 0 {
		return " under " + count(bit, "fault")
	}
	return ", with no faults"
}

func operationCount(o checker.Operations) int { return o.OK + o.Failed + o.Unknown }

func operationsByOutcome(o checker.Operations) string {
	return fmt.Sprintf("%s ok, %s refused, %s unknown", number(o.OK), number(o.Failed), number(o.Unknown))
}

func faultsThatBit(faults []result.Fault) int {
	bit := 0
	for _, f := range faults {
		if f.TookEffect {
			bit++
		}
	}
	return bit
}

func world(on string) string {
	switch on {
	case "sim":
		return "in the simulator"
	case "docker":
		return "in Docker"
	default:
		return on
	}
}

// setting says what was run. A history from another tool has none.
func setting(r *result.Run) string {
	if r.On == "" {
		return ""
	}
	return fmt.Sprintf("%s, seed %d: %s of %s, for %s %s", r.Scenario, r.Seed, count(r.Nodes, "node"),
		withAside(r.Server, r.ServerVersion), span(r.Seconds), world(r.On))
}

func runFacts(r *result.Run) []fact {
	facts := []fact{{"Run", setting(r)}, {"Operations", operationsByOutcome(r.Operations)}}
	// Only the durability check counts lost writes, and a Jepsen history gets none.
	if r.Writes.Acknowledged > 0 && slices.ContainsFunc(r.Checks, func(c checker.CheckResult) bool { return c.Name == "durability" }) {
		facts = append(facts, fact{"Writes", fmt.Sprintf("%s acknowledged, %s lost", number(r.Writes.Acknowledged), number(r.Writes.Lost))})
	}
	if len(r.Faults) > 0 {
		facts = append(facts, fact{"Faults", fmt.Sprintf("%s of %s took effect, %s",
			number(faultsThatBit(r.Faults)), number(len(r.Faults)), count(r.Elections, "election"))})
	}
	label := "Writes down"
	for _, d := range r.Downtime {
		facts = append(facts, fact{label, fmt.Sprintf("%s ×%d: median %s, longest %s", d.Kind, d.Faults, span(d.Median), span(d.Longest))})
		label = ""
	}
	facts = append(facts, unjudgedFacts(r.NotJudged, r.Departures)...)
	for _, note := range r.Notes {
		facts = append(facts, fact{"Note", note})
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Text == "" })
}

// checkDetail is what a check's verdict rests on.
func checkDetail(c checker.CheckResult) string {
	return joinNonEmpty("; ", firstLine(c.Reason), c.Covered)
}

// explanation is a violation with all that a reader needs to believe it.
type explanation struct {
	checker.Violation
	Promise string
	Proof   []proofStep
	// MoreProof counts the steps left out of Proof.
	MoreProof    int
	FaultsBefore []result.Fault
}

// proofStep is an operation or a watch event that a violation cites.
type proofStep struct {
	// At and Until are in seconds. They are equal for an event, and for an operation without a reply.
	At     float64 `json:"at"`
	Until  float64 `json:"until"`
	Client int     `json:"client"`
	Who    string  `json:"-"`
	Node   int     `json:"node"`
	Text   string  `json:"text"`
}

func (s proofStep) String() string {
	return fmt.Sprintf("%9s  %s, node %d  %s", moment(s.At), s.Who, s.Node, s.Text)
}

func explain(v checker.Violation, r *result.Run, proofs excerpt) explanation {
	e := explanation{Violation: v, Promise: promise(v.Rule), FaultsBefore: faultsBefore(r.Faults, v.At.Seconds())}
	for _, key := range cited(v) {
		if a, found := proofs[key]; found {
			e.Proof = append(e.Proof, stepOf(a))
		}
	}
	slices.SortStableFunc(e.Proof, func(a, b proofStep) int { return cmp.Compare(a.At, b.At) })
	// The last steps are kept, as they are the ones that contradict what came before.
	if e.MoreProof = max(len(e.Proof)-maxProofSteps, 0); e.MoreProof > 0 {
		e.Proof = e.Proof[e.MoreProof:]
	}
	return e
}

func stepOf(a action) proofStep {
	if a.op != nil && !a.op.Answered() {
		a.until = a.at
	}
	return proofStep{
		At: a.at.Seconds(), Until: a.until.Seconds(), Client: a.conn.Client.ID, Who: clientName(a.conn.Client),
		Node: a.conn.Node, Text: Printable(clip(a.String(), maxStepText)),
	}
}

// faultsBefore returns the last faults to take effect before a moment, in order of starting.
func faultsBefore(faults []result.Fault, at float64) []result.Fault {
	var before []result.Fault
	for _, f := range faults {
		if f.TookEffect && f.Start <= at {
			before = append(before, f)
		}
	}
	// One that is still going on matters more than one that began later and is over.
	slices.SortStableFunc(before, func(a, b result.Fault) int { return cmp.Compare(min(a.End, at), min(b.End, at)) })
	before = before[max(len(before)-maxFaultsBefore, 0):]
	slices.SortStableFunc(before, func(a, b result.Fault) int { return cmp.Compare(a.Start, b.Start) })
	return before
}

// describeFault says all of a fault but its times.
func describeFault(f result.Fault) string {
	return withAside(joinNonEmpty(" on ", f.Kind, nodeList(f.Nodes)), f.Detail)
}

func faultLine(f result.Fault) string {
	return fmt.Sprintf("%9s  for %s  %s", moment(f.Start), span(f.End-f.Start), Printable(describeFault(f)))
}

// tally is how a violation is titled: its rule, and how often it broke.
func tally(v checker.Violation) string {
	if v.Count > 1 {
		return fmt.Sprintf("%s ×%s", v.Rule, number(v.Count))
	}
	return v.Rule
}

// lines sets an explanation as plain text, safe to print.
func (e explanation) lines() []string {
	lines := printableLines(e.Message)
	lines[0] = Printable(gist(e.Violation))
	if e.Promise != "" {
		lines = append(lines, "The promise: "+Printable(e.Promise))
	}
	return append(lines, e.evidenceLines()...)
}

func (e explanation) evidenceLines() []string {
	var lines []string
	if len(e.Proof) > 0 {
		lines = append(lines, "The proof:")
	}
	if e.MoreProof > 0 {
		lines = append(lines, "  (after "+count(e.MoreProof, "earlier step")+")")
	}
	for _, step := range e.Proof {
		lines = append(lines, "  "+step.String())
	}
	if len(e.FaultsBefore) > 0 {
		lines = append(lines, "Faults just before:")
	}
	for _, f := range e.FaultsBefore {
		lines = append(lines, "  "+faultLine(f))
	}
	if len(e.Consequences) > 0 {
		names := make([]string, len(e.Consequences))
		for i, v := range e.Consequences {
			names[i] = Printable(tally(v))
		}
		lines = append(lines, "It led to: "+clip(strings.Join(names, ", "), maxStepText))
	}
	return lines
}

// promise states a rule in plain words. It is empty for a rule that this build does not know.
func promise(name string) string {
	for _, rule := range rulebook.All() {
		if rule.Name == name {
			return rule.Promise
		}
	}
	return ""
}
