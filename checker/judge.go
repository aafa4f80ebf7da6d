package checker

import (
	"errors"
	"io"

	"github.com/zabotage/zabotage/history"
)

// Options adjusts a judgement. The zero value runs the built-in checks.
type Options struct {
	// Checks are run after the built-in ones.
	Checks []Check
	// FaultsPlanned says that the run meant to inject faults, even if its history shows none.
	FaultsPlanned bool
}

// Check is a named group of rules, and the code that applies them.
type Check struct {
	Name  string
	Rules []Rule
	// Run must not change the evidence. If it panics, its verdict is Unknown.
	Run func(*Evidence) Finding
}

// Finding is what a check concluded. With no violation and no reason to be unsure, it is Valid.
type Finding struct {
	// Violations need not name their Check. Those of one rule are grouped under the earliest.
	Violations []Violation
	// Covered says in words what was checked.
	Covered string
	// Unknown, if set, says why the check could not vouch for the run.
	Unknown string
}

// Judge runs every check on a history. The same history always gets the same report.
func Judge(h *history.History, opts Options) Report {
	return Report{Verdict: Unknown}
}

// Rules lists the rules of the built-in checks.
func Rules() []Rule { return nil }

// Visualize writes Porcupine's own page for the operations on one path. It
// returns ErrNoVisualization unless Porcupine finds them not linearizable.
func Visualize(w io.Writer, h *history.History, v Violation) error { return ErrNoVisualization }

// ErrNoVisualization says that Porcupine has no failure to show for a path.
var ErrNoVisualization = errors.New("no failure that Porcupine can show")
