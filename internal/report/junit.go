package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/result"
)

// Invalid is a <failure> and unknown an <error>. Only a known failure is <skipped>, which CI systems count as a pass.

// verdictKnown stands where Invalid would for a failure that is listed as known.
const verdictKnown checker.Verdict = "known"

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Skipped    int             `xml:"skipped,attr,omitempty"`
	Time       string          `xml:"time,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
	Output     string          `xml:"system-out,omitempty"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func newSuite(name string, seconds float64, properties ...junitProperty) *junitSuite {
	for i := range properties {
		properties[i].Value = Printable(properties[i].Value)
	}
	return &junitSuite{Name: Printable(joinNonEmpty(".", "zabotage", name)), Time: fmt.Sprintf("%.3f", seconds), Properties: properties}
}

// problem starts the body with the message unless that has it already, since GitLab shows only the body.
func problem(kind, message string, lines ...string) *junitProblem {
	if said := printableLines(message); !slices.Contains(lines, said[0]) {
		lines = append(said, lines...)
	}
	return &junitProblem{Type: Printable(kind), Message: Printable(firstLine(message)), Text: strings.Join(lines, "\n")}
}

// add records a case. Why is ignored if the verdict is valid.
func (s *junitSuite) add(name string, verdict checker.Verdict, why *junitProblem, output string) {
	c := junitCase{Name: Printable(name), Class: s.Name, Output: Printable(output)}
	switch verdict {
	case checker.Valid:
	case checker.Invalid:
		c.Failure = why
		s.Failures++
	case verdictKnown:
		c.Skipped = why
		s.Skipped++
	default:
		c.Error = why
		s.Errors++
	}
	s.Tests++
	s.Cases = append(s.Cases, c)
}

func (s *junitSuite) write(w io.Writer) error {
	text, err := xml.MarshalIndent(junitSuites{Suite: *s}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func runJUnit(w io.Writer, r *result.Run, proofs excerpt) error {
	suite := newSuite(r.Scenario, r.Seconds,
		junitProperty{"on", r.On}, junitProperty{"server", joinNonEmpty(" ", r.Server, r.ServerVersion)},
		junitProperty{"seed", strconv.FormatUint(r.Seed, 10)})
	suite.Output = strings.Join(unjudgedLines(r.NotJudged, r.Departures), "\n")
	for _, check := range r.Checks {
		suite.add(check.Name, caseVerdict(check, r), checkProblem(check, r, proofs), check.Covered)
	}
	// The run's verdict can rest on something that no check stands for, such as an interruption.
	hasVerdict := func(c checker.CheckResult) bool { return c.Verdict == r.Verdict }
	if !slices.ContainsFunc(r.Checks, hasVerdict) {
		suite.add("run", r.Verdict, problem(string(r.Verdict), headline(r), Printable(r.Replay)), "")
	}
	return suite.write(w)
}

func caseVerdict(check checker.CheckResult, r *result.Run) checker.Verdict {
	fresh := slices.DeleteFunc(slices.Clone(r.Violations), func(v checker.Violation) bool { return v.Known != nil })
	own := func(v checker.Violation) bool { return v.Check == check.Name }
	onlyKnown := slices.ContainsFunc(withConsequences(r.Violations), own) && !slices.ContainsFunc(withConsequences(fresh), own)
	if onlyKnown || check.Verdict != checker.Valid && r.Standing() == checker.Valid {
		return verdictKnown
	}
	return check.Verdict
}

func checkProblem(check checker.CheckResult, r *result.Run, proofs excerpt) *junitProblem {
	kind, message := string(check.Verdict), check.Reason
	var lines []string
	// A check can be invalid only through the consequences of another's violation.
	for _, v := range withConsequences(r.Violations) {
		if v.Check != check.Name {
			continue
		}
		if lines == nil {
			kind, message = v.Rule, gist(v)
			if check.Name == r.Violations[0].Check {
				lines = accountLines(r)
			}
		}
		lines = append(lines, Printable(tally(v))+" at "+moment(v.At.Seconds()))
		lines = append(append(lines, explain(v, r, proofs).lines()...), "")
	}
	return problem(kind, message, append(lines, Printable(r.Replay))...)
}

// withConsequences flattens violations, each cause before what follows from it.
func withConsequences(violations []checker.Violation) []checker.Violation {
	var all []checker.Violation
	for _, v := range violations {
		all = append(append(all, v), withConsequences(v.Consequences)...)
	}
	return all
}

func campaignJUnit(w io.Writer, c *result.Campaign) error {
	suite := newSuite("campaign", c.Seconds,
		junitProperty{"on", c.On}, junitProperty{"server", joinNonEmpty(" ", c.Server, c.ServerVersion)},
		junitProperty{"seeds", fmt.Sprintf("%d-%d", c.Seeds.First, c.Seeds.Last)})
	suite.Output = strings.Join(unjudgedLines(c.NotJudged, c.Departures), "\n")
	verdict := campaignStanding(c)
	suite.add(strings.Join(c.Scenarios, ", "), verdict, problem(string(verdict), campaignHeadline(c)), campaignSetting(c))
	for _, group := range c.Failures {
		suite.add(groupName(group), checker.Invalid, groupProblem(c, group), "")
	}
	for _, group := range c.KnownFailures {
		suite.add("known: "+groupName(group), verdictKnown, groupProblem(c, group), "")
	}
	for _, group := range c.Undecided {
		suite.add("undecided: "+group.Rule, checker.Unknown, groupProblem(c, group), "")
	}
	if len(c.Broken) > 0 {
		message := c.Broken[0].Message
		suite.add("environment", verdictError, problem("error", message), "")
	}
	return suite.write(w)
}

func groupProblem(c *result.Campaign, group result.Group) *junitProblem {
	return problem(group.Rule, group.Shortest.Message,
		"In "+count(group.Count, "run")+". The shortest is "+Printable(describeExample(group.Shortest)),
		Printable(exampleCommand("replay", c, group.Shortest)))
}
