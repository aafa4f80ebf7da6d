// Package jepsen reads Jepsen's histories of compare-and-set registers, and writes them as EDN.
package jepsen

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
)

// History is the operations on one register or, in the form of jepsen.independent, on several.
type History struct {
	Registers []Register
	// Values holds each value once, as EDN. Ops and Initial index it.
	Values  []string
	Initial int32
	// Failed counts the operations that did not happen, Unanswered the reads
	// with no result, and Blank the reads of nil, unless Options.Strict is set. They are left out.
	Failed, Unanswered, Blank int
	// CutAt is the last line of a file that stops in the middle of a form, and otherwise zero.
	CutAt int
}

// Register is the history of one key.
type Register struct {
	// Key is EDN, and empty in a history of one register.
	Key string
	Ops []Op
}

// Kind is what an operation does.
type Kind uint8

// The kinds of operation.
const (
	ReadOp Kind = iota
	WriteOp
	SwapOp // a compare-and-set: a write that takes effect only if the register holds From
)

var kindNames = []string{":read", ":write", ":cas"}

// Never is the Return of a write or swap whose outcome is unknown.
const Never = math.MaxInt64

// Op is a successful operation, or a write or swap that may have been.
type Op struct {
	// Call and Return only order operations, and equal ones order nothing.
	Call, Return int64
	Value, From  int32
	// Line is where the operation was invoked, in a history that was read.
	Line int32
	Kind Kind
}

// Describe gives an operation's function and value, as EDN.
func (h *History) Describe(op Op) string { return kindNames[op.Kind] + " " + h.value(op) }

func (h *History) value(op Op) string {
	if op.Kind == SwapOp {
		return "[" + h.Values[op.From] + " " + h.Values[op.Value] + "]"
	}
	return h.Values[op.Value]
}

// Write saves a history with one map to a line. Operations that overlap get different processes.
func Write(w io.Writer, h *History) error {
	type entry struct {
		at        int64
		completes int
		register  *Register
		op        *Op
	}
	var entries []entry
	for r := range h.Registers {
		register := &h.Registers[r]
		for i := range register.Ops {
			op := &register.Ops[i]
			entries = append(entries, entry{op.Call, 0, register, op}, entry{op.Return, 1, register, op})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.at, b.at), a.completes-b.completes) })

	out := bufio.NewWriter(w)
	running, idle := map[*Op]int{}, []int(nil)
	var now int64
	for index, e := range entries {
		kind, value := ":ok", h.value(*e.op)
		process := running[e.op]
		switch {
		case e.completes == 0:
			if kind, process = ":invoke", len(running); len(idle) > 0 {
				process, idle = idle[len(idle)-1], idle[:len(idle)-1]
			}
			if running[e.op] = process; e.op.Kind == ReadOp {
				value = "nil"
			}
		case e.at == Never:
			kind, e.at = ":info", now
		default:
			delete(running, e.op)
			idle = append(idle, process)
		}
		if now = e.at; e.register.Key != "" {
			value = "[" + e.register.Key + " " + value + "]"
		}
		fmt.Fprintf(out, "{:index %d, :time %d, :type %s, :process %d, :f %s, :value %s}\n", index, now, kind, process, kindNames[e.op.Kind], value)
	}
	return out.Flush()
}
