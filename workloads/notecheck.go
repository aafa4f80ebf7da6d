package workloads

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// noteCase is one workload's notes under judgement.
type noteCase struct {
	*checker.Evidence
	root  string
	notes []history.Note
	// finding and covered add up over the workloads of one check.
	finding checker.Finding
	covered int
}

// noteCheck makes a check that calls judge for each workload of some kinds. unit names what judge counts as covered.
func noteCheck(name string, rules []checker.Rule, kinds []string, unit string, judge func(*noteCase)) checker.Check {
	for i := range rules {
		rules[i].Check = name
	}
	return checker.Check{Name: name, Rules: rules, Run: func(e *checker.Evidence) checker.Finding {
		c := &noteCase{Evidence: e}
		skipped := ""
		for i, workload := range e.History.Header.Workloads {
			if !slices.Contains(kinds, workload.Kind) {
				continue
			}
			if !e.Explained(workload.Root) {
				skipped += ", and nothing under " + workload.Root + ", which no order of commits explains"
				continue
			}
			c.root, c.notes = workload.Root, nil
			for _, note := range e.History.Notes {
				if note.Client.Workload == i {
					c.notes = append(c.notes, note)
				}
			}
			judge(c)
		}
		if c.finding.Covered = fmt.Sprintf("%d %s%s", c.covered, unit, skipped); c.covered == 0 {
			c.finding.Covered = "not exercised: " + c.finding.Covered
		}
		return c.finding
	}}
}

func (c *noteCase) notesOf(kind string) []history.Note {
	var notes []history.Note
	for _, note := range c.notes {
		if note.Kind == kind {
			notes = append(notes, note)
		}
	}
	return notes
}

// flag reports a note that breaks a rule, with the reply that the note rests on.
func (c *noteCase) flag(rule checker.Rule, note history.Note, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	violation := checker.Violation{Rule: rule.Name, Message: strings.ToUpper(message[:1]) + message[1:] + ".", At: note.At, Path: note.Path}
	// The search takes time, and only the first few of a rule's violations are shown.
	const maxWithProof = 20
	if len(c.finding.Violations) < maxWithProof {
		violation.Ops = c.lastReply(note)
	}
	c.finding.Violations = append(c.finding.Violations, violation)
}

// late is flag for a client that was kept waiting. That is no fault of its recipe if a server never
// recovered, and on a real machine it counts only after a full overtime under one leader.
func (c *noteCase) late(rule checker.Rule, note history.Note, format string, args ...any) {
	h := c.History
	elected := slices.ContainsFunc(h.Roles, func(r history.RoleChange) bool { return r.At > h.Healed })
	switch {
	case slices.ContainsFunc(h.Incidents, func(i history.Incident) bool { return i.Rule == history.NeverRecovered }):
	case h.Header.Simulated || len(c.notesOf(noteOvertime)) > 0 && h.Healed > 0 && !elected:
		c.flag(rule, note, format, args...)
	default:
		c.finding.Unknown = fmt.Sprintf(format, args...) + ", which a slow machine could also cause"
	}
}

// lastReply finds the last operation, other than a ping, that the note's client had had answered.
func (c *noteCase) lastReply(note history.Note) []int {
	h := c.History
	for i := len(h.Ops) - 1; i >= 0; i-- {
		op := &h.Ops[i]
		if op.Outcome != history.Unknown && op.Return <= note.At && op.Request.Op != zk.OpPing && h.Conns[op.Conn].Client == note.Client {
			return []int{i}
		}
	}
	return nil
}
