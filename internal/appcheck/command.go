package appcheck

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
)

// The kinds of note that say how the command of --exec ended. Values are its last lines.
const (
	CommandEnded    = "command-ended"     // Number is its exit status
	CommandTimedOut = "command-timed-out" // Number is its limit, in nanoseconds
)

const commandCheck = "command"

type command struct {
	end *history.Note
	// faults are those that began while it ran.
	faults []*history.Fault
}

func (c *command) Observe(r history.Record) {
	switch {
	case c.end != nil:
	case r.Type == history.FaultRecord:
		c.faults = append(c.faults, r.Fault)
	case r.Type == history.NoteRecord && (r.Note.Kind == CommandEnded || r.Note.Kind == CommandTimedOut):
		c.end = r.Note
	}
}

func (c *command) Finding() (f checker.Finding) {
	bit := len(slices.DeleteFunc(slices.Clone(c.faults), func(f *history.Fault) bool { return !f.TookEffect }))
	f.Covered = "it ran under " + english.Plural(bit, "fault", "")
	switch {
	case c.end == nil:
		f.Unknown = "the command did not run to its end"
	case c.end.Kind == CommandTimedOut:
		f.Unknown = fmt.Sprintf("the command was stopped at its limit of %s, which --exec-timeout sets", time.Duration(c.end.Number))
		if last := len(c.end.Values) - 1; last >= 0 {
			f.Unknown += fmt.Sprintf(", and its last line was %.200q", c.end.Values[last])
		}
	case c.end.Number != 0:
		f.Violations = []checker.Violation{{Rule: history.CommandFailed, At: c.end.At, Message: fmt.Sprintf(
			"The command given to --exec failed: exit status %d.\n%s", c.end.Number, lastLines(c.end.Values))}}
	case bit == 0:
		f.Unknown = "the command ended before any fault took effect: make it last longer, or the faults come sooner"
	}
	return f
}

func lastLines(lines []string) string {
	if len(lines) == 0 {
		return "It printed nothing."
	}
	return "Its last lines:\n  " + strings.Join(lines, "\n  ")
}
