package zab

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/zabotage/zabotage/zk"
)

// keptEpochs bounds a stored Lineage. Epochs without a proposal do not count.
const keptEpochs = 4096

// Lineage tells one history from another with the same zxids. It is computed
// from the proposals alone, so it needs no write of its own and no agreement.
// Store it with each snapshot. The zero value is that of the empty history.
type Lineage struct {
	// identity is the checksum of the ensemble's first proposal, or zero if that is unknown.
	identity uint64
	// ends has the last point of each epoch, from the epoch since onwards.
	since zk.Epoch
	ends  []point
}

// point is a place in a history.
//
// The checksum starts afresh in each epoch, from the zxid before it. One that ran
// through would be unknown for ever to a node that began from a bare snapshot.
type point struct {
	zxid zk.Zxid
	// opening is the running checksum after the epoch's first proposal, and sum after this one. Zero is unknown.
	opening, sum uint64
}

func (p point) next(proposal zk.Proposal) point {
	switch {
	case p.zxid == 0 || p.zxid.Epoch() != proposal.Zxid.Epoch():
		sum := fold(uint64(p.zxid), proposal)
		return point{proposal.Zxid, sum, sum}
	case p.sum == 0:
		return point{zxid: proposal.Zxid}
	}
	return point{proposal.Zxid, p.opening, fold(p.sum, proposal)}
}

// fold is part of the stored format, and never gives zero.
func fold(sum uint64, proposal zk.Proposal) uint64 {
	for _, word := range [...]uint64{uint64(proposal.Zxid), xxhash.Sum64(proposal.Payload)} {
		sum = (sum ^ word) * 0x9e3779b97f4a7c15
		sum ^= sum >> 29
	}
	return max(sum, 1)
}

func differ(a, b uint64) bool { return a != b && a != 0 && b != 0 }

// LineageFrom is the lineage of a history of which nothing is known but that it ends at zxid.
func LineageFrom(zxid zk.Zxid) Lineage {
	if zxid == 0 {
		return Lineage{}
	}
	return Lineage{since: zxid.Epoch(), ends: []point{{zxid: zxid}}}
}

// Add extends the history. Copies of the lineage are no longer valid.
func (l *Lineage) Add(proposal zk.Proposal) {
	end := l.end()
	next := end.next(proposal)
	if end.zxid == 0 {
		l.identity = next.sum
	} else if end.zxid.Epoch() == next.zxid.Epoch() {
		l.ends = l.ends[:len(l.ends)-1]
	}
	l.ends = append(l.ends, next)
}

// Identity names the ensemble. It is zero for a history that is empty, or whose beginning is unknown.
func (l *Lineage) Identity() uint64 { return l.identity }

func (l *Lineage) end() point {
	if len(l.ends) == 0 {
		return point{}
	}
	return l.ends[len(l.ends)-1]
}

// find returns the place of an epoch in ends.
func (l *Lineage) find(epoch zk.Epoch) (int, bool) {
	return slices.BinarySearchFunc(l.ends, epoch, func(p point, e zk.Epoch) int { return cmp.Compare(p.zxid.Epoch(), e) })
}

// through returns a copy that ends at a point of the history.
func (l *Lineage) through(end point) Lineage {
	if end.zxid == 0 {
		return Lineage{}
	}
	earlier, _ := l.find(end.zxid.Epoch())
	first := max(0, earlier+1-keptEpochs)
	cut := Lineage{identity: l.identity, since: l.since, ends: append(slices.Clone(l.ends[first:earlier]), end)}
	if first > 0 {
		cut.since = cut.ends[0].zxid.Epoch()
	}
	return cut
}

// AppendBinary appends 64-bit words: the identity, the first epoch covered, and three for each epoch.
func (l *Lineage) AppendBinary(dst []byte) ([]byte, error) { return l.encode(dst), nil }

func (l *Lineage) encode(dst []byte) []byte {
	dst = appendWords(dst, l.identity, uint64(l.since))
	for _, end := range l.ends {
		dst = end.encode(dst)
	}
	return dst
}

// UnmarshalBinary reads what AppendBinary wrote.
func (l *Lineage) UnmarshalBinary(data []byte) error {
	if len(data)%(3*wordBytes) != 2*wordBytes {
		return errors.New("a lineage is cut short")
	}
	w := words(data)
	*l = Lineage{identity: w.next(), since: zk.Epoch(w.next())}
	for len(w) > 0 {
		end := w.point()
		if end.zxid <= 0 || len(l.ends) > 0 && end.zxid.Epoch() <= l.end().zxid.Epoch() {
			return errors.New("a lineage's epochs are out of order")
		}
		l.ends = append(l.ends, end)
	}
	return nil
}

func (p point) encode(dst []byte) []byte { return appendWords(dst, uint64(p.zxid), p.opening, p.sum) }

func (w *words) point() point { return point{zk.Zxid(w.next()), w.next(), w.next()} }
