// Package account tells how a violation came about, from a run's history and its servers' logs.
// A wrong account is worse than none, so each sentence says only what a record or a log line does.
package account

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
)

// Of gives the account of a run's first violation, or nil if the record adds nothing to its proof.
func Of(r *result.Run, records report.Records, logs report.Logs) *result.Account {
	if len(r.Violations) == 0 {
		return nil
	}
	c := &inquiry{run: r, violation: r.Violations[0], logs: logs}
	if c.violation.Rule == history.ServerDied {
		return c.death()
	}
	c.milestones = readMilestones(logs, r.Nodes)
	c.read(records)
	if c.violation.Rule == history.NeverRecovered {
		return c.stranding()
	}
	stories := []func() *result.Account{c.fork, c.uncut, c.watch, c.session, c.deposedLeader, c.loneLoss}
	if slices.ContainsFunc(r.Faults, func(f result.Fault) bool {
		return f.Kind == "wrong-data" && f.TookEffect && f.Start <= c.violation.At.Seconds()
	}) {
		stories = []func() *result.Account{c.watch, c.session} // the logs then tell of two histories with the same zxids
	}
	for _, story := range stories {
		if told := story(); told != nil {
			return told
		}
	}
	return nil
}

// inquiry is all that is known about one violation.
type inquiry struct {
	run        *result.Run
	violation  checker.Violation
	logs       report.Logs
	milestones milestones

	conns []*history.Conn
	roles []history.RoleChange
	// proof is the violation's operations in order of sending, and events its events.
	proof  []*history.Op
	events []*history.Event
	// watchers are the last requests before the violation to set or remove a watch that covers its path.
	watchers []*history.Op
	// loss is the lost write that the violation or one of its consequences cites, and then the operation that missed it.
	loss   []*history.Op
	reigns []*reign
}

const maxWatchers = 500

func (c *inquiry) read(records report.Records) {
	v, lost := c.violation, c.violation
	if i := slices.IndexFunc(v.Consequences, func(v checker.Violation) bool { return v.Rule == lostWrite }); i >= 0 && v.Rule != lostWrite {
		lost = v.Consequences[i]
	}
	c.reigns = c.milestones.reigns()
	// Whatever can be read of a damaged history is still true.
	_ = records(func(r history.Record) {
		switch r.Type {
		case history.ConnectRecord:
			c.conns = append(c.conns, r.Conn)
		case history.RoleRecord:
			c.roles = append(c.roles, *r.Role)
		case history.EventRecord:
			if slices.Contains(v.Events, r.ID) {
				c.events = append(c.events, r.Event)
			}
		case history.SendRecord:
			if slices.Contains(v.Ops, r.ID) {
				c.proof = append(c.proof, r.Op)
			}
			if lost.Rule == lostWrite && slices.Contains(lost.Ops, r.ID) {
				c.loss = append(c.loss, r.Op)
			}
			if r.At <= v.At && touchesWatch(&r.Op.Request, v.Path) {
				c.watchers = append(c.watchers[max(len(c.watchers)-maxWatchers, 0):], r.Op)
			}
		case history.ReplyRecord:
			if isAcknowledged(r.Op) && r.At <= max(v.At, lost.At) {
				c.acknowledged(r.Op)
			}
		}
	})
}

const lostWrite = "lost-write"

func isAcknowledged(op *history.Op) bool { return op.Outcome == history.OK && op.Request.Op.IsWrite() }

// lastFault is the last to take effect on a node that began in a span of time, if any. With kinds, it is one of those.
func (c *inquiry) lastFault(node int, from, until time.Duration, kinds ...string) *result.Fault {
	for i, f := range slices.Backward(c.run.Faults) {
		if f.TookEffect && from.Seconds() <= f.Start && f.Start <= until.Seconds() && slices.Contains(f.Nodes, node) &&
			(kinds == nil || slices.Contains(kinds, f.Kind)) {
			return &c.run.Faults[i]
		}
	}
	return nil
}

// during names the fault that was in force on a node at a moment, as an aside.
func (c *inquiry) during(node int, at time.Duration) string {
	if f := c.lastFault(node, 0, at); f != nil && at.Seconds() <= f.End {
		return fmt.Sprintf(", under the %s that began at %.2f s", f.Kind, f.Start)
	}
	return ""
}

// story gathers sentences.
type story []string

func (s *story) say(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

func (s story) account(at time.Duration, nodes ...int) *result.Account {
	return &result.Account{Text: strings.Join(s, " "), At: seconds(at), Nodes: append([]int{}, nodes...)}
}

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

func clock(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func nodeList(nodes []int) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = strconv.Itoa(node)
	}
	return english.PluralWord(len(nodes), "node", "") + " " + english.WordSeries(names, "and")
}
