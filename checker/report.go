// Package checker takes histories and gives verdicts. It has its own model of
// the tree, and shares no logic with the server that it judges.
package checker

import (
	"time"

	"github.com/zabotage/zabotage/history"
)

// Verdict is the result of a check, or of all of them.
type Verdict string

// The verdicts. When they are merged, Invalid outranks Unknown, which outranks Valid.
const (
	Valid   Verdict = "valid"
	Invalid Verdict = "invalid"
	Unknown Verdict = "unknown"
)

// Report is the judgement of one history.
type Report struct {
	Verdict    Verdict       `json:"verdict"`
	Operations Operations    `json:"operations"`
	Writes     Writes        `json:"writes"`
	Checks     []CheckResult `json:"checks"`
	// NotJudged counts, by reason, the replies, events and handshakes that were neither explained nor found wrong.
	NotJudged map[string]int `json:"not_judged"`
	// Departures are the ways in which the server's profile declares that it differs from ZooKeeper.
	Departures []string `json:"departures,omitempty"`
	// Violations has the first cause first.
	Violations []Violation `json:"violations"`
}

// Operations counts requests by outcome, leaving out pings.
type Operations struct {
	OK      int `json:"ok"`
	Failed  int `json:"failed"`
	Unknown int `json:"unknown"`
}

// Writes accounts for the writes that a server acknowledged.
type Writes struct {
	Acknowledged int `json:"acknowledged"`
	Lost         int `json:"lost"`
}

// CheckResult is one check's verdict, and how much it rests on.
type CheckResult struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Covered says in words what was checked, and Reason why the verdict is Unknown, or Invalid for what another check found.
	Covered string `json:"covered,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Violation is a broken promise, with the few operations that prove it.
type Violation struct {
	Check string `json:"check"`
	Rule  string `json:"rule"`
	// Message is a sentence that a newcomer understands.
	Message string `json:"message"`
	// At is when a client, or the harness, could first tell.
	At    time.Duration `json:"at_ns"`
	Path  string        `json:"path,omitempty"`
	Nodes []int         `json:"nodes,omitempty"`
	// Ops and Events index the history.
	Ops    []int `json:"ops,omitempty"`
	Events []int `json:"events,omitempty"`
	// Count is how many times the rule broke in this way.
	Count int `json:"count,omitempty"`
	// Known is the entry of the scenario that lists this as a known failure, if one does.
	Known *history.Known `json:"known,omitempty"`
	// Consequences are violations that follow from this one.
	Consequences []Violation `json:"consequences,omitempty"`
}

// Rule is a promise that a check can find broken.
type Rule struct {
	Name, Check string
	// Promise states the rule in plain words.
	Promise string
}
