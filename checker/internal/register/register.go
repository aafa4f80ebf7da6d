// Package register decides whether a history of one compare-and-set register is
// linearizable, from nothing but times, arguments and results.
package register

import "github.com/zabotage/zabotage/history/jepsen"

// Op is an operation. Its values are small numbers, which stand for what the register holds.
type Op = jepsen.Op

// Result is a verdict on a history.
type Result struct {
	// Decided is false if the method does not apply, or ran out of budget.
	Decided, Linearizable bool
	// Proof indexes a few operations that cannot all be right, and Why says how.
	Proof []int
	Why   string
}

// Refuted reports whether the history is known not to be linearizable.
func (r Result) Refuted() bool { return r.Decided && !r.Linearizable }
