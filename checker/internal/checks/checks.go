// Package checks holds a history to the promises of a server. Each check goes
// record by record, and reads the order that the search found, but never changes it.
package checks

import (
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Check judges one history.
type Check interface {
	// Observe is given every record.
	Observe(history.Record)
	// Settle is given the order after each round of the search, or nil if there is no search.
	Settle(*search.Order)
	// Finding is what it has concluded so far.
	Finding() Finding
}

// Holder is a Check that has a say in what the search lets go of.
type Holder interface {
	// Needs is the first zxid whose commits it has yet to read.
	Needs() zk.Zxid
	// LetGo follows the search's.
	LetGo(*search.Order)
}

// Finding is what a check concluded, and Violation a broken promise. Their fields are as in package checker.
type Finding struct {
	Violations       []Violation
	Covered, Unknown string
	NotJudged        map[string]int
}

// Violation is a broken promise, with the few operations that prove it.
type Violation struct {
	Rule, Message, Path string
	At                  time.Duration
	Nodes, Ops, Events  []int
	Count               int
}

// NotExercised is what a check has covered if it met nothing to judge.
const NotExercised = "not exercised"

// Run is what the checks of one history share.
type Run struct {
	tree   *model.Tree
	header *history.Header
	now    time.Duration
	ended  bool
	zxids  numbering
	// Initial holds the nodes that were there before the history, each with whether it could go without being deleted.
	Initial map[string]bool
	// These count requests, leaving out pings, and of the writes those that succeeded and those then lost.
	Sent, OK, Failed, Acknowledged, Lost int
	// unproved is set once the zxids have failed to show one order that holds every write.
	unproved bool
	// outOfTurn is set once a connection has run its requests out of order, which the second opinion takes to be impossible.
	outOfTurn bool
}

// NewRun starts on a history, whose connections the tree must be told of.
func NewRun(tree *model.Tree) *Run { return &Run{tree: tree, header: tree.Header} }

// Observe must have each record before any check does.
func (r *Run) Observe(record history.Record) {
	r.now, r.ended = record.At, record.Type == history.EndRecord
	switch op := record.Op; {
	case op == nil || op.Request.Op == zk.OpPing:
	case record.Type == history.SendRecord:
		r.Sent++
	case record.Type != history.ReplyRecord:
	case op.Outcome == history.Failed:
		r.Failed++
	case op.Outcome == history.OK:
		r.zxids.note(op)
		if r.OK++; op.Request.Op.IsWrite() && op.Request.Op != zk.OpCloseSession {
			r.Acknowledged++
		}
	}
}

// Unusable says why the server's zxids order nothing, if they do not.
func (r *Run) Unusable() string { return r.zxids.unusable(r.header) }

func (r *Run) proved(order *search.Order) bool {
	r.unproved = r.unproved || order == nil || r.zxids.unnumberedReads > 0
	return !r.unproved
}

// server is the node that an op was sent to.
func (r *Run) server(op *history.Op) int { return r.tree.Conn(op.Conn).Node }

// citation is as much of an op as a violation needs.
type citation struct {
	id, conn       int
	call, returned time.Duration
}

func cite(op *history.Op) citation { return citation{op.ID, op.Conn, op.Call, op.Return} }

// violation starts a violation that the last of ops to be answered revealed. Any of them may be nil.
func (r *Run) violation(rule, path, message string, ops ...*history.Op) Violation {
	var cited []citation
	for _, op := range ops {
		if op != nil {
			cited = append(cited, cite(op))
		}
	}
	return r.citing(rule, path, message, cited...)
}

func (r *Run) citing(rule, path, message string, ops ...citation) Violation {
	v := Violation{Rule: rule, Path: path, Message: message}
	for _, op := range ops {
		v.Ops, v.Nodes, v.At = append(v.Ops, op.id), append(v.Nodes, r.tree.Conn(op.conn).Node), max(v.At, op.call, op.returned)
	}
	slices.Sort(v.Ops)
	slices.Sort(v.Nodes)
	v.Ops, v.Nodes = slices.Compact(v.Ops), slices.Compact(v.Nodes)
	return v
}

// Findings collects violations. Of each rule it keeps the first few and counts
// the rest, since one bug can break a rule a million times.
type Findings struct {
	list        []Violation
	count, last map[string]int
}

const keptPerRule = 8

// Add counts a violation, and has it described if it is to be kept.
func (f *Findings) Add(rule string, describe func() Violation) {
	if f.count == nil {
		f.count, f.last = map[string]int{}, map[string]int{}
	}
	if f.count[rule]++; f.count[rule] > keptPerRule {
		f.list[f.last[rule]].Count++
		return
	}
	v := describe()
	v.Rule, v.Count = rule, max(v.Count, 1)
	f.last[rule] = len(f.list)
	f.list = append(f.list, v)
}

// AddNow is Add for a violation that is described already.
func (f *Findings) AddNow(v Violation) { f.Add(v.Rule, func() Violation { return v }) }

// List is the violations so far.
func (f *Findings) List() []Violation { return slices.Clone(f.list) }

func plural(count int, noun string) string { return english.Plural(count, noun, "") }
