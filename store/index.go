package store

import "math/bits"

// index is a hash table of slots with linear probing. Against a Go map it takes
// one cache miss for a lookup instead of three, which is most of the time that a
// large snapshot takes to load. It is at most three quarters full.
type index struct {
	cells []cell // a power of two of them
	count int
	shift int
}

// cell is empty if its slot is none.
type cell struct {
	hash uint32
	at   slot
}

func newIndex(capacity int) index {
	size := max(bits.Len(uint(capacity+capacity/3)), 4)
	return index{cells: make([]cell, 1<<size), shift: 32 - size}
}

// home goes by a hash's high bits, so that growing moves the cells in order.
func (x *index) home(hash uint32) int { return int(hash >> x.shift) }

func (x *index) after(i int) int { return (i + 1) & (len(x.cells) - 1) }

// find returns the first slot with this hash that matches, or none.
func (x *index) find(hash uint32, matches func(slot) bool) slot {
	for i := x.home(hash); ; i = x.after(i) {
		if c := x.cells[i]; c.at == none || c.hash == hash && matches(c.at) {
			return c.at
		}
	}
}

func (x *index) add(c cell) {
	if x.count >= len(x.cells)/4*3 {
		old := x.cells
		*x = newIndex(len(old))
		for _, c := range old {
			if c.at != none {
				x.add(c)
			}
		}
	}
	i := x.home(c.hash)
	for x.cells[i].at != none {
		i = x.after(i)
	}
	x.cells[i] = c
	x.count++
}

// remove takes out a cell that is present, and moves back those that the gap would hide.
func (x *index) remove(c cell) {
	gap, mask := x.home(c.hash), len(x.cells)-1
	for x.cells[gap] != c {
		gap = x.after(gap)
	}
	for i := x.after(gap); x.cells[i].at != none; i = x.after(i) {
		if (i-x.home(x.cells[i].hash))&mask >= (i-gap)&mask {
			x.cells[gap], gap = x.cells[i], i
		}
	}
	x.cells[gap] = cell{}
	x.count--
}
