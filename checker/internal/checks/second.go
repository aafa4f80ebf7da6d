package checks

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"io"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/zabotage/zabotage/checker/internal/register"
	"github.com/zabotage/zabotage/checker/internal/search"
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
		Init: func() any { return k.start },
		Step: stepKey,
		Hash: func(state any) uint64 {
			return uint64(state.(keyState).writer.ID)<<32 ^ uint64(state.(keyState).version)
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

// SecondOpinion judges each key without zxids, by Porcupine and by the exact check.
type SecondOpinion struct {
	*Run
	*keys
	// keep is how many accesses may wait to be judged.
	keep int
	// found has the refutations, and disputed what to add if the replay finds no fault.
	found, disputed   Findings
	searched, exactly int
}

// NewSecondOpinion starts that check.
func NewSecondOpinion(r *Run, keep int) *SecondOpinion {
	return &SecondOpinion{Run: r, keys: newKeys(r.header, r.Initial), keep: keep}
}

// Observe is part of Check.
func (s *SecondOpinion) Observe(r history.Record) { s.observe(r) }

// Settle judges the accesses that have gathered, once there are enough of them.
func (s *SecondOpinion) Settle(order *search.Order) {
	if s.proved(order); s.ended || s.waiting > s.keep {
		for _, k := range s.take() {
			if s.judge(k); !s.ended {
				k.restart()
			}
		}
	}
}

func (s *SecondOpinion) judge(k *key) {
	plain, sources, _ := k.plain()
	exact := register.Exact(plain, 0)
	fresh := func(op *history.Op) bool { return op.Outcome != history.Unknown || s.ended && !k.restarted }
	if exact.Decided {
		s.exactly += count(sources, fresh)
	}
	var search register.Result
	if s.searched < accessesForPorcupineAtMost {
		if search = k.search(); search.Decided {
			s.searched += count(k.accesses, func(a keyAccess) bool { return fresh(a.op) })
		}
	}
	var proof []*history.Op
	switch {
	case exact.Refuted():
		for _, i := range exact.Proof {
			proof = append(proof, sources[i])
		}
	case search.Refuted():
		for _, i := range search.Proof {
			proof = append(proof, k.accesses[i].op)
		}
	default:
		return
	}
	s.found.Add(ruleBrokenBy(k), func() Violation {
		return s.violation("", k.path, fmt.Sprintf("Going by times and results alone, the operations on %s fit no single order: %s.",
			k.path, cmp.Or(exact.Why, search.Why)), proof...)
	})
	dispute := func(other string) Violation {
		return s.violation(CheckersDisagree, "", fmt.Sprintf(
			"%s accepts operations on %s that another check rejects. One of the two is wrong, so keep this history.", other, k.path), proof...)
	}
	if search.Linearizable {
		s.found.AddNow(dispute("Porcupine"))
	} else {
		s.disputed.AddNow(dispute("The replay by zxid"))
	}
}

func count[T any](list []T, wanted func(T) bool) (n int) {
	for _, item := range list {
		if wanted(item) {
			n++
		}
	}
	return n
}

// Finding is part of Check.
func (s *SecondOpinion) Finding() Finding {
	found := s.found.List()
	if s.ended && !s.unproved && !s.outOfTurn {
		found = append(found, s.disputed.List()...)
	}
	return Finding{Violations: found, Covered: fmt.Sprintf("of %s, Porcupine checked %s again and the exact check %s",
		plural(s.Sent, "operation"), number(s.searched), number(s.exactly))}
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
	rest := &key{start: k.start, accesses: slices.DeleteFunc(slices.Clone(k.accesses), func(a keyAccess) bool { return a.synced })}
	plain, _, _ := rest.plain()
	if len(rest.accesses) == len(k.accesses) || register.Exact(plain, 0).Refuted() || rest.search().Refuted() {
		return NotLinearizable
	}
	return StaleSync
}

// Visualize writes Porcupine's own page for a node. It reports false unless Porcupine finds that node's operations not linearizable.
func Visualize(w io.Writer, h *history.History, path string) (bool, error) {
	for _, k := range keysOf(h) {
		if k.path != path || len(k.accesses) > longestKey {
			continue
		}
		budgeted, spent := register.Budgeted(k.model(), stepsToVisualize)
		if result, info := porcupine.CheckOperationsVerbose(budgeted, k.operations(), 0); result == porcupine.Illegal && !spent() {
			return true, porcupine.Visualize(k.model(), info, w)
		}
	}
	return false, nil
}
