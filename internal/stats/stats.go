// Package stats tells a difference from noise.
package stats

import (
	"cmp"
	"math"
	"slices"
)

// exactUpTo is the most pairs for which every assignment of signs is counted. Beyond it, their sum is as good as normal.
const exactUpTo = 100

// SignedRank is Wilcoxon's two-sided test of paired measurements: the chance of differences at least
// as one-sided as these, if each was as likely to go either way. It assumes nothing of their distribution.
func SignedRank(differences []float64) float64 {
	moved := slices.DeleteFunc(slices.Clone(differences), func(d float64) bool { return d == 0 })
	slices.SortFunc(moved, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
	// Ranks are doubled, so that the mean rank of a tie is whole.
	ranks := make([]int, len(moved))
	var total, positive int
	var squares float64
	for first, next := 0, 0; first < len(moved); first = next {
		for next < len(moved) && math.Abs(moved[next]) == math.Abs(moved[first]) {
			next++
		}
		for i := first; i < next; i++ {
			ranks[i] = first + next + 1
			total, squares = total+ranks[i], squares+float64(ranks[i])*float64(ranks[i])
			if moved[i] > 0 {
				positive += ranks[i]
			}
		}
	}
	smaller := min(positive, total-positive)
	if len(moved) > exactUpTo {
		return math.Erfc(float64(total-2*smaller) / math.Sqrt(2*squares))
	}
	chances := make([]float64, smaller+1) // of each sum of the positive ranks so far
	chances[0] = 1
	for _, rank := range ranks {
		for sum := smaller; sum >= 0; sum-- {
			if chances[sum] /= 2; sum >= rank {
				chances[sum] += chances[sum-rank] / 2
			}
		}
	}
	tail := 0.0
	for _, chance := range chances {
		tail += chance
	}
	return min(2*tail, 1)
}

// Median is zero of no values.
func Median(values []float64) float64 {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	if n == 0 {
		return 0
	}
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
}
