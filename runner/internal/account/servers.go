package account

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

var (
	crash     = regexp.MustCompile(`^(panic|fatal error): `)
	exception = regexp.MustCompile(`^(Caused by: |Exception in thread .* )?([a-z]\w*\.)+\w*(Exception|Error)\b`)
	frame     = regexp.MustCompile(`^\s+at .*\.([\w$]+\.[\w$<>]+)\(`)
	complaint = regexp.MustCompile(`\b(ERROR|FATAL)\b|^zabd: `)
	warning   = regexp.MustCompile(`\bWARN\b`)
)

const maxQuote = 300

// death quotes the panic, or else the last exception or error, from a server's last words.
func (c *inquiry) death() *result.Account {
	v := c.violation
	lines := strings.Split(v.Message, "\n")[1:]
	i := slices.IndexFunc(lines, crash.MatchString)
	for _, pattern := range []*regexp.Regexp{exception, complaint} {
		for j := len(lines) - 1; j >= 0 && i < 0; j-- {
			if pattern.MatchString(lines[j]) {
				i = j
			}
		}
	}
	if len(lines) == 0 || len(v.Nodes) == 0 {
		return nil
	}
	var s story
	var steps []result.Step
	node, words := v.Nodes[0], strings.TrimSpace(lines[max(i, 0)])
	s.say("At %s the server on node %d stopped by itself: %.*s%s.", clock(v.At), node, maxQuote, strings.TrimSuffix(words, "."), thrower(lines[max(i, 0):]))
	if f := c.lastFault(node, 0, v.At); f != nil {
		s.say("The last fault on that node was %s, at %.2f s.", describeFault(f), f.Start)
		own := c.milestones.of(node, 0, time.Duration(f.Start*float64(time.Second)))
		if last := len(own) - 1; last >= 0 && own[last].step.catchesUp() && slices.Contains(stops, f.Kind) {
			s.say("It had not finished catching up: at %s it %s.", clock(own[last].at), own[last].step)
			steps = deciding(own[last])
		}
	}
	if found := c.departuresOf(node, v.At); len(found) > 0 {
		d := found[len(found)-1]
		s.say("Its tree had left the leaders' history: at %s node %d %s.", clock(d.at), d.node, d.milestone)
		steps = deciding(d.milestone)
	}
	if found := c.tellMismatch(&s, node, v.At); found != nil {
		steps = deciding(found...)
	}
	told := s.account(v.At, node)
	told.Steps = steps
	for from, line := range c.logs {
		if from == node && line.At <= v.At+time.Second && words != "" && strings.Contains(line.Text, words) {
			told.Steps = append(slices.Clip(steps), result.Step{At: seconds(line.At), Node: node, Text: fmt.Sprintf("%.*s", maxQuote, line.Text), Deciding: true})
		}
	}
	return told
}

// thrower is the outermost of the frames quoted under an exception that has no message, as an aside.
func thrower(lines []string) (aside string) {
	if exception.FindString(lines[0]) != strings.TrimSpace(lines[0]) {
		return ""
	}
	for _, line := range lines[1:] {
		method := frame.FindStringSubmatch(line)
		if method == nil {
			break
		}
		aside = ", in " + method[1]
	}
	return aside
}

// stranding names the nodes that were not serving, and what their logs kept saying once every fault had ended.
func (c *inquiry) stranding() *result.Account {
	var healed time.Duration
	for _, f := range c.run.Faults {
		if end := time.Duration(f.End * float64(time.Second)); end <= c.violation.At {
			healed = max(healed, end)
		}
	}
	last := map[int]history.RoleChange{}
	for _, change := range c.roles {
		if change.At <= c.violation.At {
			last[change.Node] = change
		}
	}
	var out []int
	for _, node := range slices.Sorted(maps.Keys(last)) {
		if !(cluster.Status{Role: cluster.Role(last[node].Role)}).Serving() {
			out = append(out, node)
		}
	}
	if len(out) == 0 {
		return nil
	}
	var s story
	s.say("The last fault to end did so at %s, and at %s %s still did not serve.", clock(healed), clock(c.violation.At), nodeList(out))
	step, times := c.refrain(out, healed)
	if times < 2 {
		s.say("The logs do not repeat any complaint that would explain it.")
		return s.account(healed, out...)
	}
	s.say("From %.2f s on, node %d logged %s: %s.", step.At, step.Node, english.Plural(times, "time", ""), strings.TrimSuffix(step.Text, "."))
	told := s.account(time.Duration(step.At*float64(time.Second)), out...)
	told.Steps = []result.Step{step}
	return told
}

// refrain is the complaint that some nodes repeated most after a moment. An error outranks an exception, which outranks a warning.
func (c *inquiry) refrain(nodes []int, since time.Duration) (first result.Step, times int) {
	const maxKinds = 10_000
	type heard struct {
		result.Step
		rank, times int
	}
	kinds, best := map[string]*heard{}, &heard{}
	for node, line := range c.logs {
		if line.At < since || !slices.Contains(nodes, node) {
			continue
		}
		rank := 1 + slices.IndexFunc([]*regexp.Regexp{warning, exception, complaint}, func(p *regexp.Regexp) bool { return p.MatchString(line.Text) })
		text := fmt.Sprintf("%.*s", maxQuote, logPreamble.ReplaceAllString(line.Text, ""))
		key := fmt.Sprint(node, text)
		if kinds[key] == nil && rank > 0 && len(kinds) < maxKinds {
			kinds[key] = &heard{Step: result.Step{At: seconds(line.At), Node: node, Text: text, Deciding: true}, rank: rank}
		}
		if h := kinds[key]; h != nil {
			if h.times++; h.times > 1 && cmp.Or(h.rank-best.rank, h.times-best.times) > 0 {
				best = h
			}
		}
	}
	return best.Step, best.times
}

// logPreamble is the time, the thread and the level, which differ between two lines that say the same.
var logPreamble = regexp.MustCompile(`^.*?\b(WARN|ERROR|FATAL)\b *`)
