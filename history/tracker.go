package history

import (
	"time"

	"github.com/zabotage/zabotage/zk"
)

// tracker makes records, joining each to the earlier ones that it is about. The
// Recorder and the Reader share it, so that a saved history is the same as one
// that never left memory. It forgets a request once that is answered.
type tracker struct {
	conns                 []*Conn
	faults                []*Fault
	unanswered            map[int]*Op
	ops, events, arrivals int
	// otherErrors is set for a server that declares that departure.
	otherErrors bool
}

func (t *tracker) connect(at time.Duration, c *Conn) Record {
	t.conns = append(t.conns, c)
	return Record{Type: ConnectRecord, At: at, Conn: c}
}

func (t *tracker) disconnect(at time.Duration, conn int) Record {
	t.conns[conn].Closed = at
	return Record{Type: DisconnectRecord, At: at, Conn: t.conns[conn]}
}

func (t *tracker) send(at time.Duration, conn int, r zk.Request) Record {
	if t.unanswered == nil {
		t.unanswered = map[int]*Op{}
	}
	op := new(Op)
	op.ID, op.Conn, op.Call, op.Request = t.ops, conn, at, r
	t.unanswered[op.ID] = op
	t.ops++
	return Record{Type: SendRecord, At: at, ID: op.ID, Op: op, Conn: t.conns[conn]}
}

func (t *tracker) reply(at time.Duration, op *Op, r zk.Reply) Record {
	delete(t.unanswered, op.ID)
	t.arrivals++
	op.Return, op.Seq, op.Outcome, op.Reply = at, t.arrivals, outcome(&r), r
	if t.otherErrors && (r.Err == zk.ErrSystem || r.Err == zk.ErrAPI) {
		op.Outcome = Unknown
	}
	return Record{Type: ReplyRecord, At: at, ID: op.ID, Op: op, Conn: t.conns[op.Conn]}
}

func (t *tracker) event(at time.Duration, conn int, e zk.Event) Record {
	t.arrivals++
	t.events++
	return Record{Type: EventRecord, At: at, ID: t.events - 1, Event: &Event{Conn: conn, At: at, Seq: t.arrivals, Event: e}, Conn: t.conns[conn]}
}

func (t *tracker) startFault(at time.Duration, f *Fault) Record {
	t.faults = append(t.faults, f)
	return Record{Type: FaultRecord, At: at, ID: len(t.faults) - 1, Fault: f}
}

func (t *tracker) endFault(at time.Duration, id int, tookEffect bool, evidence string) Record {
	f := t.faults[id]
	f.End, f.TookEffect, f.Evidence = at, tookEffect, evidence
	return Record{Type: FaultEndRecord, At: at, ID: id, Fault: f}
}

func outcome(r *zk.Reply) Outcome {
	if r.Undecided() {
		return Unknown
	}
	if r.Err != zk.OK {
		return Failed
	}
	if r.Op == zk.OpMulti {
		for i := range r.Results {
			if r.Results[i].Op == zk.OpError || r.Results[i].Err != zk.OK {
				return Failed
			}
		}
	}
	return OK
}
