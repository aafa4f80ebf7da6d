// Package register decides whether a history of one compare-and-set register is
// linearizable, from nothing but times, arguments and results.
package register

import "math"

// Kind is what an operation does.
type Kind uint8

// The kinds of operation.
const (
	Read Kind = iota
	Write
	Swap // a write that takes effect only if the register holds From
)

// Value stands for what the register holds. Callers number the values that they meet, from zero.
type Value = int32

// Never is the Return of a write or swap whose outcome is unknown.
const Never = math.MaxInt64

// Op is a successful operation, or a write or swap that may have been. Equal times order nothing.
type Op struct {
	Call, Return int64
	Value, From  Value
	Kind         Kind
}

// Result is a verdict on a history.
type Result struct {
	// Decided is false if the method does not apply, or ran out of budget.
	Decided, Linearizable bool
	// Proof indexes a few operations that cannot all be right, and Why says how.
	Proof []int
	Why   string
}
