package checks

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Replay reports the replies that no order explains, and those that disagree about one transaction.
type Replay struct {
	*Run
	order     *search.Order
	found     Findings
	undecided string
	// aside are the latest writes that have no place in the order and are no candidates, and ahead the close that each was sent behind.
	aside   []*history.Op
	ahead   map[*history.Op]*history.Op
	closing map[int]*history.Op
	closes  map[zk.SessionID]citation
	dropped payloads
}

// NewReplay starts that check.
func NewReplay(r *Run) *Replay {
	return &Replay{Run: r, ahead: map[*history.Op]*history.Op{}, closing: map[int]*history.Op{}, closes: map[zk.SessionID]citation{}}
}

// Observe keeps what will help to explain a mismatch, and that the search has no use for.
func (p *Replay) Observe(r history.Record) {
	switch op := r.Op; {
	case r.Type == history.DisconnectRecord:
		delete(p.closing, r.Conn.ID)
	case op == nil || !op.Request.Op.IsWrite():
	case r.Type == history.SendRecord && p.closing[op.Conn] != nil:
		p.ahead[op] = p.closing[op.Conn]
		p.setAside(op)
	case r.Type == history.SendRecord && op.Request.Op == zk.OpCloseSession:
		p.closing[op.Conn] = op
	case r.Type != history.ReplyRecord:
	case op.Request.Op == zk.OpCloseSession && op.Outcome == history.OK:
		if _, closed := p.closes[r.Conn.Session]; !closed {
			p.closes[r.Conn.Session] = cite(op)
		}
	case !model.NamesState(op) && !model.Unplaced(op) && p.ahead[op] == nil:
		p.setAside(op)
	}
}

func (p *Replay) setAside(op *history.Op) {
	const most = 1000
	if p.aside = append(p.aside, op); len(p.aside) > most {
		p.Drop(p.aside[0])
		delete(p.ahead, p.aside[0])
		p.aside = p.aside[1:]
	}
}

// Drop notes that a write can no longer be shown as proof.
func (p *Replay) Drop(op *history.Op) {
	model.EachPart(op, func(r *zk.Request, _ *zk.Reply) {
		if r.Mode.IsSequential() {
			p.dropped.add("", r.Data)
		} else {
			p.dropped.add(r.Path, r.Data)
		}
	})
}

// Settle explains the round's mismatches.
func (p *Replay) Settle(order *search.Order) {
	p.order, p.undecided = order, order.Undecided()
	p.checkZxids()
	p.checkTimes()
	for _, m := range order.Unexplained() {
		p.found.AddNow(p.explain(m))
	}
	p.unproved = p.unproved || len(p.found.list) > 0 || p.undecided != ""
}

// Finding is part of Check.
func (p *Replay) Finding() Finding { return Finding{Violations: p.found.List(), Unknown: p.undecided} }

func (p *Replay) checkZxids() {
	var last *history.Op
	lastFresh := false
	for op, fresh := range p.order.Replayed() {
		if (fresh || lastFresh) && last != nil && last.Reply.Zxid == op.Reply.Zxid && model.OwnsZxid(p.header, op) {
			p.found.Add(ZxidReused, func() Violation {
				return p.violation("", op.Request.Path, fmt.Sprintf(
					"Two different writes were answered with the same transaction id, %v, so the servers do not have one history.", op.Reply.Zxid),
					last, op)
			})
		}
		last, lastFresh = op, fresh
	}
}

// checkTimes holds each Stat's times to the one before it. They order nothing, but each belongs to one transaction.
func (p *Replay) checkTimes() {
	p.order.EachNewPair(func(n *model.Node, first, second search.Sighting) {
		was, is := first.Stat, second.Stat
		if was != nil && is != nil && n.Top.JudgedUntil != 0 && (was.Czxid == is.Czxid && was.Ctime != is.Ctime || was.Mzxid == is.Mzxid && was.Mtime != is.Mtime) {
			p.found.Add(WrongStat, func() Violation {
				return p.violation("", n.Path, fmt.Sprintf("Two replies give different times for the same change to %s.", n.Path), first.Op, second.Op)
			})
		}
	})
}

// ops is all that can be shown as proof, in order of sending.
func (p *Replay) ops() []*history.Op {
	ops := append(p.order.Ops(), p.aside...)
	slices.SortFunc(ops, func(a, b *history.Op) int { return a.ID - b.ID })
	return slices.Compact(ops)
}

// payloads is a set of data, each with its path or none, in fixed space. It may hold some that was never added, and ever more of it as it fills.
type payloads []uint64

const payloadBits = 1 << 23

func (p *payloads) add(path string, data []byte) {
	if len(data) == 0 {
		return
	}
	if *p == nil {
		*p = make(payloads, payloadBits/64)
	}
	bit := payloadBit(path, data)
	(*p)[bit/64] |= 1 << (bit % 64)
}

func payloadBit(path string, data []byte) uint64 {
	return (xxhash.Sum64String(path) + xxhash.Sum64(data)) % payloadBits
}

func (p *payloads) mayHave(path string, data []byte) bool {
	bit := payloadBit(path, data)
	return *p != nil && (*p)[bit/64]&(1<<(bit%64)) != 0
}
