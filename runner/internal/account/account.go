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
	"github.com/zabotage/zabotage/zk"
)

// Of gives the account of a run's first violation, or nil if the record adds nothing to its proof.
func Of(r *result.Run, records report.Records, logs report.Logs) *result.Account {
	if len(r.Violations) == 0 {
		return nil
	}
	c := &inquiry{run: r, violation: r.Violations[0], logs: logs, lastAnswers: map[int]time.Duration{}}
	c.milestones, c.trails = readMilestones(logs, r.Nodes)
	c.succession = c.milestones.succession()
	// After a start on another ensemble's data, the logs tell of two histories with the same zxids.
	mixed := slices.ContainsFunc(r.Faults, func(f result.Fault) bool {
		return f.Kind == "wrong-data" && f.TookEffect && f.Start <= c.violation.At.Seconds()
	})
	if !mixed {
		c.departures = c.findDepartures()
	}
	if c.violation.Rule == history.ServerDied {
		return c.death()
	}
	c.read(records)
	// Lost or forked data explains nearly anything else, so those stories come first, and of them the most direct.
	stories := []func() *result.Account{
		c.overrun, c.skip, c.rivals, c.fork, c.astray, c.uncut, c.mismatch, c.twins, c.misled, c.laterFork, c.watch, c.lock, c.session, c.deposedLeader, c.loneLoss,
	}
	switch {
	case c.violation.Rule == history.NeverRecovered:
		return c.stranding()
	case mixed:
		stories = []func() *result.Account{c.watch, c.lock, c.session}
	case c.violation.Rule == "two-leaders":
		stories = []func() *result.Account{c.twins}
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
	trails     map[int]milestones
	*succession
	departures map[milestone]*departure

	conns []*history.Conn
	roles []history.RoleChange
	// proof is the violation's operations in order of sending, and events its events.
	proof  []*history.Op
	events []*history.Event
	// watchers are the last requests before the violation to set or remove a watch that covers its path.
	watchers []*history.Op
	contest  contest
	// loss is the proof of a lost write: the write, and then the operation that missed it.
	loss []*history.Op
	// lastChange is the last acknowledged write to the violation's path before it, and newest the highest zxid that a client had seen.
	lastChange, newest zk.Zxid
	// lastAnswers has the time of each connection's last answer.
	lastAnswers map[int]time.Duration
}

const maxWatchers = 500

func (c *inquiry) read(records report.Records) {
	v := c.violation
	// Whatever can be read of a damaged history is still true.
	_ = records(func(r history.Record) {
		c.follow(r)
		switch r.Type {
		case history.ConnectRecord:
			c.conns = append(c.conns, r.Conn)
		case history.RoleRecord:
			c.roles = append(c.roles, *r.Role)
		case history.EventRecord:
			if slices.Contains(v.Events, r.ID) {
				c.events = append(c.events, r.Event)
			}
			if r.At <= v.At && r.Event.Zxid > 0 {
				c.told(c.conns[r.Event.Conn].Node, r.At, r.Event.Zxid, false)
			}
		case history.SendRecord:
			if slices.Contains(v.Ops, r.ID) {
				c.proof = append(c.proof, r.Op)
			}
			if r.At <= v.At && touchesWatch(&r.Op.Request, v.Path) {
				c.watchers = append(c.watchers[max(len(c.watchers)-maxWatchers, 0):], r.Op)
			}
		case history.ReplyRecord:
			if !r.Op.Answered() {
				break
			}
			if c.lastAnswers[r.Op.Conn] = r.At; r.At > v.At {
				break
			}
			if c.told(c.conns[r.Op.Conn].Node, r.At, r.Op.Reply.Zxid, isAcknowledged(r.Op)); isAcknowledged(r.Op) {
				c.passedOver(r.Op)
			}
		}
	})
	if v.Rule == lostWrite && len(c.proof) > 1 {
		// The operation that missed the write may have been sent before it.
		c.loss = slices.SortedStableFunc(slices.Values(c.proof), func(a, b *history.Op) int { return slices.Index(v.Ops, a.ID) - slices.Index(v.Ops, b.ID) })
	}
}

func (c *inquiry) ordererOf(op *history.Op) *reign {
	return c.orderer(c.conns[op.Conn].Node, op.Return, op.Reply.Zxid)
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
