package checker

import (
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/checks"
	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/timing"
	"github.com/zabotage/zabotage/history"
)

// notExercised is what a check has covered if it met nothing to judge.
const notExercised = checks.NotExercised

// timed is an Observer for one of the checks in package timing.
type timed struct {
	check interface {
		Observe(history.Record)
		Forget(before time.Duration)
	}
	// sumUp gives all of the finding but its violations.
	sumUp  func() Finding
	found  findings
	tidied time.Duration
}

func (t *timed) Observe(r history.Record) {
	const memory = 10 * time.Minute
	if t.check.Observe(r); r.At-t.tidied > memory/10 {
		t.tidied = r.At
		t.check.Forget(r.At - memory)
	}
}

func (t *timed) report(v timing.Violation) {
	slices.Sort(v.Nodes)
	t.found.addNow(Violation{Rule: v.Rule, Message: v.Message, Path: v.Path, At: v.At, Nodes: slices.Compact(v.Nodes), Ops: v.Ops})
}

func (t *timed) Finding() Finding {
	f := t.sumUp()
	f.Violations = slices.Clone(t.found.list)
	return f
}

func zxidsOf(header *history.Header) timing.Zxids {
	return timing.Zxids{NameState: model.NamesState, NameWrite: func(op *history.Op) bool { return model.OwnsZxid(header, op) }}
}

func startExpiry(header *history.Header) Observer {
	t := &timed{}
	expiry := timing.NewExpiry(header, zxidsOf(header), t.report)
	t.check, t.sumUp = expiry, func() (f Finding) {
		switch {
		case !expiry.Timed():
			f.Covered = "their expiry was not timed, as stalls were not measured"
		case expiry.Judged == 0:
			f.Covered = "expiry was " + notExercised
		default:
			f.Covered = "the timing of expiry for " + plural(expiry.Judged, "session")
		}
		f.NotJudged = map[string]int{
			"sessions that outlived their timeout while the machine stalled":  expiry.Stalled,
			"seconds in which the machine stalled, and no deadline was timed": int(expiry.Lost().Seconds()),
		}
		return f
	}
	return t
}

func startReaping(header *history.Header) Observer {
	t := &timed{}
	reaping := timing.NewReaping(header, zxidsOf(header), t.report)
	t.check, t.sumUp = reaping, func() Finding {
		if reaping.Judged == 0 {
			return Finding{Covered: notExercised}
		}
		return Finding{Covered: "the end of " + plural(reaping.Judged, "container or TTL node")}
	}
	return t
}

func startCutOff(header *history.Header) Observer {
	t := &timed{}
	report, excused := t.report, 0
	if header.Departs(history.ServesCutOff) {
		report = func(timing.Violation) { excused++ }
	}
	cutOff := timing.NewCutOff(header, report)
	t.check, t.sumUp = cutOff, func() Finding {
		if excused > 0 || cutOff.Judged == 0 {
			return Finding{NotJudged: map[string]int{"spells in which a server served without a quorum, as its profile declares": excused}}
		}
		return Finding{Covered: plural(cutOff.Judged, "long spell") + " without a quorum"}
	}
	return t
}
