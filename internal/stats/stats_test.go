package stats

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSignedRankCountsEveryAssignmentOfSigns(t *testing.T) {
	assert.InDelta(t, 1, SignedRank([]float64{0, 0}), 0)
	assert.InDelta(t, 2.0/32, SignedRank([]float64{1, 2, 3, 4, 5, 0}), 1e-12)
	assert.InDelta(t, 6.0/32, SignedRank([]float64{1, -2, 3, 4, 5}), 1e-12) // the sums 0, 1 and 2, on either side
	assert.InDelta(t, 22.0/1024, SignedRank(append(slices.Repeat([]float64{-1}, 9), 1)), 1e-12)
}

func TestNoiseIsCalledADifferenceOnlyAsOftenAsPromised(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, pairs := range []int{20, 2 * exactUpTo} {
		const trials = 2000
		alarms := 0
		for range trials {
			differences := make([]float64, pairs)
			for i := range differences {
				differences[i] = random.ExpFloat64() - random.ExpFloat64()
			}
			if SignedRank(differences) < 0.05 {
				alarms++
			}
		}
		assert.InDelta(t, 0.05, float64(alarms)/trials, 0.015, "%d pairs", pairs)
	}
}
