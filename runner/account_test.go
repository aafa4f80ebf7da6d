package runner

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/result"
)

// This also keeps the account's reading of zabd's log in step with what zabd writes.
func TestTheAccountOfLostWritesNamesTheFaultThatTookTheLastCopy(t *testing.T) {
	for name, kind := range map[string]string{"demo-lost-writes": "wipe", "testdata/no-fsync.yaml": "power-loss"} {
		s := builtin(t, name, time.Hour)
		r, err := Run(t.Context(), s, Options{On: Sim, Seed: new(uint64(1)), Out: t.TempDir(), FailFast: kind != "wipe"})
		require.NoError(t, err)
		require.NotNil(t, r.Account, name)
		i := slices.IndexFunc(r.Faults, func(f result.Fault) bool { return f.Kind == kind })
		assert.InDelta(t, r.Faults[i].Start, r.Account.At, 1e-5)
		assert.ElementsMatch(t, r.Faults[i].Nodes, r.Account.Nodes)
		assert.Contains(t, r.Account.Text, "No node was left with")
		checked, err := Check(r.Dir)
		require.NoError(t, err)
		assert.Equal(t, r.Account, checked.Account)

	}
}

func TestARunFolderFromBeforeAccountsOpensWithoutOne(t *testing.T) {
	r, err := Check("testdata/format-1/runs/stored-1")
	require.NoError(t, err)
	require.NotEmpty(t, r.Violations)
	assert.Nil(t, r.Account)
}
