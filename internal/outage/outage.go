// Package outage measures, from a history, how long clients went without service.
package outage

import (
	"cmp"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Outage is a time in which some client was always waiting or being refused, and no request of the kind succeeded.
type Outage struct{ From, Until time.Duration }

// Length is how long it lasted.
func (o Outage) Length() time.Duration { return o.Until - o.From }

// Finder finds them, in order. It does not simply take the gaps between acknowledgements,
// as clients pause between requests for longer than a quick failover takes.
type Finder struct {
	Found []Outage
	tick  time.Duration
	// reads says that it is outages of reads that are sought, and not of writes.
	reads bool
	// faultChanged is when a fault last began or ended.
	faultChanged, healed time.Duration

	// What follows is about the time since the last acknowledgement. Whoever
	// was waiting before that and still is has been cut off, but writes are not down.
	acknowledged time.Duration
	// waits are the finished ones, in order and apart.
	waits []Outage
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
	sought   bool
}

// OfWrites finds the times when no write was acknowledged.
func OfWrites(tick time.Duration) *Finder {
	return &Finder{tick: tick, cutOff: map[int]time.Duration{}}
}

// OfReads finds the times when no read was answered.
func OfReads(tick time.Duration) *Finder {
	return &Finder{tick: tick, reads: true, cutOff: map[int]time.Duration{}}
}

func (o *Finder) sought(op zk.Op) bool {
	if o.reads {
		return slices.Contains(reads, op)
	}
	return op.IsWrite()
}

var reads = []zk.Op{
	zk.OpExists, zk.OpGetData, zk.OpGetACL, zk.OpGetChildren, zk.OpGetChildren2, zk.OpGetAllChildrenNumber, zk.OpGetEphemerals, zk.OpMultiRead,
}

// Add takes the next record.
func (o *Finder) Add(r history.Record) {
	if r.Conn != nil && r.Conn.Client.Workload == history.Harness {
		return
	}
	switch r.Type {
	case history.SendRecord:
		o.asked = append(o.asked, request{r.ID, r.Conn.ID, r.At, o.sought(r.Op.Request.Op)})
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

func (o *Finder) replied(r history.Record) {
	if i, found := slices.BinarySearchFunc(o.asked, r.ID, func(q request, id int) int { return q.id - id }); found {
		o.asked = slices.Delete(o.asked, i, i+1)
	}
	op := r.Op
	if !op.Request.Op.IsWrite() && op.Request.Op != zk.OpSync && !o.sought(op.Request.Op) {
		return
	}
	o.wait(max(op.Call, o.acknowledged), r.At)
	switch {
	case o.reads && !o.sought(op.Request.Op):
	case op.Outcome != history.OK && (!o.reads || op.Reply.Err != zk.ErrNoNode): // that a node is not there is an answer
		o.refused(r.At)
	case o.sought(op.Request.Op):
		o.resume(r.At)
	}
}

// refused carries on an outage, from the first refusal or the first long wait. One refusal alone is
// only a client that lost a race, and the pause that it takes afterwards is its own.
func (o *Finder) refused(at time.Duration) {
	o.refusedSince = cmp.Or(o.refusedSince, at)
	if i := slices.IndexFunc(o.waits, func(w Outage) bool { return w.Until-w.From >= o.tick }); i >= 0 {
		o.refusedSince = min(o.refusedSince, o.waits[i].From)
	}
	o.wait(o.refusedSince, at)
}

func (o *Finder) disconnected(conn *history.Conn, at time.Duration) {
	since := at
	o.asked = slices.DeleteFunc(o.asked, func(q request) bool {
		if q.conn == conn.ID {
			if since = min(since, q.call); q.sought {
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
func (o *Finder) wait(from, until time.Duration) {
	for n := len(o.waits); n > 0 && from <= o.waits[n-1].Until; n-- {
		from, o.waits = min(from, o.waits[n-1].From), o.waits[:n-1]
	}
	o.waits = append(o.waits, Outage{from, until})
}

// resume ends every wait, as a write has been acknowledged.
func (o *Finder) resume(at time.Duration) {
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
func (o *Finder) end(at time.Duration) {
	for _, q := range o.asked {
		if q.sought {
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
func (o *Finder) keepWaitsUntil(end time.Duration) {
	for _, w := range o.waits {
		if w.Until = min(w.Until, end); w.From >= w.Until {
			continue
		}
		last := len(o.Found) - 1
		switch {
		case last < 0 || o.Found[last].From <= o.faultChanged+o.tick && w.Until-o.Found[last].From > o.tick/10:
			o.Found = append(o.Found, w)
		case w.Until-w.From > o.Found[last].Until-o.Found[last].From:
			o.Found[last] = w
		}
	}
}

// Blame gives, for each outage that was found, the index of the newest fault in force when it
// began, or -1. Sharing it would charge a harmless fault with its neighbours' harm.
func (o *Finder) Blame(faults []history.Fault) []int {
	blamed := make([]int, len(o.Found))
	var started []int
	next := 0
	for i, found := range o.Found {
		// The first request that a fault holds up may have been sent just before it.
		began := found.From + min(o.tick, found.Length()/2)
		for ; next < len(faults) && faults[next].Start <= began; next++ {
			if faults[next].TookEffect {
				started = append(started, next)
			}
		}
		for blamed[i] = -1; len(started) > 0 && blamed[i] < 0; {
			// Clients notice an instant fault only after it has ended, hence the extra tick.
			if newest := started[len(started)-1]; faults[newest].End == 0 || faults[newest].End+o.tick >= found.From {
				blamed[i] = newest
			} else {
				started = started[:len(started)-1]
			}
		}
	}
	return blamed
}
