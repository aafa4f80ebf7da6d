package history

import (
	"slices"
	"time"
)

// Timing is what the rules about time need to know of the servers. A rule is not applied if its value is zero.
type Timing struct {
	// Voters is how many of the nodes vote: the first ones.
	Voters int `json:"voters,omitempty"`
	// SyncLimit is how long servers wait for a silent peer, and InitLimit for one that is joining.
	SyncLimit time.Duration `json:"sync_limit,omitempty"`
	InitLimit time.Duration `json:"init_limit,omitempty"`
	// ReapEvery is how often a leader looks for spent container and TTL nodes, and ReapPace how long it may rest after each.
	ReapEvery time.Duration `json:"reap_every,omitempty"`
	ReapPace  time.Duration `json:"reap_pace,omitempty"`
	// Two healthy wall clocks start within ClockSpread of each other, and part by at most ClockSpreadPPM.
	ClockSpread    time.Duration `json:"clock_spread,omitempty"`
	ClockSpreadPPM int64         `json:"clock_spread_ppm,omitempty"`
}

// Timed returns the run's Timing, and whether its times can be judged at all.
// They cannot if it was on a real machine whose stalls were not measured.
func (h *Header) Timed() (Timing, bool) {
	if h.Timing != nil {
		return *h.Timing, h.Tick > 0
	}
	// Format 1 left the simulator's clocks unsaid.
	return Timing{ClockSpread: 20 * time.Millisecond, ClockSpreadPPM: 100}, h.Simulated && h.Tick > 0
}

// Effect is what a fault does, as far as the rules about time care. The zero value may hold anything up while it lasts.
type Effect struct {
	// Stops says that it does nothing worse than end processes or connections.
	Stops bool `json:"stops,omitempty"`
	// Holds says that it keeps packets back, so that TCP may deliver them well after its end.
	Holds bool `json:"holds,omitempty"`
	// Delay is the most that it adds to the time of a packet that it lets through.
	Delay time.Duration `json:"delay,omitempty"`
	// Blocks are the routes, from one node to another, on which nothing passes while it lasts.
	Blocks [][2]int `json:"blocks,omitempty"`
	// Its nodes' clocks are off by ClockOffset, or flap by that much if it Strobes, and gain ClockDriftPPM.
	ClockOffset   time.Duration `json:"clock_offset,omitempty"`
	ClockDriftPPM int64         `json:"clock_drift_ppm,omitempty"`
	Strobes       bool          `json:"strobes,omitempty"`
}

// Does returns the fault's Effect.
func (f *Fault) Does() Effect {
	if f.Effect != nil {
		return *f.Effect
	}
	// Format 1 had only the names of its kinds, and the size of a clock fault only in words.
	if f.Kind == "clock" {
		const anyOffset = 365 * 24 * time.Hour
		return Effect{ClockOffset: anyOffset, Strobes: true}
	}
	return Effect{Stops: slices.Contains([]string{"crash", "restart", "power-loss", "cut"}, f.Kind)}
}

// Stall is one measurement of a real machine. Each begins where the one before it ended.
type Stall struct {
	From  time.Duration `json:"from"`
	Until time.Duration `json:"until"`
	// Machine is how long the harness was kept from running in that span, and Nodes how long each server was.
	Machine time.Duration   `json:"machine,omitempty"`
	Nodes   []time.Duration `json:"nodes,omitempty"`
	// ClockStep is how far a machine's own wall clock was set, either way.
	ClockStep time.Duration `json:"clock_step,omitempty"`
}

// Lost is how much of the span may have been lost to something that passes from a client through its server to the leader.
func (s *Stall) Lost() time.Duration {
	var worst, second time.Duration
	for _, stalled := range s.Nodes {
		worst, second = max(worst, stalled), max(second, min(worst, stalled))
	}
	return min(s.Machine+worst+second, s.Until-s.From)
}

// Stalled records a measurement. It sets Until, which it returns.
func (r *Recorder) Stalled(s Stall) time.Duration {
	at := r.lock()
	defer r.unlock(at)
	s.Until, s.Nodes = at, cloneList(s.Nodes)
	r.file.write(line{Type: lineStall, At: at, Stall: &s})
	if r.tracker != nil {
		r.pass(Record{Type: StallRecord, At: at, Stall: &s})
	}
	return at
}

// FaultsOver is the kind of the harness's note that the planned faults have all been undone.
// Work that comes later proves nothing about them.
const FaultsOver = "faults-over"
