package tripwire

import (
	"maps"
	"slices"
	"sync"

	"github.com/zabotage/zabotage/cluster"
)

// Tracer names the events in one node's log. A nil one sees none.
type Tracer struct {
	mu    sync.Mutex
	signs map[cluster.Event]Sign
	board Board[cluster.Event]
}

// NewTracer takes the signs of a profile, which has validated them.
func NewTracer(signs map[cluster.Event]Sign) *Tracer {
	t := &Tracer{signs: signs}
	for _, event := range slices.Sorted(maps.Keys(signs)) {
		_ = t.board.Add(event, signs[event])
	}
	return t
}

// Logged returns the event that a line shows, or "".
func (t *Tracer) Logged(line func() string) cluster.Event {
	if t == nil {
		return ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	event := t.board.Logged(line)
	if event != "" {
		_ = t.board.Add(event, t.signs[event])
	}
	return event
}
