package result

import (
	"cmp"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// outage is a time in which some client was always waiting or being refused, and no write was acknowledged.
type outage struct{ from, until time.Duration }

// outages finds them, in order. It does not simply take the gaps between acknowledgements,
// as clients pause between requests for longer than a quick failover takes.
type outages struct {
	tick  time.Duration
	found []outage
	// faultChanged is when a fault last began or ended.
	faultChanged, healed time.Duration

	// What follows is about the time since the last acknowledgement. Whoever
	// was waiting before that and still is has been cut off, but writes are not down.
	acknowledged time.Duration
	// waits are the finished ones, in order and apart.
	waits []outage
	// asked are the requests without a reply, in order.
	asked []request
	// cutOff has, for each client without a connection, when it began to wait.
	cutOff map[int]time.Duration
	// refusedSince is the first refusal, if there was one, and gaveUp the last time that a write was left open.
	refusedSince, gaveUp time.Duration
}

type request struct {
	id, conn int
	call     time.Duration
	write    bool
}

func newOutages(tick time.Duration) *outages {
	return &outages{tick: tick, cutOff: map[int]time.Duration{}}
}

func (o *outages) add(r history.Record) {
	if r.Conn != nil && r.Conn.Client.Workload == history.Harness {
		return
	}
	switch r.Type {
	case history.SendRecord:
		o.asked = append(o.asked, request{r.ID, r.Conn.ID, r.At, r.Op.Request.Op.IsWrite()})
	case history.ReplyRecord:
		o.replied(r)
	case history.DisconnectRecord:
		o.disconnected(r.Conn, r.At)
	case history.ConnectRecord:
		if since, waiting := o.cutOff[r.Conn.Client.ID]; waiting && !r.Conn.Expired {
			o.wait(since, r.At)
			delete(o.cutOff, r.Conn.Client.ID)
		}
	case history.FaultRecord, history.FaultEndRecord:
		o.faultChanged = r.At
	case history.HealedRecord:
		o.healed = r.At
	case history.EndRecord:
		o.end(r.At)
	}
}

func (o *outages) replied(r history.Record) {
	if i, found := slices.BinarySearchFunc(o.asked, r.ID, func(q request, id int) int { return q.id - id }); found {
		o.asked = slices.Delete(o.asked, i, i+1)
	}
	op := r.Op
	if !op.Request.Op.IsWrite() && op.Request.Op != zk.OpSync {
		return
	}
	o.wait(max(op.Call, o.acknowledged), r.At)
	switch {
	case op.Outcome != history.OK:
		o.refused(r.At)
	case op.Request.Op.IsWrite():
		o.resume(r.At)
	}
}

// refused carries on an outage, from the first refusal or the first long wait. One refusal alone is
// only a client that lost a race, and the pause that it takes afterwards is its own.
func (o *outages) refused(at time.Duration) {
	o.refusedSince = cmp.Or(o.refusedSince, at)
	if i := slices.IndexFunc(o.waits, func(w outage) bool { return w.until-w.from >= o.tick }); i >= 0 {
		o.refusedSince = min(o.refusedSince, o.waits[i].from)
	}
	o.wait(o.refusedSince, at)
}

func (o *outages) disconnected(conn *history.Conn, at time.Duration) {
	since := at
	o.asked = slices.DeleteFunc(o.asked, func(q request) bool {
		if q.conn == conn.ID {
			if since = min(since, q.call); q.write {
				o.gaveUp = at
			}
		}
		return q.conn == conn.ID
	})
	if _, waiting := o.cutOff[conn.Client.ID]; !waiting {
		o.cutOff[conn.Client.ID] = since
	}
}

// wait adds one that has just ended.
func (o *outages) wait(from, until time.Duration) {
	for n := len(o.waits); n > 0 && from <= o.waits[n-1].until; n-- {
		from, o.waits = min(from, o.waits[n-1].from), o.waits[:n-1]
	}
	o.waits = append(o.waits, outage{from, until})
}

// resume ends every wait, as a write has been acknowledged.
func (o *outages) resume(at time.Duration) {
	if len(o.asked) > 0 {
		o.wait(o.asked[0].call, at)
	}
	for _, since := range o.cutOff {
		o.wait(since, at)
	}
	o.keepWaitsUntil(at)
	o.acknowledged, o.waits, o.asked, o.refusedSince, o.gaveUp = at, o.waits[:0], o.asked[:0], 0, 0
	clear(o.cutOff)
}

// end counts the time after the last acknowledgement only if the workloads were still trying to write.
func (o *outages) end(at time.Duration) {
	for _, q := range o.asked {
		if q.write {
			o.gaveUp = max(o.gaveUp, q.call)
		}
	}
	switch {
	case o.gaveUp == 0 && o.refusedSince != 0:
		o.keepWaitsUntil(at)
	case o.gaveUp == 0:
	case o.healed >= o.gaveUp && o.refusedSince == 0:
		o.resume(o.healed)
	default:
		o.resume(at)
	}
}

// keepWaitsUntil keeps only the longer of two outages that would be laid on the same fault, or that are all but simultaneous.
func (o *outages) keepWaitsUntil(end time.Duration) {
	for _, w := range o.waits {
		if w.until = min(w.until, end); w.from >= w.until {
			continue
		}
		last := len(o.found) - 1
		switch {
		case last < 0 || o.found[last].from <= o.faultChanged+o.tick && w.until-o.found[last].from > o.tick/10:
			o.found = append(o.found, w)
		case w.until-w.from > o.found[last].until-o.found[last].from:
			o.found[last] = w
		}
	}
}
