package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv"
)

func TestEveryBugStillAppliesAndCompiles(t *testing.T) {
	bugs, err := loadBugs()
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(bugs), 40)
	for _, b := range bugs {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			require.Greater(t, len(b.Edits), len(unguarded))
			_, err := b.build(testenv.ModuleRoot(t), t.TempDir(), "./internal/zabd/server")
			require.NoError(t, err)
		})
	}
}

func TestEditNeedsExactlyOnePlace(t *testing.T) {
	e := edit{Find: "a := b(1)", Replace: "$1"}
	edited, err := e.apply([]byte("x\na :=\n\tb(1)\ny"))
	require.NoError(t, err)
	require.Equal(t, "x\n$1\ny", string(edited))

	_, err = e.apply([]byte("a := b(2)"))
	require.ErrorContains(t, err, "0 places")
	_, err = e.apply([]byte("a := b(1); a := b(1)"))
	require.ErrorContains(t, err, "2 places")
}
