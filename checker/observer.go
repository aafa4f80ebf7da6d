package checker

import (
	"github.com/zabotage/zabotage/history"
)

// Observer judges one history a record at a time. It should keep only what it
// still needs, since a run may last all night. If it panics, its verdict is Unknown.
type Observer interface {
	// Observe is given every record in order, and last of all the EndRecord.
	Observe(history.Record)
	// Finding is what it has concluded so far, and must change nothing. It may be
	// asked at any time, and before the end only its Violations count: so leave
	// out any that a later record could still excuse.
	Finding() Finding
}

// OrderObserver is an Observer that also needs the order of commits.
type OrderObserver interface {
	Observer
	// Settle is called whenever the order has been found for more of the history,
	// and once more after the EndRecord. The records are then some way ahead of
	// Evidence.Through. The Evidence is good only during the call, and only for
	// what clients were told since the last one. Its History may hold just the header.
	Settle(*Evidence)
}

// builtInObservers are the built-in checks that go record by record. Several may share a name.
var builtInObservers = []Check{
	{Name: sessionsCheck, Start: startExpiry},
	{Name: reapingCheck, Start: startReaping},
	{Name: framesCheck, Start: startAccountant},
	{Name: serversCheck, Start: startCutOff},
}

// running is a check at work on one history.
type running struct {
	Check
	observer Observer // nil for a check that has only Run, and after a crash
	crash    Finding
}

type observers []*running

func startObservers(header *history.Header, checks []Check) (all observers) {
	for _, check := range checks {
		o := &running{Check: check}
		if all = append(all, o); check.Start != nil {
			o.try(func() { o.observer = check.Start(header) })
		}
	}
	return all
}

func (o *running) try(work func()) {
	if f := guard(func() Finding { work(); return Finding{} }); f.Unknown != "" {
		o.observer, o.crash = nil, f
	}
}

// observe guards them all at once, as this is done for every record.
func (all observers) observe(r history.Record) {
	for next := 0; next < len(all); next++ {
		func() {
			defer func() {
				if cause := recover(); cause != nil {
					all[next].observer, all[next].crash = nil, crashed(cause)
				}
			}()
			for ; next < len(all); next++ {
				if o := all[next].observer; o != nil {
					o.Observe(r)
				}
			}
		}()
	}
}

func (all observers) settle(e *Evidence) {
	for _, o := range all {
		if ordered, ok := o.observer.(OrderObserver); ok {
			o.try(func() { ordered.Settle(e) })
		}
	}
}

func (o *running) finding(whole *Evidence) Finding {
	switch {
	case o.Start == nil:
		return guard(func() Finding { return o.Run(whole) })
	case o.observer == nil:
		return o.crash
	}
	return guard(o.observer.Finding)
}
