package checker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/checker/internal/checks"
	"github.com/zabotage/zabotage/checker/internal/register"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/history/jepsen"
)

// searchMemory bounds Porcupine on one register. Each step may keep a bit for every operation, and some bookkeeping.
const searchMemory, searchBytesPerStep = 4 << 30, 100

// JudgeRegisters decides whether each register of a Jepsen history is linearizable:
// in O(n log n) if no value is written twice or a read is plainly stale, and otherwise with Porcupine.
func JudgeRegisters(h *jepsen.History) Report {
	j := judgement{report: tallyRegisters(h)}
	j.report.NotJudged = map[string]int{}
	var found findings
	var f Finding
	exactly, searched := 0, 0
	for _, r := range h.Registers {
		useful := register.WithoutUnseen(r.Ops)
		ops, initial := renumber(h, useful)
		result := register.Exact(ops, initial)
		if !result.Decided {
			result = register.Unwritten(ops, initial)
		}
		if result.Decided {
			exactly += len(r.Ops)
		} else if result = register.Search(register.Model(initial), register.Operations(ops), searchMemory/(len(ops)/8+searchBytesPerStep)); result.Decided {
			searched += len(r.Ops)
		}
		name := "the register"
		if r.Key != "" {
			name = "key " + r.Key
		}
		switch {
		case !result.Decided:
			f.Unknown = cmp.Or(f.Unknown, "Porcupine ran out of budget on "+name+": write each value only once, and any length can be decided")
		case !result.Linearizable:
			found.add(notLinearizable, func() Violation { return describeRegister(h, name, useful, result) })
		}
	}
	f.Violations = found.list
	f.Covered = fmt.Sprintf("on %s, the exact check decided %s and Porcupine %s", plural(len(h.Registers), "register"), plural(exactly, "operation"), number(searched))
	if h.Blank > 0 {
		f.NotJudged = map[string]int{"reads of nil, which would hide a lost value (--strict judges them)": h.Blank}
	}
	j.add(linearizabilityCheck, f)
	if h.CutAt > 0 {
		j.add(coverageCheck, Finding{Unknown: cutShort(h.CutAt)})
	}
	if ops := j.report.Operations; ops.OK == 0 && ops.Unknown > 0 {
		j.add(coverageCheck, Finding{Unknown: "no operation succeeded"})
	} else if ops.OK == 0 {
		// Knossos's own test histories call this linearizable.
		j.add(coverageCheck, Finding{Covered: "not exercised: nothing happened to the register"})
	}
	return j.conclude()
}

func tallyRegisters(h *jepsen.History) (r Report) {
	r.Operations = Operations{OK: h.Blank, Failed: h.Failed, Unknown: h.Unanswered}
	for _, register := range h.Registers {
		for _, op := range register.Ops {
			if op.Return == jepsen.Never {
				r.Operations.Unknown++
				continue
			}
			if r.Operations.OK++; op.Kind != jepsen.ReadOp {
				r.Writes.Acknowledged++
			}
		}
	}
	return r
}

// renumber gives one register of several its own small numbers for values, so that its cost does not depend on the others.
func renumber(h *jepsen.History, ops []jepsen.Op) ([]jepsen.Op, int32) {
	if len(h.Registers) == 1 {
		return ops, h.Initial
	}
	numbers := map[int32]int32{h.Initial: 0}
	ops = slices.Clone(ops)
	for i := range ops {
		for _, value := range []*int32{&ops[i].Value, &ops[i].From} {
			if _, known := numbers[*value]; !known {
				numbers[*value] = int32(len(numbers))
			}
			*value = numbers[*value]
		}
	}
	return ops, 0
}

func describeRegister(h *jepsen.History, name string, ops []jepsen.Op, result register.Result) Violation {
	message := fmt.Sprintf("The operations on %s, which starts as %s, fit no single order: %s.", name, h.Values[h.Initial], result.Why)
	slices.SortFunc(result.Proof, func(a, b int) int { return cmp.Compare(ops[a].Call, ops[b].Call) })
	for _, i := range result.Proof {
		message += fmt.Sprintf("\nline %d: %.200s", ops[i].Line, h.Describe(ops[i]))
		if ops[i].Return == jepsen.Never {
			message += ", outcome unknown"
		}
	}
	return Violation{Message: message}
}

// Registers extracts, for Jepsen's own checkers, each node that was created once
// and then only written and read. Its creation is its first write, and of its
// reads only those are kept that a write or a strict sync made linearizable.
func Registers(h *history.History) *jepsen.History {
	out := &jepsen.History{Values: []string{"nil"}}
	for _, k := range checks.Registers(h) {
		ops := k.Ops
		for i := range ops {
			ops[i].Value += int32(len(out.Values))
			ops[i].From += int32(len(out.Values))
		}
		for _, text := range k.Texts {
			out.Values = append(out.Values, ednString(text))
		}
		out.Registers = append(out.Registers, jepsen.Register{Key: ednString(k.Path), Ops: ops})
	}
	return out
}

func ednString(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail, and JSON's are EDN's
	return string(quoted)
}
