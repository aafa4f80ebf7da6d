package checker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/zabotage/zabotage/checker/internal/register"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Porcupine's memory grows with the square of a key's operations, and its time
// can grow exponentially. What is beyond these limits only lowers its coverage.
const (
	longestKey                  = 5_000
	stepsPerKey, stepsPerAccess = 2_000, 30
	accessesForPorcupineAtMost  = 200_000
	stepsToVisualize            = 2_000_000
)

// keyState is a key in Porcupine's model: the write that it holds, and its version.
type keyState struct {
	writer  *history.Op
	version int32
}

func (k *key) model() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return keyState{writer: k.creation} },
		Step: stepKey,
		Hash: func(state any) uint64 {
			return mix(uint64(state.(keyState).writer.ID), uint64(state.(keyState).version))
		},

		DescribeOperation: func(input, _ any) string { return input.(*history.Op).String() },
		DescribeState: func(state any) string {
			s := state.(keyState)
			// Porcupine's page takes this as HTML.
			return html.EscapeString(fmt.Sprintf("%.40q, version %d", s.writer.Request.Data, s.version))
		},
	}
}

func stepKey(state, input, _ any) (bool, any) {
	s, op := state.(keyState), input.(*history.Op)
	if op.Request.Op == zk.OpGetData {
		return op.Reply.Stat.Version == s.version && bytes.Equal(op.Reply.Data, s.writer.Request.Data), state
	}
	if op.Request.Version != zk.AnyVersion && op.Request.Version != s.version {
		return op.Outcome != history.OK, state
	}
	if op.Outcome == history.Failed || op.Outcome == history.OK && op.Reply.Stat.Version != s.version+1 {
		return false, state
	}
	return true, keyState{op, s.version + 1}
}

// operations leaves an unanswered write open to the end, where taking effect is the same as never doing so.
func (k *key) operations() []porcupine.Operation {
	ops := make([]porcupine.Operation, len(k.accesses))
	rows := map[int]int{}
	for i, a := range k.accesses {
		row, known := rows[a.op.Conn]
		if !known {
			row, rows[a.op.Conn] = len(rows), len(rows)
		}
		ops[i] = porcupine.Operation{ClientId: row, Input: a.op, Call: int64(a.call), Return: a.returned()}
	}
	return ops
}

// secondOpinion judges each key without zxids, by Porcupine and by the exact check. proved says that the replay found no fault.
func (w *witness) secondOpinion(proved bool, total Operations) Finding {
	var found findings
	searched, exactly := 0, 0
	for _, k := range w.keys() {
		plain, sources, _ := k.plain()
		exact := register.Exact(plain, 0)
		if exact.Decided {
			exactly += len(plain)
		}
		var search register.Result
		if searched < accessesForPorcupineAtMost {
			if search = k.search(); search.Decided {
				searched += len(k.accesses)
			}
		}
		var proof []int
		switch {
		case exact.Refuted():
			for _, i := range exact.Proof {
				proof = append(proof, sources[i].ID)
			}
		case search.Refuted():
			for _, i := range search.Proof {
				proof = append(proof, k.accesses[i].op.ID)
			}
		default:
			continue
		}
		refutation := func() Violation {
			return w.violation("", k.path, fmt.Sprintf("Going by times and results alone, the operations on %s fit no single order: %s.",
				k.path, cmp.Or(exact.Why, search.Why)), proof...)
		}
		found.add(ruleBrokenBy(k), refutation)
		if proved || search.Linearizable {
			other := "The replay by zxid"
			if !proved {
				other = "Porcupine"
			}
			found.addNow(w.violation(checkersDisagree, "", fmt.Sprintf(
				"%s accepts operations on %s that another check rejects. One of the two is wrong, so keep this history.", other, k.path), proof...))
		}
	}
	return Finding{Violations: found.list, Covered: fmt.Sprintf("of %s, Porcupine checked %s again and the exact check %s",
		plural(total.OK+total.Failed+total.Unknown, "operation"), number(searched), number(exactly))}
}

// search is undecided for a key that is beyond Porcupine's limits.
func (k *key) search() register.Result {
	if len(k.accesses) > longestKey {
		return register.Result{}
	}
	return register.Search(k.model(), k.operations(), stepsPerKey+stepsPerAccess*len(k.accesses))
}

// ruleBrokenBy blames the sync if the reads that rest on one are all that is wrong with a key.
func ruleBrokenBy(k *key) string {
	rest := &key{creation: k.creation, accesses: slices.DeleteFunc(slices.Clone(k.accesses), func(a keyAccess) bool { return a.synced })}
	plain, _, _ := rest.plain()
	if len(rest.accesses) == len(k.accesses) || register.Exact(plain, 0).Refuted() || rest.search().Refuted() {
		return notLinearizable
	}
	return staleSync
}

// ErrNoVisualization says that Porcupine has no failure to show for a violation.
var ErrNoVisualization = errors.New("no failure that Porcupine can show")

// Visualize writes Porcupine's own page for the node that a violation is about.
// It returns ErrNoVisualization unless Porcupine finds that node's operations not linearizable.
func Visualize(w io.Writer, h *history.History, v Violation) error {
	for _, k := range (&index{History: h}).keys() {
		if k.path != v.Path || len(k.accesses) > longestKey {
			continue
		}
		model, spent := register.Budgeted(k.model(), stepsToVisualize)
		if result, info := porcupine.CheckOperationsVerbose(model, k.operations(), 0); result == porcupine.Illegal && !spent() {
			return porcupine.Visualize(k.model(), info, w)
		}
	}
	return ErrNoVisualization
}
