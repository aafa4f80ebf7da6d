package trial

import (
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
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
	checks := workloads.Checks(h.Header)
	var doubts []string
	for _, note := range h.Notes {
		if note.Kind == doubtNote {
			doubts = slices.Concat(doubts, note.Values)
		}
	}
	if len(doubts) > 0 {
		checks = append(checks, checker.Check{Name: "plan", Run: func(*checker.Evidence) checker.Finding {
			return checker.Finding{Unknown: strings.Join(doubts, " ")}
		}})
	}
	// The nemesis records even a fault that found nothing to hit, so the history shows whether any were planned.
	return checker.Judge(h, checker.Options{Checks: checks})
}
