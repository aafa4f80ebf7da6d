package report

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/cli"
	"github.com/zabotage/zabotage/result"
)

const (
	labelWidth = 13
	// A summary explains the first violation in full, and gives a line to a few more.
	maxOtherViolations = 5
	maxMessageLines    = 12
)

// Summary writes a run's verdict, and then the reasons for it. It uses colour
// if w is a terminal and NO_COLOR is not set. With records, it quotes the proof.
func Summary(w io.Writer, r *result.Run, records Records) error {
	s := &sheet{screen: screenOf(w)}
	s.run(r, recall(records, r.Violations[:min(len(r.Violations), 1)]))
	_, err := io.WriteString(w, s.String())
	return err
}

// CampaignSummary is Summary for a campaign.
func CampaignSummary(w io.Writer, c *result.Campaign) error {
	s := &sheet{screen: screenOf(w)}
	s.campaign(c)
	_, err := io.WriteString(w, s.String())
	return err
}

// sheet lays out text for a screen.
type sheet struct {
	strings.Builder
	screen
}

func (s *sheet) run(r *result.Run, proofs excerpt) {
	s.verdict(r.Verdict, headline(r))
	if r.Verdict == checker.Invalid {
		for _, paragraph := range append(accountLines(r), preface(r)...) {
			s.WriteString("\n")
			s.hang("  ", 2, paragraph)
		}
	}
	if len(r.Violations) > 0 {
		s.violation(explain(r.Violations[0], r, proofs))
		s.otherViolations(r.Violations[1:])
	}
	s.WriteString("\n")
	s.facts(runFacts(r))
	s.WriteString("\n")
	s.checks(r.Checks)
	if r.Dir == "" {
		return
	}
	s.WriteString("\n")
	s.verbatim("Report", filepath.Join(r.Dir, RunPage))
	if r.Verdict != checker.Valid {
		s.verbatim("Replay", r.Replay)
	}
	if r.Verdict == checker.Invalid {
		s.verbatim("Shrink", cli.Command("shrink", r.Dir))
	}
}

func (s *sheet) verdict(verdict checker.Verdict, sentence string) {
	word := Printable(strings.ToUpper(string(verdict)))
	s.hang(s.paint(styleOf(verdict), word)+"  ", len(word)+2, sentence)
}

func (s *sheet) violation(e explanation) {
	s.WriteString("\n")
	title := Printable(tally(e.Violation))
	s.hang("  "+s.paint(bold, title)+"  ", len([]rune(title))+4, joinNonEmpty(". ", "at "+moment(e.At.Seconds()), e.Promise))
	// The first line of the message is the headline. The rest is a sentence, or lines such as a stack.
	rest := printableLines(e.Message)[1:]
	if len(rest) == 1 {
		s.hang("  ", 2, rest[0])
		rest = nil
	} else if len(rest) > maxMessageLines {
		rest = lastWords(rest)
	}
	for _, line := range append(rest, e.evidenceLines()...) {
		s.WriteString("  " + line + "\n")
	}
}

// lastWords shortens a log to its end, or a stack to its start, which is where each names the cause.
func lastWords(lines []string) []string {
	from := slices.IndexFunc(lines, stackHead.MatchString)
	if from < 0 || from > len(lines)-maxMessageLines {
		return append([]string{"…"}, lines[len(lines)-maxMessageLines:]...)
	}
	if from <= 2 { // how it ended comes just before
		return append(lines[:maxMessageLines], "…")
	}
	return slices.Concat([]string{"…"}, lines[from:from+maxMessageLines], []string{"…"})
}

var stackHead = regexp.MustCompile(`^(panic: |fatal error: |goroutine \d|Exception in thread |([a-z]\w*\.)+\w*(Exception|Error)\b)`)

func (s *sheet) otherViolations(others []checker.Violation) {
	if len(others) > 0 {
		s.WriteString("\n")
	}
	for i, v := range others {
		if i == maxOtherViolations {
			fmt.Fprintf(s, "  and %s more in the report\n", number(len(others)-i))
			break
		}
		s.hang("  ", 4, "Also "+tally(v)+": "+gist(v))
	}
}

func (s *sheet) checks(checks []checker.CheckResult) {
	nameWidth := 0
	for _, c := range checks {
		nameWidth = max(nameWidth, len(Printable(c.Name)))
	}
	for _, c := range checks {
		verdict := s.paint(styleOf(c.Verdict), fmt.Sprintf("%-7s", Printable(string(c.Verdict))))
		s.hang(fmt.Sprintf("  %s  %-*s  ", verdict, nameWidth, Printable(c.Name)), nameWidth+13, checkDetail(c))
		for _, line := range printableLines(c.Reason)[1:] { // the stack of a check that crashed
			s.WriteString("      " + line + "\n")
		}
	}
}

func (s *sheet) campaign(c *result.Campaign) {
	s.verdict(campaignVerdict(c), campaignHeadline(c))
	for _, group := range c.Failures {
		s.group(c, group, "")
	}
	for _, group := range c.KnownFailures {
		s.group(c, group, "known: ")
	}
	for _, group := range c.Undecided {
		s.group(c, group, "undecided: ")
	}
	if len(c.Broken) > 0 {
		first := c.Broken[0]
		fmt.Fprintf(s, "\n  %s in %s\n", s.paint(bold, "error"), count(len(c.Broken), "run"))
		s.hang("  ", 2, fmt.Sprintf("%s, seed %d: %s", first.Scenario, first.Seed, firstLine(first.Message)))
	}
	s.WriteString("\n")
	s.facts(campaignFacts(c))
	if c.Dir != "" {
		s.WriteString("\n")
		s.verbatim("Report", filepath.Join(c.Dir, CampaignPage))
	}
}

func (s *sheet) group(c *result.Campaign, group result.Group, prefix string) {
	fmt.Fprintf(s, "\n  %s in %s\n", s.paint(bold, prefix+Printable(groupName(group))), count(group.Count, "run"))
	s.hang("  ", 2, printableLines(group.Shortest.Message)[0])
	s.facts([]fact{{"Shortest", describeExample(group.Shortest)}})
	if command := exampleCommand("replay", c, group.Shortest); command != "" {
		s.verbatim("Replay", command)
	}
}

func (s *sheet) facts(facts []fact) {
	for _, f := range facts {
		s.hang(s.label(f.Label), labelWidth+2, f.Text)
	}
}

// verbatim never wraps, as its text is there to be copied.
func (s *sheet) verbatim(label, text string) {
	s.WriteString(s.label(label) + Printable(text) + "\n")
}

func (s *sheet) label(text string) string {
	return "  " + s.paint(faint, fmt.Sprintf("%-*s", labelWidth, text))
}

// hang writes text after a lead, and on a terminal wraps it under an indent.
func (s *sheet) hang(lead string, indent int, text string) {
	const narrowest = 30
	text = Printable(text)
	if room := s.width - indent - 1; room >= narrowest {
		text = strings.ReplaceAll(wordwrap.WrapString(text, uint(room)), "\n", "\n"+strings.Repeat(" ", indent))
	}
	s.WriteString(strings.TrimRight(lead+text, " ") + "\n")
}
