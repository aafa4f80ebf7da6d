package checker

import (
	"bytes"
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
	longestKey                   = 5_000
	stepsPerKey, stepsPerAccess  = 2_000, 30
	accessesForPorcupineAtMost   = 200_000
	stepsToVisualize             = 2_000_000
	notLinearizableWithoutZxids  = "Going by times and results alone, the operations on %s fit no single order: %s."
	disagreementAboutOneRegister = "The checks disagree about %s: %s. One of them is wrong, so keep this history."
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
func (w *witness) secondOpinion(proved bool) Finding {
	var found findings
	all, searched, exactly := 0, 0, 0
	for _, k := range w.keys() {
		plain, sources := k.plain()
		exact := register.Exact(plain, 0)
		if all += len(k.accesses); exact.Decided {
			exactly += len(plain)
		}
		var search register.Result
		if len(k.accesses) <= longestKey && searched < accessesForPorcupineAtMost {
			if search = k.search(stepsPerKey + stepsPerAccess*len(k.accesses)); search.Decided {
				searched += len(k.accesses)
			}
		}
		refuted := exact.Decided && !exact.Linearizable
		if !refuted && (!search.Decided || search.Linearizable) {
			continue
		}
		v := w.describeRefutation(k, exact, sources)
		found.addNow(v)
		switch {
		case proved:
			v.Rule, v.Message = checkersDisagree, fmt.Sprintf(disagreementAboutOneRegister, k.path, "the replay by zxid accepts what a check without zxids rejects")
			found.addNow(v)
		case search.Linearizable:
			v.Rule, v.Message = checkersDisagree, fmt.Sprintf(disagreementAboutOneRegister, k.path, "Porcupine accepts what the exact check rejects")
			found.addNow(v)
		}
	}
	f := Finding{Violations: found.list}
	if all > 0 {
		f.Covered = fmt.Sprintf("of %s on single registers, Porcupine checked %d and the exact check %d", plural(all, "operation"), searched, exactly)
	}
	return f
}

func (k *key) search(steps int) register.Result {
	model, spent := register.Budgeted(k.model(), steps)
	legal := porcupine.CheckOperations(model, k.operations())
	return register.Result{Decided: legal || !spent(), Linearizable: legal}
}

func (w *witness) describeRefutation(k *key, exact register.Result, sources []*history.Op) Violation {
	var proof []int
	for _, i := range exact.Proof {
		proof = append(proof, sources[i].ID)
	}
	why := exact.Why
	if why == "" {
		why, proof = "Porcupine tried them all", k.stuckAt()
	}
	rule := notLinearizable
	// If the reads that rest on a sync are all that is wrong, say so.
	unsynced := &key{creation: k.creation, accesses: slices.DeleteFunc(slices.Clone(k.accesses), func(a keyAccess) bool { return a.synced })}
	if plain, _ := unsynced.plain(); len(unsynced.accesses) < len(k.accesses) && register.Exact(plain, 0).Linearizable {
		if len(k.accesses) > longestKey {
			rule = staleSync
		} else if r := unsynced.search(stepsPerKey + stepsPerAccess*len(k.accesses)); r.Linearizable || !r.Decided {
			rule = staleSync
		}
	}
	return w.violation(rule, k.path, fmt.Sprintf(notLinearizableWithoutZxids, k.path, why), proof...)
}

// stuckAt returns the end of the longest order that Porcupine found, and the operation that could not come next.
func (k *key) stuckAt() []int {
	model, _ := register.Budgeted(k.model(), stepsToVisualize)
	_, info := porcupine.CheckOperationsVerbose(model, k.operations(), 0)
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) || len(order) == len(longest) && slices.Compare(order, longest) < 0 {
			longest = order
		}
	}
	placed := make([]bool, len(k.accesses))
	last := k.creation.ID
	for _, i := range longest {
		if placed[i] = true; k.accesses[i].op.Outcome == history.OK {
			last = k.accesses[i].op.ID
		}
	}
	var stuck *keyAccess
	for i := range k.accesses {
		if a := &k.accesses[i]; !placed[i] && (stuck == nil || a.returned() < stuck.returned()) {
			stuck = a
		}
	}
	if stuck == nil {
		return []int{last}
	}
	return []int{last, stuck.op.ID}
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
