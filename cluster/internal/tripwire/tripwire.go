// Package tripwire decides which trigger something that a server did sets off, for every kind of cluster.
package tripwire

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/zabotage/zabotage/cluster"
)

// Sign is a trigger in terms of what can be seen from outside a server: a Log line, or an Action on a File.
type Sign struct {
	// After, if set, matches a line that the same process must log first.
	After, Log string
	File       string
	Action     cluster.FileAction
	// Skip is how many occurrences pass first.
	Skip int
}

// Board holds the triggers that wait on one node. One occurrence sets off only the oldest that
// matches, and takes it off the board, so that two alike hit two nodes, or one node twice.
type Board[T comparable] struct{ wires []*wire[T] }

type wire[T any] struct {
	Sign
	trigger     T
	after, line *regexp.Regexp
	// primed lasts from the line After until the sign.
	primed bool
}

// Add puts a trigger behind those that wait already.
func (b *Board[T]) Add(trigger T, sign Sign) (err error) {
	if (sign.Log == "") == (sign.File == "") {
		return errors.New("a trigger waits for one of an event, a file and a log line")
	}
	if _, err := path.Match(sign.File, ""); err != nil {
		return fmt.Errorf("a trigger's file %q: %w", sign.File, err)
	}
	w := &wire[T]{Sign: sign, trigger: trigger}
	if w.line, err = regexp.Compile(sign.Log); err == nil {
		w.after, err = regexp.Compile(sign.After)
	}
	if err != nil {
		return fmt.Errorf("a trigger's log pattern: %w", err)
	}
	b.wires = append(b.wires, w)
	return nil
}

// Remove takes a trigger off the board, if it is there.
func (b *Board[T]) Remove(trigger T) {
	b.wires = slices.DeleteFunc(b.wires, func(w *wire[T]) bool { return w.trigger == trigger })
}

// Waits reports whether any trigger's sign passes the test.
func (b *Board[T]) Waits(test func(Sign) bool) bool {
	return slices.ContainsFunc(b.wires, func(w *wire[T]) bool { return test(w.Sign) })
}

// Restarted forgets what the node's last process logged.
func (b *Board[T]) Restarted() {
	for _, w := range b.wires {
		w.primed = false
	}
}

// Logged returns the trigger that a line sets off, or the zero value.
func (b *Board[T]) Logged(line func() string) T {
	return b.trip(func(w *wire[T]) bool {
		w.primed = w.primed || w.After != "" && w.after.MatchString(line())
		return w.Log != "" && w.line.MatchString(line())
	})
}

// Touched returns the trigger that an action on a file sets off, or the zero value.
func (b *Board[T]) Touched(action cluster.FileAction, file string) T {
	return b.trip(func(w *wire[T]) bool {
		matched, _ := path.Match(w.File, path.Base(file))
		return matched && w.Action == action
	})
}

func (b *Board[T]) trip(matches func(*wire[T]) bool) (first T) {
	var none T
	for _, w := range b.wires {
		if matches(w) && (w.After == "" || w.primed) {
			if w.primed, w.Skip = false, w.Skip-1; w.Skip < 0 && first == none {
				first = w.trigger
			}
		}
	}
	b.Remove(first)
	return first
}
