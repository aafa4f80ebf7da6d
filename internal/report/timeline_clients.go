package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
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

// laneMark is a mark that does not hold on to its operation, whose data may be large.
type laneMark struct {
	key        actionKey
	client     history.Client
	node       int
	kind, text string
	at, until  time.Duration
}

func kindOf(a action) string {
	if a.op == nil {
		return eventMark
	}
	return markKinds[a.op.Outcome]
}

func markOf(a action) laneMark {
	return laneMark{a.key, a.conn.Client, a.conn.Node, kindOf(a), clip(a.String(), maxMarkText), a.at, a.until}
}

// lanes keeps a limited number of marks, and thins them without changing the picture: it keeps
// one of each kind for each client in each slot of time, so that a gap on a lane is a real one.
type lanes struct {
	limit, all int
	marks      []laneMark
	// hasLane holds every client.
	hasLane map[int]bool
	// slot is zero while everything is kept, and filled is one past the last slot in which a mark was.
	slot   time.Duration
	filled map[sieveKey]time.Duration
}

type sieveKey struct {
	client int
	kind   string
	slow   bool
}

func newLanes(limit int) lanes {
	return lanes{limit: limit, hasLane: map[int]bool{}, filled: map[sieveKey]time.Duration{}}
}

func (l *lanes) admit(client history.Client) {
	if _, known := l.hasLane[client.ID]; !known {
		l.hasLane[client.ID] = len(l.hasLane) < maxClientLanes || client.App != ""
	}
}

func (l *lanes) add(a action) {
	if a.isPing() {
		return
	}
	if l.all++; l.hasLane[a.conn.Client.ID] && l.keeps(a.conn.Client.ID, kindOf(a), a.at, a.until) {
		l.keep(markOf(a))
	}
}

func (l *lanes) keep(m laneMark) {
	if l.marks = append(l.marks, m); len(l.marks) > l.limit {
		l.thin(l.limit*2/3, m.until)
	}
}

func (l *lanes) keeps(client int, kind string, at, until time.Duration) bool {
	if l.slot == 0 {
		return true
	}
	key, slot := sieveKey{client, kind, until-at > l.slot}, until/l.slot
	if slot < l.filled[key] {
		return false
	}
	l.filled[key] = slot + 1
	return true
}

// thin doubles the slot until few enough marks are left, or one slot covers the run so far.
func (l *lanes) thin(limit int, now time.Duration) {
	for len(l.marks) > limit && l.slot <= now {
		l.slot = max(2*l.slot, time.Millisecond)
		clear(l.filled)
		l.marks = slices.DeleteFunc(l.marks, func(m laneMark) bool { return !l.keeps(m.client.ID, m.kind, m.at, m.until) })
	}
}

// draw lays out the marks together with the close-ups, and says what is left out.
func (l *lanes) draw(header *history.Header, closeUps []laneMark) (drawn []clientLane, thinned []string) {
	marks := slices.Concat(l.marks, closeUps)
	slices.SortStableFunc(marks, func(a, b laneMark) int { return cmp.Or(a.client.ID-b.client.ID, cmp.Compare(a.at, b.at)) })
	drawn, seen := []clientLane{}, map[actionKey]bool{}
	for _, m := range marks {
		if len(drawn) == 0 || drawn[len(drawn)-1].ID != m.client.ID {
			drawn = append(drawn, clientLane{ID: m.client.ID, Label: laneLabel(header, m.client)})
		}
		if lane := &drawn[len(drawn)-1]; !seen[m.key] {
			lane.Marks, seen[m.key] = append(lane.Marks, mark{seconds(m.at), seconds(m.until), m.kind, m.node, Printable(m.text)}), true
		}
	}
	if len(l.hasLane) > maxClientLanes {
		thinned = append(thinned, fmt.Sprintf("%s of %s have a lane.", number(len(drawn)), count(len(l.hasLane), "client")))
	}
	if len(seen) < l.all {
		thinned = append(thinned, fmt.Sprintf("The lanes show %s of %s operations and events%s. The plots and the checks are not thinned.",
			number(len(seen)), number(l.all), l.describe(len(closeUps) > 0)))
	}
	return drawn, thinned
}

func (l *lanes) describe(closeUps bool) string {
	if l.slot == 0 {
		return ""
	}
	text := ": for each client, one of each outcome in every " + l.slot.String()
	if closeUps {
		text += ", and all that are close to a violation or its proof"
	}
	return text
}

func laneLabel(h *history.Header, client history.Client) string {
	if client.App != "" {
		return clientName(client)
	}
	return fmt.Sprintf("%s %d", Printable(clientRole(h, client)), client.ID)
}

func clientRole(h *history.Header, client history.Client) string {
	switch {
	case client.Final:
		return "final read"
	case client.Workload >= 0 && client.Workload < len(h.Workloads):
		return h.Workloads[client.Workload].Kind
	default:
		return "set-up"
	}
}
