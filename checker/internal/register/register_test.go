package register

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history/jepsen"
)

// randomHistory is legal: operation i takes effect at time i, if at all. Coarse times make many ties.
func randomHistory(random *rand.Rand) (ops []Op) {
	var held int32
	for i := range int64(2 + random.IntN(8)) {
		op := Op{Call: i - random.Int64N(3), Return: i + random.Int64N(3), Kind: jepsen.Kind(random.IntN(3)), Value: held}
		if op.Kind != jepsen.ReadOp {
			op.From, op.Value = held, int32(i+1)
			if random.IntN(4) == 0 {
				op.Return = jepsen.Never
			}
			if op.Return != jepsen.Never || random.IntN(2) == 0 {
				held = op.Value
			}
		}
		ops = append(ops, op)
	}
	return ops
}

func damage(random *rand.Rand, ops []Op) {
	switch op, value := &ops[random.IntN(len(ops))], random.Int32N(int32(len(ops)+1)); {
	case random.IntN(3) == 0 && op.Return != jepsen.Never:
		op.Call = random.Int64N(int64(len(ops)))
		op.Return = op.Call + random.Int64N(2)
	case op.Kind == jepsen.ReadOp:
		op.Value = value
	default:
		op.Kind, op.From = jepsen.SwapOp, value
	}
}

func TestExactAgreesWithPorcupine(t *testing.T) {
	const histories = 100_000
	refuted := 0
	for seed := range uint64(histories) {
		random := rand.New(rand.NewPCG(seed, 0))
		ops := randomHistory(random)
		for range seed % 3 {
			damage(random, ops)
		}
		exact, search := Exact(ops, 0), Search(Model(0), Operations(ops), 1_000_000)
		if !exact.Decided || !search.Decided || exact.Linearizable != search.Linearizable || seed%3 == 0 && !exact.Linearizable {
			require.Failf(t, "the checks disagree", "seed %d: exact %+v, Porcupine %+v, on %+v", seed, exact, search, ops)
		}
		if exact.Refuted() {
			refuted++
			require.True(t, len(exact.Proof) > 0 && len(exact.Proof) <= 6 && len(search.Proof) > 0, "seed %d", seed)
		}
	}
	assert.Greater(t, refuted, histories/4)
}

func TestExactLeavesRepeatedValuesToTheSearch(t *testing.T) {
	ops := []Op{{Kind: jepsen.WriteOp, Value: 1, Return: 1}, {Kind: jepsen.WriteOp, Value: 1, Call: 2, Return: 3}}
	assert.False(t, Exact(ops, 0).Decided)
	assert.True(t, Search(Model(0), Operations(ops), 2).Linearizable)
	assert.False(t, Search(Model(0), Operations(ops), 1).Decided)
}

func TestShortcutsAgreeWithPorcupine(t *testing.T) {
	const histories = 50_000
	dropped, refuted := 0, 0
	for seed := range uint64(histories) {
		random := rand.New(rand.NewPCG(seed, 1))
		ops := randomHistory(random)
		for range seed % 3 {
			damage(random, ops)
		}
		for i := range ops {
			ops[i].Value, ops[i].From = ops[i].Value%3, ops[i].From%3
		}
		useful := WithoutUnseen(ops)
		want, got := Search(Model(0), Operations(ops), 1_000_000), Search(Model(0), Operations(useful), 1_000_000)
		quick := Unwritten(useful, 0)
		if !want.Decided || got.Linearizable != want.Linearizable || quick.Decided && want.Linearizable {
			require.Failf(t, "the checks disagree", "seed %d: %+v, then %+v and %+v, on %+v", seed, want, got, quick, ops)
		}
		if dropped += len(ops) - len(useful); quick.Refuted() {
			refuted++
		}
	}
	assert.Greater(t, dropped, histories/10)
	assert.Greater(t, refuted, histories/20)
}
