package register

import (
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/zabotage/zabotage/history/jepsen"
)

// Budgeted makes a model refuse every step after so many, so that Porcupine
// gives up at the same point on any machine. spent reports whether that happened.
func Budgeted(model porcupine.Model, steps int) (budgeted porcupine.Model, spent func() bool) {
	step := model.Step
	model.Step = func(state, input, output any) (bool, any) {
		if steps--; steps < 0 {
			return false, state
		}
		return step(state, input, output)
	}
	return model, func() bool { return steps < 0 }
}

// Model is a plain register, as Porcupine takes it.
func Model(initial int32) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return initial },
		Hash: func(state any) uint64 { return uint64(state.(int32)) },
		Step: func(state, input, _ any) (bool, any) {
			switch op := input.(*Op); {
			case op.Kind == jepsen.ReadOp:
				return op.Value == state.(int32), state
			case op.Kind == jepsen.WriteOp || op.From == state.(int32):
				return true, op.Value
			default:
				return op.Return == jepsen.Never, state
			}
		},
	}
}

// Operations leaves an undecided write open to the end, where taking effect is the same as never doing so.
func Operations(ops []Op) []porcupine.Operation {
	history := make([]porcupine.Operation, len(ops))
	for i := range ops {
		history[i] = porcupine.Operation{Input: &ops[i], Call: ops[i].Call, Return: ops[i].Return}
	}
	return history
}

// Search decides any history with Porcupine, if so many steps of the model are enough.
func Search(model porcupine.Model, history []porcupine.Operation, steps int) Result {
	budgeted, spent := Budgeted(model, steps)
	if porcupine.CheckOperations(budgeted, history) {
		return Result{Decided: true, Linearizable: true}
	}
	if spent() {
		return Result{}
	}
	return Result{Decided: true, Why: "Porcupine tried every order, and none gets past these", Proof: stuckAt(model, history)}
}

// stuckAt returns the end of the longest order that Porcupine finds, and the operation that had to come next.
func stuckAt(model porcupine.Model, history []porcupine.Operation) []int {
	_, info := porcupine.CheckOperationsVerbose(model, history, 0)
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) || len(order) == len(longest) && slices.Compare(order, longest) < 0 {
			longest = order
		}
	}
	var proof []int
	placed := make([]bool, len(history))
	for _, i := range longest {
		if placed[i] = true; history[i].Return != jepsen.Never {
			proof = append(proof, i)
		}
	}
	stuck := slices.Index(placed, false)
	for i := range history {
		if !placed[i] && history[i].Return < history[stuck].Return {
			stuck = i
		}
	}
	return append(proof[max(len(proof)-2, 0):], stuck)
}
