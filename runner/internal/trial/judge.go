package trial

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/appcheck"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/workloads"
)

// doubtNote is the kind of note by which a run says that it fell short of its plan.
// It is in the history so that judging that again gives the same verdict.
const doubtNote = "run-fell-short"

func (t *trial) doubt(reason string) {
	t.recorder.Note(history.Note{Client: history.Client{Workload: history.Harness}, Kind: doubtNote, Values: []string{reason}})
}

// Judge is runner.Judge.
func Judge(h *history.History) checker.Report {
	return withoutCleanPlan(checker.Judge(h, checksFor(h.Header)))
}

// checksFor need not say whether faults were planned: the nemesis records even one that found nothing to hit.
func checksFor(header history.Header) checker.Options {
	plan := checker.Check{Name: planCheck, Start: func(*history.Header) checker.Observer { return new(doubts) }}
	return checker.Options{Checks: slices.Concat(workloads.Checks(header), appcheck.Checks(&header), []checker.Check{plan})}
}

const planCheck = "plan"

// doubts are what the run noted about itself.
type doubts []string

func (d *doubts) Observe(r history.Record) {
	if r.Type == history.NoteRecord && r.Note.Kind == doubtNote {
		*d = append(*d, r.Note.Values...)
	}
}

func (d *doubts) Finding() checker.Finding { return checker.Finding{Unknown: strings.Join(*d, " ")} }

func withoutCleanPlan(r checker.Report) checker.Report {
	r.Checks = slices.DeleteFunc(r.Checks, func(c checker.CheckResult) bool { return c.Name == planCheck && c.Verdict == checker.Valid })
	return r
}

// judge makes a result of records as they come.
type judge struct {
	stream *checker.Stream
	tally  *result.Tally
	// broken is the first violation found so far that is not known. It alone may be read by other goroutines.
	broken atomic.Pointer[checker.Violation]
	// nextLook is on the history's clock, and restUntil on the machine's.
	nextLook  time.Duration
	restUntil time.Time
}

func newJudge(header history.Header) *judge {
	return &judge{stream: checker.NewStream(header, checksFor(header)), tally: result.NewTally(header)}
}

func (j *judge) add(r history.Record) {
	j.stream.Add(r)
	j.tally.Add(r)
}

// look asks for the verdict so far, once a second. A check that judges only whole histories
// makes that dear, so it takes at most a tenth of the time, unless the run must be repeatable.
func (j *judge) look(at time.Duration, repeatable bool) {
	if at < j.nextLook || j.broken.Load() != nil {
		return
	}
	j.nextLook = at + time.Second
	if began := time.Now(); repeatable || began.After(j.restUntil) {
		if found := j.stream.Violations(); len(found) > 0 && found[0].Known == nil {
			j.broken.Store(&found[0])
		}
		j.restUntil = began.Add(10 * time.Since(began))
	}
}

func (j *judge) soFar() string {
	if v := j.broken.Load(); v != nil {
		return "INVALID (" + v.Rule + ")"
	}
	return "no violation"
}

func (j *judge) finish() *result.Run { return j.tally.Run(withoutCleanPlan(j.stream.Finish())) }
