package zab

import (
	"fmt"
	"time"
)

// remindAfter is how often a conflict that lasts is reported again.
const remindAfter = time.Minute

// ConflictReporter is a Host that wants to hear of peers whose histories cannot be joined to its node's.
type ConflictReporter interface {
	// Conflict says what was found. Refusing is true on a leader that keeps the peer out.
	Conflict(peer int, refusing bool, finding string)
}

// claim is what a node asks of any leader: to hold anchor, and not to contradict last.
type claim struct {
	identity     uint64
	anchor, last point
}

func (c claim) encode(dst []byte) []byte {
	return c.last.encode(c.anchor.encode(appendWords(dst, c.identity)))
}

func (w *words) claim() claim { return claim{w.next(), w.point(), w.point()} }

// objection is why one node cannot lead another. The numbers are part of the wire format.
//
// A node that could safely lead holds all that was ever committed, so while no
// disk loses data, objections cost no election. They are judged afresh as histories change.
type objection uint8

const (
	noObjection objection = iota
	lacking               // the other has committed what this history lacks
	forked                // the two hold different proposals under one zxid
	foreign               // the two belong to different ensembles
)

func (n *Node) claim() claim {
	c := claim{anchor: n.log.pointAt(n.applied), last: n.log.lineage.end()}
	if n.diverged {
		c.anchor = c.last
	}
	if c.anchor.zxid != 0 {
		c.identity = n.log.lineage.identity
	}
	return c
}

// judge says whether this node could lead one that makes a claim, without mixing or dropping history.
func (n *Node) judge(c claim) objection {
	if n.history() == (history{}) {
		return noObjection // so that whoever has data topples it
	}
	switch anchor := n.log.match(c.anchor); {
	case differ(c.identity, n.log.lineage.identity):
		return foreign
	case anchor == different, n.log.match(c.last) == different:
		return forked
	case anchor == absent:
		return lacking
	}
	return noObjection
}

// judgePeers renews the objections to those that this node might lead, and reports those that matter.
func (n *Node) judgePeers() {
	for _, p := range n.peers {
		p.objection = noObjection
		if n.following != nil || p.learner != nil {
			continue
		}
		p.objection = n.judge(p.claim)
		theirs := p.objectionToUs()
		switch {
		case n.serving && p.objection != noObjection:
			n.report(p, p.objection.describe("the peer", "this server", p.claim, n.log.lineage.identity))
		case n.leading != nil, theirs == noObjection:
		// Any node that lags lacks something. It matters only in one that would otherwise lead.
		case theirs != lacking, p.status.role == roleEstablished, p.status.history.compare(n.history()) > 0:
			n.report(p, theirs.describe("this server", "the peer", n.claim(), p.status.claim.identity))
		}
	}
}

func (p *peer) objectionToUs() objection {
	if p.shunned {
		return lacking
	}
	return p.status.objection
}

func (n *Node) report(p *peer, finding func() string) {
	if reporter, ok := n.host.(ConflictReporter); ok && (n.now >= p.remindAt || p.reportedRole != p.status.role && p.status.role == roleEstablished) {
		p.remindAt, p.reportedRole = n.now+remindAfter, p.status.role
		reporter.Conflict(p.id, n.serving, finding())
	}
}

func (o objection) describe(claimant, judge string, c claim, judgesIdentity uint64) func() string {
	return func() string {
		switch o {
		case foreign:
			return fmt.Sprintf("%s holds the data of ensemble %016x, and %s that of ensemble %016x", claimant, c.identity, judge, judgesIdentity)
		case forked:
			return fmt.Sprintf("%s and %s hold different transactions under the same zxids, at or before %v", claimant, judge, c.last.zxid)
		}
		return fmt.Sprintf("%s holds transactions up to %v that %s lacks", claimant, c.anchor.zxid, judge)
	}
}
