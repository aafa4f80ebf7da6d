package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Digest is what a run's page needs of the history, taken down as the records come. It does not grow with the operations.
type Digest struct {
	// outline has no connections, operations or events.
	outline history.History
	actions actions
	lanes   lanes
	plotter plotter
}

// NewDigest starts with a history's header.
func NewDigest(header history.Header) *Digest {
	return &Digest{outline: history.History{Header: header}, lanes: newLanes(maxMarks), plotter: plotter{step: finestStep}}
}

// Add takes the next record.
func (d *Digest) Add(r history.Record) {
	switch r.Type {
	case history.FaultRecord, history.FaultEndRecord, history.RoleRecord, history.EndRecord:
		d.outline.Append(r)
	case history.ConnectRecord:
		d.lanes.admit(r.Conn.Client)
	}
	d.lanes.addReplica(r)
	d.actions.follow(r, func(a action) {
		d.lanes.add(a)
		d.plotter.add(a)
	})
}

// action is a watch event, or an operation that its client has stopped waiting for.
type action struct {
	key       actionKey
	conn      *history.Conn
	op        *history.Op
	event     *history.Event
	at, until time.Duration
}

// actionKey names an action as a violation does.
type actionKey struct {
	id    int
	event bool
}

func (a action) String() string {
	if a.op != nil {
		return a.op.String()
	}
	return fmt.Sprintf("watch event %v %s", a.event.Type, a.event.Path)
}

func (a action) isPing() bool { return a.op != nil && a.op.Request.Op == zk.OpPing }

// actions turns records into actions, in the order of their ends.
type actions struct {
	// awaited are the requests without a reply, by connection.
	awaited map[int][]action
}

func (s *actions) follow(r history.Record, use func(action)) {
	switch r.Type {
	case history.SendRecord:
		if s.awaited == nil {
			s.awaited = map[int][]action{}
		}
		s.awaited[r.Conn.ID] = append(s.awaited[r.Conn.ID], action{key: actionKey{id: r.ID}, conn: r.Conn, op: r.Op, at: r.At})
	case history.ReplyRecord:
		awaited := s.awaited[r.Conn.ID]
		if i := slices.IndexFunc(awaited, func(a action) bool { return a.key.id == r.ID }); i >= 0 {
			awaited[i].until = r.At
			use(awaited[i])
			s.awaited[r.Conn.ID] = slices.Delete(awaited, i, i+1)
		}
	case history.EventRecord:
		use(action{key: actionKey{r.ID, true}, conn: r.Conn, event: r.Event, at: r.At, until: r.At})
	case history.DisconnectRecord:
		s.abandon(r.Conn.ID, r.At, use)
	case history.EndRecord:
		for _, conn := range slices.Sorted(maps.Keys(s.awaited)) {
			s.abandon(conn, r.At, use)
		}
	}
}

func (s *actions) abandon(conn int, at time.Duration, use func(action)) {
	for _, a := range s.awaited[conn] {
		a.until = max(cmp.Or(a.conn.Closed, at), a.at)
		use(a)
	}
	delete(s.awaited, conn)
}
