package checker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// fewestOperations is how many of a workload's operations must succeed for it to have proved anything.
const fewestOperations = 20

// coverage withholds a pass from a run that did too little to earn one.
type coverage struct {
	header        *history.Header
	faultsPlanned bool
	// succeeded counts each workload's operations.
	succeeded []int
	// whole is the work of all the run. The first of windows is that since the first
	// fault that bit or, while it is in force, may have; the others are for in case it did not.
	whole   window
	windows []*window
	// over is set once later work no longer counts as done under the faults.
	over bool

	faults, bites int
	// kinds has for each kind of fault the first that took effect, or else the first.
	kinds map[string]*history.Fault
	end   history.Record
}

// window is what each workload got done from some moment on.
type window struct {
	fault         int
	start, from   time.Duration
	writes, units []int
}

func newCoverage(header *history.Header, opts Options) *coverage {
	c := &coverage{header: header, faultsPlanned: opts.FaultsPlanned, succeeded: make([]int, len(header.Workloads)), kinds: map[string]*history.Fault{}}
	c.whole = *c.newWindow(0, 0)
	return c
}

func (c *coverage) newWindow(fault int, start time.Duration) *window {
	n := len(c.header.Workloads)
	return &window{fault: fault, start: start, from: start, writes: make([]int, n), units: make([]int, n)}
}

func (c *coverage) Observe(r history.Record) {
	switch r.Type {
	case history.ReplyRecord:
		op, workload := r.Op, r.Conn.Client.Workload
		if op.Outcome != history.OK || workload == history.Harness || !model.IsRead(op.Request.Op) && !op.Request.Op.IsWrite() {
			return
		}
		if c.succeeded[workload]++; op.Request.Op.IsWrite() && op.Request.Op != zk.OpCloseSession {
			c.credit(op.Call, func(w *window) { w.writes[workload]++ })
		}
	case history.EventRecord:
		c.unit(r.Conn.Client.Workload, "", r.At)
	case history.NoteRecord:
		c.over = c.over || r.Note.Kind == history.FaultsOver && r.Note.Client.Workload == history.Harness
		c.unit(r.Note.Client.Workload, r.Note.Kind, r.At)
	case history.FaultRecord:
		c.faultStarted(r)
	case history.FaultEndRecord:
		c.faultEnded(r)
	case history.StallRecord:
		c.stalled(r.Stall)
	case history.HealedRecord:
		c.over = true
	case history.EndRecord:
		c.end = r
	default:
	}
}

func (c *coverage) credit(at time.Duration, add func(*window)) {
	add(&c.whole)
	for _, w := range c.windows {
		if !c.over && at >= w.from {
			add(w)
		}
	}
}

func (c *coverage) unit(workload int, note string, at time.Duration) {
	if workload < 0 || workload >= len(c.header.Workloads) {
		return
	}
	if unit, has := c.header.Units[c.header.Workloads[workload].Kind]; has && unit.Note == note {
		c.credit(at, func(w *window) { w.units[workload]++ })
	}
}

func (c *coverage) faultStarted(r history.Record) {
	c.faults++
	if c.bites == 0 {
		w := c.newWindow(r.ID, r.At)
		if c.windows = append(c.windows, w); !c.header.Simulated {
			w.from += c.header.Tick // a real fault takes a while to put in place
		}
	}
}

func (c *coverage) faultEnded(r history.Record) {
	if r.Fault.TookEffect {
		c.bites++
	}
	if known := c.kinds[r.Fault.Kind]; known == nil || r.Fault.TookEffect && !known.TookEffect {
		c.kinds[r.Fault.Kind] = r.Fault
	}
	switch i := slices.IndexFunc(c.windows, func(w *window) bool { return w.fault == r.ID }); {
	case i < 0:
	case r.Fault.TookEffect:
		c.windows = c.windows[:i+1]
	default:
		c.windows = slices.Delete(c.windows, i, i+1)
	}
}

// stalled allows longer for a fault to be put in place.
func (c *coverage) stalled(s *history.Stall) {
	const longestTicks = 5
	for _, w := range c.windows {
		if later := min(w.from+s.Lost(), w.start+longestTicks*c.header.Tick); s.From < w.from && later > w.from && !c.over {
			w.from = later
			clear(w.writes)
			clear(w.units)
		}
	}
}

func (c *coverage) Finding() Finding {
	var doubts []string
	switch {
	case c.end.CutAt > 0:
		doubts = append(doubts, cutShort(c.end.CutAt))
	case !c.end.Complete:
		doubts = append(doubts, "the run did not reach its end, and was judged as far as it goes")
	}
	doubts = append(doubts, c.shortfalls()...)
	if len(c.header.Workloads)+len(c.header.Apps) == 0 && !c.header.Exec {
		doubts = append(doubts, "there was no workload")
	}
	if c.bites == 0 && (c.faultsPlanned || c.faults > 0) {
		doubts = append(doubts, "faults were planned, and none took effect")
	}
	covered := fmt.Sprintf("%s, and %d of %s took effect", plural(len(c.succeeded), "workload"), c.bites, plural(c.faults, "fault"))
	for _, kind := range slices.Sorted(maps.Keys(c.kinds)) {
		if f := c.kinds[kind]; !f.TookEffect {
			covered += fmt.Sprintf("; no %s happened (%s)", kind, cmp.Or(f.Evidence, "it had no effect"))
		}
	}
	return Finding{Covered: covered, Unknown: joinClauses(doubts...)}
}

// shortfalls says what the workloads failed to get done.
func (c *coverage) shortfalls() (doubts []string) {
	work, when := &c.whole, ""
	if c.bites > 0 && len(c.windows) > 0 {
		work, when = c.windows[0], " between the first fault that took effect and the end of the faults"
	}
	var lacks []string
	for i, workload := range c.header.Workloads {
		switch unit, hasUnit := c.header.Units[workload.Kind]; {
		case c.succeeded[i] < fewestOperations:
			doubts = append(doubts, fmt.Sprintf("workload %s completed %s, and needs %d", workload.Kind, plural(c.succeeded[i], "operation"), fewestOperations))
		case work.writes[i] == 0:
			lacks = append(lacks, workload.Kind+" had no write acknowledged")
		case hasUnit && work.units[i] == 0:
			lacks = append(lacks, workload.Kind+" had no "+unit.Name)
		}
	}
	if len(lacks) > 0 {
		doubts = append(doubts, "workload "+english.WordSeries(lacks, "and")+when)
	}
	return doubts
}
