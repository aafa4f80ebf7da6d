package store

import "github.com/cespare/xxhash/v2"

// treeSum is the sum of the nodes' hashes. It is kept only once somebody has asked for it.
type treeSum struct {
	kept  bool
	total uint64
	// edited are the nodes left out of total, to be added when it is next read.
	edited []slot
}

// Checksum hashes the tree and the sessions, to compare servers at one zxid.
// The first call visits every node, and later ones only those changed since.
func (s *Store) Checksum() uint64 { return s.tree.checksum() + s.sessions.sum }

func (t *tree) checksum() uint64 {
	if !t.sum.kept {
		t.sum.kept = true
		for s := root; s < t.unused; s++ {
			t.sum.total += t.nodeHash(t.at(s))
		}
	}
	for _, s := range t.sum.edited {
		n := t.relink(s)
		n.unsummed = false
		t.sum.total += t.nodeHash(n)
	}
	t.sum.edited = t.sum.edited[:0]
	return t.sum.total
}

func (t *tree) leaveOutOfSum(s slot, n *node) {
	t.sum.total -= t.nodeHash(n)
	t.sum.edited = append(t.sum.edited, s)
	n.unsummed = true
}

// nodeHash is zero for a free slot. Slots differ between servers, so the parent
// is known by two things that it keeps for life.
func (t *tree) nodeHash(n *node) uint64 {
	if n.acl == nil {
		return 0
	}
	parent := t.at(n.parent)
	shape := uint64(n.nameLength)<<16 | uint64(n.kind)<<8
	if n.nullData {
		shape |= 1
	}
	return mix(xxhash.Sum64String(n.blob), n.acl.hash, shape, xxhash.Sum64String(parent.name()), uint64(parent.czxid),
		uint64(n.czxid), uint64(n.mzxid), uint64(n.pzxid), uint64(n.ctime), uint64(n.mtime), uint64(n.owner),
		uint64(n.version), uint64(n.aversion), uint64(n.creates), uint64(n.children))
}

func sessionHash(s *Session) uint64 {
	return mix(xxhash.Sum64(s.Secret[:]), uint64(s.ID), uint64(s.Timeout))
}

func mix(values ...uint64) uint64 {
	var hash uint64
	for _, value := range values {
		hash = (hash ^ value) * 0x9e3779b97f4a7c15
		hash ^= hash >> 29
	}
	return hash
}
