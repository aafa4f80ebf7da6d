package zab

import (
	"cmp"
	"slices"

	"github.com/zabotage/zabotage/zk"
)

// maxLagBytes is how much log a leader keeps, beyond the usual, for a learner that is catching up.
const maxLagBytes = 256 << 20

// recentLog is the end of the history, without gaps: all that is not applied, and some that is.
type recentLog struct {
	// base is the zxid just before the first proposal.
	base      zk.Zxid
	proposals []zk.Proposal
	bytes     int
}

func (l *recentLog) reset(base zk.Zxid) { *l = recentLog{base: base} }

func (l *recentLog) last() zk.Zxid {
	if len(l.proposals) == 0 {
		return l.base
	}
	return l.proposals[len(l.proposals)-1].Zxid
}

func (l *recentLog) add(proposal zk.Proposal) {
	l.proposals = append(l.proposals, proposal)
	l.bytes += len(proposal.Payload)
}

// countThrough is the number of proposals up to and including zxid.
func (l *recentLog) countThrough(zxid zk.Zxid) int {
	last := l.last()
	if zxid >= last {
		return len(l.proposals)
	}
	if behind := int(last - zxid); zxid.Epoch() == last.Epoch() && behind < len(l.proposals) {
		if count := len(l.proposals) - behind; l.proposals[count-1].Zxid == zxid {
			return count
		}
	}
	count, _ := slices.BinarySearchFunc(l.proposals, zxid+1, func(p zk.Proposal, z zk.Zxid) int { return cmp.Compare(p.Zxid, z) })
	return count
}

func (l *recentLog) after(zxid zk.Zxid) []zk.Proposal { return l.proposals[l.countThrough(zxid):] }

// floor is the last zxid of the history that is not above zxid, which must not be below base.
func (l *recentLog) floor(zxid zk.Zxid) zk.Zxid {
	if count := l.countThrough(zxid); count > 0 {
		return l.proposals[count-1].Zxid
	}
	return l.base
}

func (l *recentLog) truncate(keepThrough zk.Zxid) {
	count := l.countThrough(keepThrough)
	for _, proposal := range l.proposals[count:] {
		l.bytes -= len(proposal.Payload)
	}
	l.proposals = slices.Delete(l.proposals, count, len(l.proposals))
}

func (l *recentLog) dropFirst() {
	l.base = l.proposals[0].Zxid
	l.bytes -= len(l.proposals[0].Payload)
	l.proposals[0] = zk.Proposal{}
	l.proposals = l.proposals[1:]
}

// follows reports whether next can come straight after previous.
func follows(previous, next zk.Zxid) bool {
	return next.Epoch() > previous.Epoch() || next == previous+1
}

// trimLog forgets old proposals, sparing those that a learner has yet to be sent.
func (n *Node) trimLog() {
	l := &n.log
	for len(l.proposals) > n.config.RecentCount || l.bytes > n.config.RecentBytes {
		first := l.proposals[0].Zxid
		if first > n.applied {
			return
		}
		for _, p := range n.peers {
			if p.learner == nil || p.learner.phase < sendingSnapshot || p.learner.sent >= first {
				continue
			}
			if l.bytes <= n.config.RecentBytes+maxLagBytes {
				return
			}
			n.dismiss(p)
		}
		l.dropFirst()
	}
}
