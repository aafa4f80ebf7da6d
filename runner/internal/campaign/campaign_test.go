package campaign

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/result"
)

func TestShardsShareOutEverySeedOnce(t *testing.T) {
	for _, seeds := range []result.Seeds{{First: 0, Last: 0}, {First: 5, Last: 30}, {First: math.MaxUint64 - 9, Last: math.MaxUint64}} {
		whole := slices.Collect(Options{Seeds: seeds}.seeds())
		require.Len(t, whole, int(seeds.Last-seeds.First+1))
		for _, shards := range []int{1, 3, 40} {
			var joined []uint64
			for shard := range shards {
				joined = slices.AppendSeq(joined, Options{Seeds: seeds, Shard: shard, Shards: shards}.seeds())
			}
			require.ElementsMatch(t, whole, joined)
		}
	}
}
