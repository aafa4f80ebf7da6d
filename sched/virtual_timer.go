package sched

import (
	"math"
	"time"
)

// Timer is an AfterFunc of a Virtual that can be set again and again without allocating.
type Timer struct {
	scheduler *Virtual
	fire      func()
	// position is one more than the timer's index in the heap, and zero when it is not set.
	position int
}

// NewTimer returns a timer that is not set. f must not block.
func (v *Virtual) NewTimer(f func()) *Timer { return &Timer{scheduler: v, fire: f} }

// Reset makes the timer fire after d, in place of any earlier setting.
// Timers due at the same moment fire in the order in which they were set.
func (t *Timer) Reset(d time.Duration) {
	now, h := t.scheduler.now, &t.scheduler.timers
	h.settings++
	entry := timerEntry{at: now + min(max(d, 0), math.MaxInt64-now), order: h.settings, timer: t}
	if t.position == 0 {
		h.entries = append(h.entries, entry)
		t.position = len(h.entries)
	}
	h.settle(t.position-1, entry)
}

// Stop unsets the timer, and reports whether it was set.
func (t *Timer) Stop() bool {
	if t.position == 0 {
		return false
	}
	t.scheduler.timers.remove(t.position - 1)
	return true
}

// timerHeap is a binary heap. It is the simulator's innermost loop, where
// the indirect calls of container/heap would cost more than the work.
type timerHeap struct {
	entries  []timerEntry
	settings uint64
}

type timerEntry struct {
	at    time.Duration
	order uint64
	timer *Timer
}

func (e *timerEntry) before(other *timerEntry) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (h *timerHeap) remove(index int) {
	h.entries[index].timer.position = 0
	last := len(h.entries) - 1
	moved := h.entries[last]
	h.entries = h.entries[:last]
	if index != last {
		h.settle(index, moved)
	}
}

// settle puts entry into the heap, starting from the vacant place at index.
func (h *timerHeap) settle(index int, entry timerEntry) {
	entries := h.entries
	for index > 0 {
		parent := (index - 1) / 2
		if !entry.before(&entries[parent]) {
			break
		}
		entries[index] = entries[parent]
		entries[index].timer.position = index + 1
		index = parent
	}
	for child := 2*index + 1; child < len(entries); child = 2*index + 1 {
		if child+1 < len(entries) && entries[child+1].before(&entries[child]) {
			child++
		}
		if !entries[child].before(&entry) {
			break
		}
		entries[index] = entries[child]
		entries[index].timer.position = index + 1
		index = child
	}
	entries[index] = entry
	entry.timer.position = index + 1
}
