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
		if n.following == nil && p.learner == nil {
			p.objection = n.judge(p.claim)
		}
		found := n.conflictWith(p)
		if found == noObjection {
			p.agreedAt = n.now
			continue
		}
		// A leader that is deposed lacks its successor's commits, until it notices.
		if found != lacking || n.now-p.agreedAt > n.config.SyncTimeout+2*n.config.Heartbeat {
			n.report(p, found)
		}
	}
}

func (n *Node) conflictWith(p *peer) objection {
	theirs := p.objectionToUs()
	switch {
	case n.serving:
		return p.objection
	case n.leading != nil, n.following != nil:
		return noObjection
	case theirs != lacking, n.recent(p).role == roleEstablished:
		return theirs
	// Any node that lags lacks something. That matters only where it keeps a quorum from electing anybody.
	case p.status.history.compare(n.history()) > 0 && n.isQuorum(func(other *peer) bool { return n.recent(other).looking() }):
		return theirs
	}
	return noObjection
}

func (p *peer) objectionToUs() objection {
	if p.shunned {
		return lacking
	}
	return p.status.objection
}

func (n *Node) report(p *peer, found objection) {
	reporter, ok := n.host.(ConflictReporter)
	if !ok || n.now < p.remindAt {
		return
	}
	p.remindAt = n.now + remindAfter
	if n.serving {
		reporter.Conflict(p.id, true, found.describe("the peer", "this server", p.claim, n.log.lineage.identity))
	} else {
		reporter.Conflict(p.id, false, found.describe("this server", "the peer", n.claim(), p.status.claim.identity))
	}
}

func (o objection) describe(claimant, judge string, c claim, judgesIdentity uint64) string {
	switch o {
	case foreign:
		return fmt.Sprintf("%s holds the data of ensemble %016x, and %s that of ensemble %016x", claimant, c.identity, judge, judgesIdentity)
	case forked:
		return fmt.Sprintf("%s and %s hold different transactions under the same zxids, at or before %v", claimant, judge, c.last.zxid)
	}
	return fmt.Sprintf("%s holds transactions up to %v that %s lacks", claimant, c.anchor.zxid, judge)
}
