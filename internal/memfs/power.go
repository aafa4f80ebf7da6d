package memfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// Fate is what a loss of power does to changes that were not synced.
type Fate int

// The fates.
const (
	// Drop loses them all.
	Drop Fate = iota
	// Keep makes them all durable.
	Keep
	// Tear decides for each by the seed, so a later change can outlive an earlier one.
	// A write can also lose its start or its end, at any byte, and leave zeros there.
	Tear
)

// LosePower leaves only what is durable, and counts the changes that were lost
// or torn. Files that were open must not be used again.
func (f *FS) LosePower(fate Fate, seed uint64) int {
	o := outage{random: rand.New(rand.NewPCG(seed, 0x6d656d6673))}
	switch fate {
	case Drop:
	case Keep:
		o.keepPercent = 100
	case Tear:
		// A fixed chance would almost never keep, or lose, all but one of many changes.
		o.keepPercent, o.tears = []int{15, 50, 85}[o.random.IntN(3)], true
	}
	o.strike(f.root)
	return o.lost
}

type outage struct {
	random      *rand.Rand
	keepPercent int
	tears       bool
	lost        int
}

func (o *outage) survives() bool {
	if o.random.IntN(100) < o.keepPercent {
		return true
	}
	o.lost++
	return false
}

func (o *outage) strike(n *inode) {
	for i, written := range n.undoEdits() {
		offset := n.edits[i].offset
		switch survives := o.survives(); {
		case survives && len(written) == 0:
			n.data = resized(n.data, offset)
		case survives:
			n.data = overwritten(n.data, offset, written)
		case o.tears && len(written) > 0:
			n.data = o.torn(n.data, offset, written)
		}
	}
	for _, change := range n.relinks {
		if o.survives() {
			change.apply(n.durableEntries)
		}
	}
	n.forgetUnsynced()
	n.entries = maps.Clone(n.durableEntries)
	for _, name := range sortedNames(n.entries) {
		o.strike(n.entries[name])
	}
}

// torn applies a part of a write, which may be none of it.
func (o *outage) torn(data []byte, offset int, p []byte) []byte {
	cut := o.random.IntN(len(p))
	switch o.random.IntN(4) {
	case 0:
		return overwritten(data, offset, p[:cut])
	case 1: // The new size reached the disk, and not all of the data.
		return overwritten(resized(data, max(len(data), offset+len(p))), offset, p[:cut])
	case 2:
		return overwritten(data, offset+cut+1, p[cut+1:])
	default:
		return data
	}
}

// Durable returns what a loss of power would leave, and how many names that is. The
// view ignores changes, and shares most of its memory, so it is good only until the disk changes.
func (f *FS) Durable() (view *FS, names int) {
	return &FS{root: durable(f.root, &names), frozen: true}, names
}

func durable(n *inode, names *int) *inode {
	if !n.isDirectory() && len(n.edits) == 0 {
		return n
	}
	left := &inode{data: slices.Clone(n.data), edits: n.edits, spilled: n.spilled, base: n.base, entries: maps.Clone(n.durableEntries)}
	left.undoEdits()
	for name, child := range left.entries {
		*names++
		left.entries[name] = durable(child, names)
	}
	left.durableEntries = left.entries
	return left
}

// Clone copies the disk, with its unsynced changes still unsynced. The copy has no hooks.
func (f *FS) Clone() *FS { return &FS{root: copies{}.of(f.root)} }

// copies maps inodes to their clones, as one inode can have several names.
type copies map[*inode]*inode

func (c copies) of(n *inode) *inode {
	if clone := c[n]; clone != nil {
		return clone
	}
	clone := &inode{data: slices.Clone(n.data), edits: slices.Clone(n.edits), relinks: slices.Clone(n.relinks), spilled: slices.Clone(n.spilled), base: n.base}
	c[n] = clone
	clone.entries, clone.durableEntries = c.entries(n.entries), c.entries(n.durableEntries)
	for i := range clone.relinks {
		clone.relinks[i].target = c.of(clone.relinks[i].target)
	}
	return clone
}

func (c copies) entries(entries map[string]*inode) map[string]*inode {
	clone := maps.Clone(entries)
	for name, n := range entries {
		clone[name] = c.of(n)
	}
	return clone
}
