package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/result"
)

// maxMarkdownViolations and maxMarkdownLines keep a summary far below the 1 MiB that GitHub shows of one step.
const (
	maxMarkdownViolations = 5
	maxMarkdownLines      = 60
	maxMarkdownText       = 2000
)

// runMarkdown writes a run's summary as GitHub-flavoured Markdown.
func runMarkdown(w io.Writer, r *result.Run, proofs excerpt) error {
	var m markdown
	m.verdict(r.Verdict, r.Scenario, headline(r))
	if r.Account != nil {
		fmt.Fprintf(&m, "**How it came about.** %s\n\n", escapeMarkdown(r.Account.Text))
	}
	for _, line := range preface(r) {
		m.WriteString(escapeMarkdown(line) + "\n\n") // each starts with words of our own
	}
	for i, v := range r.Violations {
		if i == maxMarkdownViolations {
			fmt.Fprintf(&m, "And %s more in %s.\n\n", number(len(r.Violations)-i), RunPage)
			break
		}
		fmt.Fprintf(&m, "### %s at %s\n\n", escapeMarkdown(tally(v)), moment(v.At.Seconds()))
		m.code(explain(v, r, proofs).lines()...)
	}
	if r.Verdict != checker.Valid && r.Replay != "" {
		m.WriteString("To see it again:\n\n")
		m.code(Printable(r.Replay))
	}
	m.facts(runFacts(r))
	m.header("Check", "Verdict", "What it covered")
	for _, c := range r.Checks {
		m.row(c.Name, badge(c.Verdict), checkDetail(c))
	}
	_, err := io.WriteString(w, m.String())
	return err
}

// CampaignMarkdown is runMarkdown for a campaign.
func CampaignMarkdown(w io.Writer, c *result.Campaign) error {
	var m markdown
	m.verdict(campaignVerdict(c), "campaign", campaignHeadline(c))
	for _, group := range c.Failures {
		m.group(c, group, "")
	}
	for _, group := range c.KnownFailures {
		m.group(c, group, "Known: ")
	}
	for _, group := range c.Undecided {
		m.group(c, group, "Undecided: ")
	}
	if len(c.Broken) > 0 {
		fmt.Fprintf(&m, "### Errors in %s\n\n", count(len(c.Broken), "run"))
		m.code(printableLines(c.Broken[0].Message)...)
	}
	m.facts(campaignFacts(c))
	_, err := io.WriteString(w, m.String())
	return err
}

type markdown struct{ strings.Builder }

func (m *markdown) verdict(verdict checker.Verdict, subject, sentence string) {
	fmt.Fprintf(m, "## %s\n\n**%s**\n\n", escapeMarkdown(joinNonEmpty(": ", badge(verdict), subject)), escapeMarkdown(strings.TrimSpace(sentence)))
}

func (m *markdown) group(c *result.Campaign, group result.Group, prefix string) {
	fmt.Fprintf(m, "### %s in %s\n\n", escapeMarkdown(prefix+groupName(group)), count(group.Count, "run"))
	m.code(Printable(firstLine(group.Shortest.Message)), "Shortest: "+Printable(describeExample(group.Shortest)),
		Printable(exampleCommand("replay", c, group.Shortest)))
}

// code indents its lines, since no text can end an indented block as it could a fenced one.
func (m *markdown) code(lines ...string) {
	if len(lines) > maxMarkdownLines {
		lines = append(lines[:maxMarkdownLines:maxMarkdownLines], "…")
	}
	for _, line := range lines {
		m.WriteString("    " + clip(line, maxMarkdownText) + "\n")
	}
	m.WriteString("\n")
}

func (m *markdown) facts(facts []fact) {
	m.header(facts[0].Label, facts[0].Text)
	for _, f := range facts[1:] {
		m.row(f.Label, f.Text)
	}
	m.WriteString("\n")
}

func (m *markdown) header(cells ...string) {
	m.row(cells...)
	m.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
}

func (m *markdown) row(cells ...string) {
	for _, cell := range cells {
		m.WriteString("| " + escapeMarkdown(cell) + " ")
	}
	m.WriteString("|\n")
}

// markup is what can start a tag, a link, an emoji or a style in the middle of a line.
var markup = regexp.MustCompile("[!#$&*<>@\\[\\\\\\]_`|~]|:[/\\pL\\pN+-]|\\.\\pL")

// escapeMarkdown is for text that does not start a line.
func escapeMarkdown(text string) string {
	return markup.ReplaceAllString(Printable(clip(text, maxMarkdownText)), `\$0`)
}

func badge(verdict checker.Verdict) string {
	switch verdict {
	case checker.Valid:
		return "✅ valid"
	case checker.Invalid:
		return "❌ invalid"
	default:
		return "⚠️ " + string(verdict)
	}
}
