package register

import "github.com/anishathalye/porcupine"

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

var model = porcupine.Model{
	Hash: func(state any) uint64 { return uint64(state.(Value)) },
	Step: func(state, input, _ any) (bool, any) {
		switch op := input.(*Op); {
		case op.Kind == Read:
			return op.Value == state.(Value), state
		case op.Kind == Write || op.From == state.(Value):
			return true, op.Value
		default:
			return op.Return == Never, state
		}
	},
}

// Search decides any history with Porcupine, if so many steps of the model are enough.
func Search(ops []Op, initial Value, steps int) Result {
	history := make([]porcupine.Operation, len(ops))
	for i := range ops {
		history[i] = porcupine.Operation{Input: &ops[i], Call: ops[i].Call, Return: ops[i].Return}
	}
	m, spent := Budgeted(model, steps)
	m.Init = func() any { return initial }
	if porcupine.CheckOperations(m, history) {
		return Result{Decided: true, Linearizable: true}
	}
	return Result{Decided: !spent(), Why: "no order of the operations explains their results"}
}
