package host

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLargerHeapsGetLessRoomToGrow(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 100, 64: 100, 128: 50, 250: 30, 1 << 20: 30} {
		require.Equal(t, want, growthPercent(mebibytes<<20), "%d MiB", mebibytes)
	}
}
