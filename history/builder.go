package history

import (
	"time"

	"github.com/zabotage/zabotage/zk"
)

// builder grows a History from records in their order of arrival. The Recorder
// and Read share it, so that a saved history is the same as one kept in memory.
type builder struct {
	History
	arrivals int
}

func (b *builder) send(at time.Duration, conn int, r zk.Request) {
	if len(b.Ops) == cap(b.Ops) {
		// Ops are large, and append would copy each of them five times over.
		b.Ops = append(make([]Op, 0, max(256, 2*len(b.Ops))), b.Ops...)
	}
	id := len(b.Ops)
	b.Ops = b.Ops[:id+1]
	op := &b.Ops[id]
	op.ID, op.Conn, op.Call, op.Request = id, conn, at, r
}

func (b *builder) reply(at time.Duration, id int, r zk.Reply) {
	b.arrivals++
	op := &b.Ops[id]
	op.Return, op.Seq, op.Outcome, op.Reply = at, b.arrivals, outcome(&r), r
}

func (b *builder) event(at time.Duration, conn int, e zk.Event) {
	b.arrivals++
	b.Events = append(b.Events, Event{Conn: conn, At: at, Seq: b.arrivals, Event: e})
}

func (b *builder) endFault(at time.Duration, id int, tookEffect bool, evidence string) {
	f := &b.Faults[id]
	f.End, f.TookEffect, f.Evidence = at, tookEffect, evidence
}

func outcome(r *zk.Reply) Outcome {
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
