// Package timing judges what must happen neither too soon nor too late: the expiry of
// sessions, the reaping of nodes, and the end of service on a server that is cut off.
//
// Its checks take a history record by record, and need no order of commits. A deadline
// counts only time in which the machines ran, so a slow machine cannot break one.
package timing

import (
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// The rules.
const (
	EarlyExpiry       = "early-expiry"
	LateExpiry        = "late-expiry"
	EarlyReaping      = "early-reaping"
	LateReaping       = "late-reaping"
	ServedWhileCutOff = "served-while-cut-off"
)

// Violation is a broken rule, and the operations that prove it.
type Violation struct {
	Rule, Message, Path string
	At                  time.Duration
	Nodes, Ops          []int
}

// Zxids says what the zxid in a reply can be trusted to mean.
type Zxids struct {
	// NameState reports whether it is one that the server had applied, and NameWrite whether it is the request's own transaction.
	NameState, NameWrite func(*history.Op) bool
}

// slackTicks is how late a leader's timer may be: a tick for a follower's report, one for rounding, and one for the commit.
const slackTicks = 3

// check is what the checks share. It holds each record back until the
// faults, roles and stalls around it, which are recorded late, are known.
type check struct {
	*Timeline
	zxids  Zxids
	report func(Violation)
	// judge gets the records that it wants, as far as can be told when they come, and the last.
	wants func(history.RecordType, *history.Op) bool
	judge func(history.Record)
	// held is the latest records, of which the first few are done.
	held []history.Record
	done int
}

// longestHold bounds the records held if measurements stop. Time that was not measured counts as stalled.
const longestHold = time.Minute

// Observe takes the history's next record.
func (c *check) Observe(r history.Record) {
	if c.observe(r); !c.timed {
		return
	}
	if r.Type == history.EndRecord || c.wants(r.Type, r.Op) {
		if len(c.held) == cap(c.held) {
			c.held = slices.Grow(c.held, len(c.held)) // append alone would copy them five times over
		}
		c.held = append(c.held, r)
	}
	ripe := max(c.known()-c.notice()-c.tick, r.At-longestHold)
	for ; c.done < len(c.held) && (c.held[c.done].At < ripe || r.Type == history.EndRecord); c.done++ {
		c.judge(c.held[c.done])
	}
	if 2*c.done > len(c.held) {
		c.held, c.done = slices.Delete(c.held, 0, c.done), 0
	}
}

// commit is an answered write that went through the leader.
type commit struct {
	zxid           zk.Zxid
	sent, answered time.Duration
}

// commits are the latest answered writes, less any that would keep them from rising in both zxid and time of sending.
type commits []commit

func (c *commits) note(op *history.Op, zxids Zxids) {
	if !zxids.NameState(op) || !zxids.NameWrite(op) {
		return
	}
	if n := len(*c); n > 0 && (op.Call <= (*c)[n-1].sent || op.Reply.Zxid <= (*c)[n-1].zxid) {
		return
	}
	const kept = 2048
	if len(*c) == 2*kept {
		*c = slices.Delete(*c, 0, kept)
	}
	*c = append(*c, commit{op.Reply.Zxid, op.Call, op.Return})
}

// freshness is a time such that the state at zxid holds all that the leader had proposed by then.
func (c commits) freshness(zxid zk.Zxid) time.Duration {
	if i := sort.Search(len(c), func(i int) bool { return c[i].zxid > zxid }); i > 0 {
		return c[i-1].sent
	}
	return 0
}

func round(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
