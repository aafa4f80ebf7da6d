package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv"
)

// This is a slice of `make planted`: bugs that swarm catches early, from several areas.
// The limit is in seeds and not in seconds, so a slow machine gets the same answer.
func TestSwarmCatchesPlantedBugs(t *testing.T) {
	o := options{root: testenv.ModuleRoot(t), out: t.TempDir(), first: 1, last: 1000, cpuLimit: forever, quick: true}
	var err error
	o.unchanged, err = (bug{Name: "zabotage", Edits: unguarded}).build(o.root, o.out, "./cmd/zabotage")
	require.NoError(t, err)
	bugs, err := selectBugs([]string{
		"vote-ignores-log-length", "follower-acknowledges-early", "pending-acl-ignored", "expiry-fires-nothing", "failed-multi-half-applied",
	})
	require.NoError(t, err)

	for _, b := range bugs {
		t.Run(b.Name, func(t *testing.T) {
			found, err := try(b, o)
			require.NoError(t, err)
			require.NotEmpty(t, found.rule, "it escaped for %d seeds", found.seeds)
			require.False(t, found.indirect, "no client saw it")
		})
	}
}

func TestSummaryCountsNoEscapeAndOnlyTenDeaths(t *testing.T) {
	trials := []trial{{catch: catch{rule: "lost-write", cpu: time.Second}}}
	for range maxIndirect {
		trials = append(trials, trial{catch: catch{rule: "server-died", indirect: true}})
	}
	summary, all := summarise(trials)
	require.True(t, all)
	require.Contains(t, summary, "11 of 11 planted bugs caught")

	summary, all = summarise(append(trials, trials[1], trial{}))
	require.False(t, all)
	require.Contains(t, summary, "11 of 13 planted bugs caught")
}

// This is a slice of `make accounts`.
func TestAccountsAgreeWithTheSimulator(t *testing.T) {
	bugs, err := selectBugs([]string{"vote-ignores-log-length"})
	require.NoError(t, err)
	grades, err := gradeAccounts(bugs[0], options{root: testenv.ModuleRoot(t), out: t.TempDir(), first: 1, last: 60, cpuLimit: forever})
	require.NoError(t, err)
	require.Zero(t, grades[wrong])
	require.Greater(t, grades[right], 9*grades[unsettled])
}
