package nemesis

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (f fakeCluster) Upgrade(_ context.Context, node int, forward bool) error {
	require.True(f.t, f.down[node])
	f.log("%s %d", map[bool]string{true: "forward", false: "back"}[forward], node)
	return nil
}

func (fakeCluster) UpgradesTo() string { return "the next" }

func movesOf(t *testing.T, script ...Step) []string {
	p := play(t, script, time.Minute, nil)
	require.NoError(t, p.err)
	return slices.DeleteFunc(p.calls, func(call string) bool { return strings.Contains(call, " st") })
}

func TestAnUpgradeTakesTheLeaderLastBothWays(t *testing.T) {
	upgrade := Fault{Kind: Upgrade, Shape: LeaderLast, Stagger: Exactly(time.Second), For: Exactly(10 * time.Second), Order: []int{2, 3, 1}}
	require.Equal(t, []string{"0s forward 3", "1s forward 1", "2s forward 2", "12s back 3", "13s back 1", "14s back 2"}, movesOf(t, Step{Fault: upgrade}))

	upgrade.Shape, upgrade.For = InOrder, Range{}
	require.Equal(t, []string{"0s forward 2", "1s forward 3", "2s forward 1"}, movesOf(t, Step{Fault: upgrade}), "the end of the run moves nothing back")
}

func TestANodeStaysUpgradedWhileAnyFaultHoldsItSo(t *testing.T) {
	upgrade := func(target Target, length time.Duration) Step {
		return Step{Fault: Fault{Kind: Upgrade, Shape: LeaderLast, Target: target, Stagger: Exactly(time.Second), For: Exactly(length)}}
	}
	require.Equal(t, []string{"0s forward 1", "0s forward 3", "5s back 3", "20s back 1"}, movesOf(t, upgrade("1", 20*time.Second), upgrade("1,3", 5*time.Second)))
}
