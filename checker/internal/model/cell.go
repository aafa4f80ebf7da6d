package model

import (
	"github.com/cespare/xxhash/v2"
)

// Aspect is a set of the parts of a node's state that change apart from each other.
type Aspect uint8

// The aspects.
const (
	Life       Aspect = 1 << iota // whether it exists, since when, and whose it is
	Content                       // its data and version
	Children                      // the counts of its children, and pzxid
	ACLVersion                    // aversion
	Access                        // the ACL itself
	Kind                          // whether it is a container or a TTL node
	Ephemerals                    // of a session: which nodes it owns
	Progress                      // of a session: which of its unanswered writes can still commit

	ShownByStat = Life | Content | Children | ACLVersion
	WholeNode   = ShownByStat | Access | Kind
)

// Cell is some aspects of one node.
type Cell struct {
	Node   *Node
	Aspect Aspect
}

// Conflict is the reason for a failure: from any state that has the same values
// in these cells, the rest of the history cannot be replayed either.
type Conflict []Cell

// Add blames a cell too.
func (k *Conflict) Add(c Cell) {
	if c.Aspect == 0 {
		return
	}
	for i := range *k {
		if (*k)[i].Node == c.Node {
			(*k)[i].Aspect |= c.Aspect
			return
		}
	}
	*k = append(*k, c)
}

// Merge blames some cells too.
func (k *Conflict) Merge(other []Cell) {
	for _, c := range other {
		k.Add(c)
	}
}

func mix(h, value uint64) uint64 {
	h = (h ^ value) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

// Shape identifies the cells, in whatever order.
func (k Conflict) Shape() (sum uint64) {
	for _, c := range k {
		sum += mix(mix(1, uint64(c.Node.Serial)), uint64(c.Aspect))
	}
	return sum
}

// Values identifies what the cells hold now.
func (k Conflict) Values() (sum uint64) {
	for _, c := range k {
		sum += c.value()
	}
	return sum
}

func (c Cell) value() uint64 {
	n, h := c.Node, mix(1, uint64(c.Node.Serial))
	stat := n.Stat()
	if c.Aspect&Life != 0 {
		h = mix(mix(h, uint64(stat.Czxid)), uint64(stat.EphemeralOwner))
	}
	if c.Aspect&(Content|Progress) != 0 {
		h = mix(mix(mix(h, uint64(stat.Mzxid)), uint64(stat.Version)), uint64(n.Written))
		h = mix(h, xxhash.Sum64(n.Data()))
	}
	if c.Aspect&Children != 0 {
		h = mix(mix(mix(h, uint64(stat.Pzxid)), uint64(stat.Cversion)), uint64(stat.NumChildren))
	}
	if c.Aspect&ACLVersion != 0 {
		h = mix(h, uint64(stat.Aversion))
	}
	if c.Aspect&Access != 0 && n.Exists {
		for _, entry := range *n.ACL {
			h = mix(mix(h, uint64(entry.Perms)), xxhash.Sum64String(entry.ID))
		}
	}
	if c.Aspect&Kind != 0 {
		h = mix(h, uint64(n.TTL))
	}
	if c.Aspect&Ephemerals != 0 {
		for _, owned := range n.Live {
			h += mix(1, uint64(owned.Serial))
		}
	}
	return mix(h, 0)
}
