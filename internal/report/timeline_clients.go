package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

const (
	maxClientLanes = 150
	maxMarkText    = 200
)

type clientLane struct {
	ID    int    `json:"id"`
	Label string `json:"label"`
	Marks []mark `json:"marks"`
}

// mark is an operation or a watch event on a client's lane.
type mark struct {
	At    float64 `json:"at"`
	Until float64 `json:"until"`
	Kind  string  `json:"kind"`
	Node  int     `json:"node"`
	Text  string  `json:"text"`
}

const eventMark = "event"

var markKinds = map[history.Outcome]string{history.OK: "ok", history.Failed: "refused", history.Unknown: "unknown"}

// clientLanes draws up about limit marks, and says what it left out.
func clientLanes(h *history.History, violations []explanation, limit int) (lanes []clientLane, thinned []string) {
	byID, clients := chooseClients(h, violations)
	sieve := newSieve(h, violations, len(byID), limit)
	all, kept := 0, 0
	add := func(conn *history.Conn, kind string, at, until time.Duration, cited bool, text func() string) {
		all++
		if lane := byID[conn.Client.ID]; lane != nil && (sieve.keeps(lane.ID, kind, at, until) || cited) {
			kept++
			lane.Marks = append(lane.Marks, mark{seconds(at), seconds(until), kind, conn.Node, Printable(clip(text(), maxMarkText))})
		}
	}
	citedOps, citedEvents := cited(violations)
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Request.Op != zk.OpPing {
			add(&h.Conns[op.Conn], markKinds[op.Outcome], op.Call, settled(h, op), citedOps[i], op.String)
		}
	}
	for i := range h.Events {
		event := &h.Events[i]
		add(&h.Conns[event.Conn], eventMark, event.At, event.At, citedEvents[i], func() string { return describeEvent(event) })
	}

	if len(byID) < clients {
		thinned = append(thinned, fmt.Sprintf("%s of %s have a lane.", number(len(byID)), count(clients, "client")))
	}
	if kept < all {
		thinned = append(thinned, fmt.Sprintf("The lanes show %s of %s operations and events%s. The plots and the checks are not thinned.",
			number(kept), number(all), sieve.describe()))
	}
	return sortedLanes(byID), thinned
}

// settled is when the client stopped waiting for an operation.
func settled(h *history.History, op *history.Op) time.Duration {
	if op.Outcome != history.Unknown {
		return op.Return
	}
	return max(cmp.Or(h.Conns[op.Conn].Closed, h.End), op.Call)
}

func cited(violations []explanation) (ops, events map[int]bool) {
	ops, events = map[int]bool{}, map[int]bool{}
	for _, v := range violations {
		for _, id := range listed(v.Ops) {
			ops[id] = true
		}
		for _, id := range listed(v.Events) {
			events[id] = true
		}
	}
	return ops, events
}

// chooseClients gives a lane to every client in a proof, and to the first of the others.
func chooseClients(h *history.History, violations []explanation) (lanes map[int]*clientLane, clients int) {
	inProof, seen := map[int]bool{}, map[int]bool{}
	for _, v := range violations {
		for _, step := range v.Proof {
			inProof[step.Client] = true
		}
	}
	lanes = map[int]*clientLane{}
	for _, conn := range h.Conns {
		id := conn.Client.ID
		if !seen[id] && (inProof[id] || len(lanes) < maxClientLanes) {
			lanes[id] = &clientLane{ID: id, Label: fmt.Sprintf("%s %d", Printable(clientRole(h, conn.Client)), id), Marks: []mark{}}
		}
		seen[id] = true
	}
	return lanes, len(seen)
}

func clientRole(h *history.History, client history.Client) string {
	switch {
	case client.Final:
		return "final read"
	case client.Workload >= 0 && client.Workload < len(h.Header.Workloads):
		return h.Header.Workloads[client.Workload].Kind
	default:
		return "set-up"
	}
}

func sortedLanes(byID map[int]*clientLane) []clientLane {
	lanes := make([]clientLane, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		slices.SortStableFunc(byID[id].Marks, func(a, b mark) int { return cmp.Compare(a.At, b.At) })
		lanes = append(lanes, *byID[id])
	}
	return lanes
}

// sieve thins marks without changing the picture. It keeps one of each kind
// for each client in each slot of time, so that a gap on a lane is a real one,
// and keeps everything close to a violation.
type sieve struct {
	// slot is zero if everything is kept.
	slot    time.Duration
	windows [][2]time.Duration
	// filled is one past the last slot in which a mark was kept.
	filled map[sieveKey]time.Duration
}

type sieveKey struct {
	client int
	kind   string
	slow   bool
}

func newSieve(h *history.History, violations []explanation, lanes, limit int) *sieve {
	if len(h.Ops)+len(h.Events) <= limit {
		return &sieve{}
	}
	slots := max(limit/2/max(lanes, 1), 1)
	s := &sieve{slot: max(h.End/time.Duration(slots), 1), filled: map[sieveKey]time.Duration{}}
	var moments []time.Duration
	for _, v := range violations {
		moments = append(moments, v.At)
		for _, step := range v.Proof {
			moments = append(moments, time.Duration(step.At*float64(time.Second)))
		}
	}
	if len(h.Ops) == 0 {
		return s
	}
	for _, at := range moments {
		reach := limit / 8 / len(moments)
		middle := sort.Search(len(h.Ops)-1, func(i int) bool { return h.Ops[i].Call >= at })
		s.windows = append(s.windows, [2]time.Duration{h.Ops[max(middle-reach, 0)].Call, h.Ops[min(middle+reach, len(h.Ops)-1)].Call})
	}
	return s
}

// keeps must see each kind of mark in order of time.
func (s *sieve) keeps(client int, kind string, at, until time.Duration) bool {
	if s.slot == 0 {
		return true
	}
	key := sieveKey{client: client, kind: kind, slow: until-at > s.slot}
	if slot := at / s.slot; slot >= s.filled[key] {
		s.filled[key] = slot + 1
		return true
	}
	return slices.ContainsFunc(s.windows, func(w [2]time.Duration) bool { return w[0] <= at && at <= w[1] })
}

func (s *sieve) describe() string {
	if s.slot == 0 {
		return ""
	}
	text := ": for each client, one of each outcome in every " + s.slot.Round(10*time.Microsecond).String()
	if len(s.windows) > 0 {
		text += ", and all that are close to a violation or its proof"
	}
	return text
}
