package main

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/result"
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

// This is a slice of `make accounts`: a bug that loses writes in an election, one in a catch-up and one in a snapshot.
func TestAccountsAgreeWithTheSimulator(t *testing.T) {
	const catches = 4
	bugs, err := selectBugs([]string{"vote-ignores-log-length", "diff-across-a-gap", "snapshot-loses-pzxid"})
	require.NoError(t, err)
	for _, b := range bugs {
		t.Run(b.Name, func(t *testing.T) {
			o := options{root: testenv.ModuleRoot(t), out: t.TempDir(), first: 1, last: 1000, cpuLimit: forever}
			got, _, err := gradeAccounts(b, o, catches)
			require.NoError(t, err)
			require.Equal(t, catches, got[right], got)

			runs, err := filepath.Glob(filepath.Join(o.out, b.Name, "*", "runs", "*"))
			require.NoError(t, err)
			for _, run := range runs {
				requireNoOtherAccountIsRight(t, run)
			}
		})
	}
}

// requireNoOtherAccountIsRight tries the comparison itself, with another node and with other moments.
func requireNoOtherAccountIsRight(t *testing.T, run string) {
	if r, err := result.ReadRun(run); err != nil || len(r.Violations) == 0 {
		return
	}
	v, err := readVerdict(run)
	require.NoError(t, err)
	if v.grade(v.Account) != right {
		return
	}
	elsewhere, first, last := *v.Account, *v.Account, *v.Account
	elsewhere.Nodes, first.At, last.At = []int{v.Nodes + 1}, 0, v.Seconds
	for _, told := range []result.Account{elsewhere, first, last} {
		require.Equal(t, wrong, v.grade(&told), "%s: %+v", run, told)
	}
}
