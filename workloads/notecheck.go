package workloads

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// noteJudge judges one workload's notes. Any of its functions but note may be nil.
type noteJudge struct {
	// observe sees the workload's records as they come, and note each of its notes once the order of commits has reached it.
	observe func(history.Record)
	note    func(claim)
	// settled follows each batch of notes, and ended the last.
	settled, ended func()
}

// claim is a note, with the last operation but for pings that its client had had answered.
type claim struct {
	*history.Note
	restsOn []int
}

// noteCase is one workload under judgement.
type noteCase struct {
	*noteObserver
	root    string
	judge   noteJudge
	waiting []claim
	// kept are the clients that were kept waiting, which counts or not depending on how the run ends.
	kept                  []checker.Violation
	overtime, unexplained bool
}

// noteObserver runs one check over all the workloads that it is for.
type noteObserver struct {
	// Evidence is good only while notes are being judged.
	*checker.Evidence
	header *history.Header
	unit   string
	// cases is by workload, and nil for those of other kinds.
	cases     []*noteCase
	lastReply map[history.Client]int

	healed, lastRole time.Duration
	neverRecovered   bool

	finding checker.Finding
	covered int
}

// noteCheck makes a check with a judge for each workload of some kinds. unit names what the judges count as covered.
func noteCheck(name string, rules []checker.Rule, kinds []string, unit string, newJudge func(*noteCase) noteJudge) checker.Check {
	for i := range rules {
		rules[i].Check = name
	}
	start := func(header *history.Header) *noteObserver {
		o := &noteObserver{header: header, unit: unit, cases: make([]*noteCase, len(header.Workloads)), lastReply: map[history.Client]int{}}
		for i, workload := range header.Workloads {
			if slices.Contains(kinds, workload.Kind) {
				o.cases[i] = &noteCase{noteObserver: o, root: workload.Root}
				o.cases[i].judge = newJudge(o.cases[i])
			}
		}
		return o
	}
	return checker.Check{
		Name: name, Rules: rules, Start: func(header *history.Header) checker.Observer { return start(header) },
		// Programs may wrap a kind's checks, and call this.
		Run: func(e *checker.Evidence) checker.Finding {
			o := start(&e.History.Header)
			for r := range e.History.Records() {
				o.Observe(r)
			}
			o.Settle(e)
			return o.Finding()
		},
	}
}

func (o *noteObserver) Observe(r history.Record) {
	var client history.Client
	switch r.Type {
	case history.ReplyRecord:
		client = r.Conn.Client
	case history.NoteRecord:
		client = r.Note.Client
	case history.HealedRecord:
		o.healed = r.At
		return
	case history.RoleRecord:
		o.lastRole = max(o.lastRole, r.Role.At)
		return
	default:
		o.neverRecovered = o.neverRecovered || r.Incident != nil && r.Incident.Rule == history.NeverRecovered
		return
	}
	if client.Workload < 0 || client.Workload >= len(o.cases) || o.cases[client.Workload] == nil {
		return
	}
	c := o.cases[client.Workload]
	if c.judge.observe != nil {
		c.judge.observe(r)
	}
	if r.Note != nil {
		next := claim{Note: r.Note}
		if op, answered := o.lastReply[client]; answered {
			next.restsOn = []int{op}
		}
		c.waiting, c.overtime = append(c.waiting, next), c.overtime || r.Note.Kind == noteOvertime
	} else if r.Op.Outcome != history.Unknown && r.Op.Request.Op != zk.OpPing {
		o.lastReply[client] = r.ID
	}
}

func (o *noteObserver) Settle(e *checker.Evidence) {
	o.Evidence = e
	for _, c := range o.cases {
		if c != nil {
			c.settle()
		}
	}
	o.Evidence = nil
}

func (c *noteCase) settle() {
	if c.unexplained = !c.Explained(c.root); c.unexplained {
		c.waiting, c.judge = nil, noteJudge{}
		return
	}
	for ; len(c.waiting) > 0 && c.waiting[0].At < c.Through(); c.waiting = c.waiting[1:] {
		c.judge.note(c.waiting[0])
	}
	if c.judge.settled != nil {
		c.judge.settled()
	}
	if c.Through() < math.MaxInt64 {
		return
	}
	if c.judge.ended != nil {
		c.judge.ended()
	}
	// A wait is no fault of the recipe if a server never recovered, and on a real machine it counts only after a full overtime under one leader.
	switch {
	case len(c.kept) == 0 || c.neverRecovered:
	case c.header.Simulated || c.overtime && c.healed > 0 && c.lastRole <= c.healed:
		c.finding.Violations = append(c.finding.Violations, c.kept...)
	default:
		message := strings.TrimSuffix(c.kept[len(c.kept)-1].Message, ".")
		c.finding.Unknown = strings.ToLower(message[:1]) + message[1:] + ", which a slow machine could also cause"
	}
}

func (o *noteObserver) Finding() checker.Finding {
	f := o.finding
	if f.Covered = fmt.Sprintf("%d %s", o.covered, o.unit); o.covered == 0 {
		f.Covered = "not exercised: " + f.Covered
	}
	for _, c := range o.cases {
		if c != nil && c.unexplained {
			f.Covered += ", and nothing under " + c.root + ", which no order of commits explains"
		}
	}
	return f
}

// flag reports a note that breaks a rule. Past the first few of a rule, it only counts them.
func (c *noteCase) flag(rule checker.Rule, note claim, format string, args ...any) {
	const shown = 20
	found := c.finding.Violations
	if i := slices.IndexFunc(found, func(v checker.Violation) bool { return v.Rule == rule.Name }); i >= 0 && len(found) >= shown {
		found[i].Count++
		return
	}
	c.finding.Violations = append(c.finding.Violations, note.breaks(rule, format, args...))
}

// late is flag for a client that was kept waiting.
func (c *noteCase) late(rule checker.Rule, note claim, format string, args ...any) {
	c.kept = append(c.kept, note.breaks(rule, format, args...))
}

// tooOld is for a note about a state that the checker has let go of.
func (c *noteCase) tooOld(note claim) {
	c.finding.Unknown = fmt.Sprintf("client %d made a note at %v about a state too old to be judged", note.Client.ID, note.At)
}

func (note claim) breaks(rule checker.Rule, format string, args ...any) checker.Violation {
	message := fmt.Sprintf(format, args...)
	return checker.Violation{
		Rule: rule.Name, Message: strings.ToUpper(message[:1]) + message[1:] + ".", At: note.At, Path: note.Path, Ops: note.restsOn, Count: 1,
	}
}
