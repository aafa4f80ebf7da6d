package zab

import (
	"cmp"
	"slices"

	"github.com/zabotage/zabotage/internal/must"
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
	// sums has the running checksum after each proposal, and baseSum that at base.
	sums    []uint64
	baseSum uint64
	// lineage is that of the whole history.
	lineage Lineage
}

// reset empties the log. A lineage that does not end at base is of no use.
func (l *recentLog) reset(base zk.Zxid, lineage Lineage) {
	if lineage.end().zxid != base {
		lineage = LineageFrom(base)
	}
	*l = recentLog{base: base, baseSum: lineage.end().sum, lineage: lineage.through(lineage.end())}
}

func (l *recentLog) reserve(count int) {
	l.proposals, l.sums = slices.Grow(l.proposals, count), slices.Grow(l.sums, count)
}

func (l *recentLog) last() zk.Zxid {
	if len(l.proposals) == 0 {
		return l.base
	}
	return l.proposals[len(l.proposals)-1].Zxid
}

func (l *recentLog) add(proposal zk.Proposal) {
	must.Hold(proposal.Zxid > l.last() && len(l.sums) == len(l.proposals), "the log is in order, with a checksum for each proposal")
	l.proposals = append(l.proposals, proposal)
	l.bytes += len(proposal.Payload)
	l.lineage.Add(proposal)
	l.sums = append(l.sums, l.lineage.end().sum)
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

// pointAt returns the point of a zxid that is base or in the log.
func (l *recentLog) pointAt(zxid zk.Zxid) point {
	p := point{zxid: zxid, sum: l.baseSum}
	if count := l.countThrough(zxid); count > 0 {
		p.sum = l.sums[count-1]
	}
	if i, found := l.lineage.find(zxid.Epoch()); found && zxid != 0 {
		p.opening = l.lineage.ends[i].opening
	}
	return p
}

func (l *recentLog) lineageAt(zxid zk.Zxid) Lineage { return l.lineage.through(l.pointAt(zxid)) }

// match is what a history says of a point in another.
type match uint8

const (
	same match = iota
	unknown
	absent
	different
)

func (l *recentLog) match(theirs point) match {
	i, found := l.lineage.find(theirs.zxid.Epoch())
	switch {
	case theirs.zxid == 0:
		return same
	case theirs.zxid.Epoch() < l.lineage.since:
		return unknown
	case !found:
		return absent
	}
	// An epoch has one leader, so histories that share its opening differ only in length.
	ours := l.lineage.ends[i]
	if theirs.zxid >= l.base && theirs.zxid < ours.zxid {
		ours = l.pointAt(theirs.zxid)
	}
	switch {
	case differ(ours.opening, theirs.opening), ours.zxid == theirs.zxid && differ(ours.sum, theirs.sum):
		return different
	case theirs.zxid > ours.zxid:
		return absent
	case ours.opening == 0 || theirs.opening == 0:
		return unknown
	}
	return same
}

func (l *recentLog) truncate(keepThrough zk.Zxid) {
	count := l.countThrough(keepThrough)
	l.lineage, l.sums = l.lineageAt(keepThrough), l.sums[:count]
	for _, proposal := range l.proposals[count:] {
		l.bytes -= len(proposal.Payload)
	}
	l.proposals = slices.Delete(l.proposals, count, len(l.proposals))
}

func (l *recentLog) dropFirst() {
	l.base, l.baseSum, l.sums = l.proposals[0].Zxid, l.sums[0], l.sums[1:]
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
	must.Hold(l.bytes >= 0 && (len(l.proposals) > 0 || l.bytes == 0), "the log's bytes are counted")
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
