package nemesis

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
)

const second = time.Second

func timed(at, lasts time.Duration, f Fault) Step {
	f.For = Exactly(lasts)
	return Step{At: at, Fault: f}
}

func TestWhatIsDoneToTheCluster(t *testing.T) {
	for name, c := range map[string]struct {
		script []Step
		calls  []string
	}{
		"a node is down until the last crash on it ends": {
			[]Step{timed(1*second, 3*second, Fault{Kind: Crash, Target: "1"}), timed(2*second, 4*second, Fault{Kind: Crash, Target: "1"})},
			[]string{"1s kill 1", "6s start 1"},
		},
		"a pause outlives a crash inside it": {
			[]Step{timed(1*second, 5*second, Fault{Kind: Pause, Target: "1"}), timed(2*second, second, Fault{Kind: Crash, Target: "1"})},
			[]string{"1s pause 1", "2s kill 1", "3s start 1", "3s pause 1", "6s resume 1"},
		},
		"clock skews add up, and each heals only itself": {
			[]Step{
				timed(1*second, 2*second, Fault{Kind: Clock, Target: "1", Offset: Exactly(5 * second)}),
				timed(2*second, 2*second, Fault{Kind: Clock, Target: "1", Percent: 10}),
			},
			[]string{"1s clock 1 5s 0", "2s clock 1 5s 100000", "3s clock 1 0s 100000", "4s clock 1 0s 0"},
		},
		"a strobe goes back and forth": {
			[]Step{timed(1*second, 2500*time.Millisecond, Fault{Kind: Clock, Target: "1", Offset: Exactly(-second), Flap: Exactly(second)})},
			[]string{"1s clock 1 -1s 0", "2s clock 1 0s 0", "3s clock 1 -1s 0", "3.5s clock 1 0s 0"},
		},
		"disk troubles add up": {
			[]Step{timed(1*second, 2*second, Fault{Kind: DiskSlow, Target: "1", Delay: Exactly(second)}), timed(2*second, 2*second, Fault{Kind: DiskFull, Target: "1"})},
			[]string{"1s disk 1 {1s false false}", "2s disk 1 {1s true false}", "3s disk 1 {0s true false}", "4s disk 1 {0s false false}"},
		},
		"a partition is aimed by role, and flaps": {
			[]Step{timed(1*second, 1500*time.Millisecond, Fault{Kind: Partition, Target: Leader, Flap: Exactly(second)})},
			[]string{"1s impair 1>2 2>1 2>3 3>2", "2s heal"},
		},
		"a cut can be aimed at clients": {
			[]Step{{At: second, Fault: Fault{Kind: Cut, Target: Follower, Order: []int{2, 3, 1}, Between: Clients}}},
			[]string{"1s cut 0>3 3>0"},
		},
		"power fails everywhere before any disk is touched": {
			[]Step{timed(1*second, second, Fault{Kind: PowerLoss, Target: "1,2", Shape: Tear})},
			[]string{"1s kill 1", "1s kill 2", "1s tear 1", "1s tear 2", "2s start 1", "2s start 2"},
		},
		"staggered nodes come back in order": {
			[]Step{timed(1*second, second, Fault{Kind: Crash, Target: All, Stagger: Exactly(second), Order: []int{3, 1, 2}})},
			[]string{"1s kill 3", "1s kill 1", "1s kill 2", "2s start 3", "3s start 1", "4s start 2"},
		},
		"a rolling restart has one node down at a time": {
			[]Step{timed(1*second, second, Fault{Kind: Restart, Shape: Rolling, Target: "1,3"})},
			[]string{"1s stop 1", "2s start 1", "2s stop 3", "3s start 3"},
		},
		"the end of the run heals what is left": {
			[]Step{{Fault: Fault{Kind: Wipe, Target: "3"}}, timed(9*second, time.Hour, Fault{Kind: Loss, Target: "1", Between: Clients})},
			[]string{"0s kill 3", "0s wipe 3", "9s impair 0>1 1>0", "10s start 3", "10s heal"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := play(t, c.script, 10*second, nil)
			require.NoError(t, p.err)
			assert.Equal(t, c.calls, p.calls)
			assert.Len(t, p.faults, len(c.script))
		})
	}
}

func TestAFaultTakesEffectOnlyWithEvidence(t *testing.T) {
	script := []Step{
		timed(1*second, second, Fault{Kind: Partition, Target: "1"}),
		timed(2*second, second, Fault{Kind: Clock, Target: "1", Offset: Exactly(second)}),
		timed(4*second, second, Fault{Kind: Crash, Target: Leader, Within: Exactly(second)}),
	}
	var evidence []string
	for _, f := range play(t, script, 10*second, nil).faults {
		assert.True(t, f.TookEffect, f.Kind)
		evidence = append(evidence, f.Evidence)
	}
	assert.Equal(t, []string{"7 packets dropped", "node 1's clock was off by +1s", "killed node 2"}, evidence)

	missed := play(t, script, 10*second, func(f *fake) { f.packets, f.deafClocks, f.leader = 0, true, 0 }).faults
	require.Len(t, missed, 3)
	for _, f := range missed {
		assert.False(t, f.TookEffect, f.Kind)
	}
}

var story = []Step{
	{Name: "X", Fault: Fault{Target: Leader}},
	{Name: "Y", Fault: Fault{Target: Follower, Order: []int{1, 2, 3}}},
	{Name: "Z", Fault: Fault{Target: Follower, Order: []int{1, 2, 3}}},
	{Fault: Fault{Kind: Crash, Target: "Y,Z"}},
	{Fault: Fault{Kind: Crash, Target: "Z", When: Trigger{Event: cluster.EpochStored}, Also: "X", Within: Exactly(5 * second)}},
	{Wait: Exactly(second)},
	{Heal: "Z"},
	{Until: UntilFired},
	{Heal: "Y,Z"},
	{Until: UntilServing, Fault: Fault{Target: "Y,Z"}},
	{Wait: Exactly(second)},
	{Heal: "X"},
}

func TestOrderedStepsTellAStoryAndOutlastTheDuration(t *testing.T) {
	p := play(t, story, second, func(f *fake) { f.at(2 * second); f.fire(3) })
	assert.Equal(t, Outcome{Armed: 1, Fired: 1}, p.Outcome)
	assert.Equal(t, []string{
		"0s kill 1", "0s kill 3", "0s arm epoch-stored [3] kill", "1s start 3", "2s kill 3", "2s kill 2", "2s start 1", "2s start 3", "3s start 2",
	}, p.calls)
	assert.Equal(t, "killed nodes 2,3", p.faults[1].Evidence)
	assert.Equal(t, "on epoch-stored at node 3", p.faults[1].Detail)
}

func TestAFaultCanComeSomeTimeAfterItsTrigger(t *testing.T) {
	late := Fault{Kind: Crash, Target: All, When: Trigger{Event: cluster.Serving}, After: Exactly(3 * second)}
	fire := func(f *fake) { f.at(2 * second); f.fire(3) }

	p := play(t, []Step{timed(second, second, late)}, 10*second, fire)
	assert.Equal(t, []string{"1s arm serving [1 2 3] ", "5s kill 3", "6s start 3"}, p.calls)
	assert.Equal(t, "3s after serving at node 3", p.faults[0].Detail)
	assert.True(t, p.faults[0].TookEffect)

	p = play(t, []Step{timed(second, second, late)}, 4*second, fire)
	assert.Equal(t, []string{"1s arm serving [1 2 3] "}, p.calls, "the run ended first")
	assert.False(t, p.faults[0].TookEffect)
}

func TestAScriptWhoseTriggerNeverFiresIsUnfinished(t *testing.T) {
	p := play(t, story, second, nil)
	require.NoError(t, p.err)
	assert.Equal(t, Outcome{Armed: 1, Unfinished: "ordered step 8: the trigger epoch-stored never fired"}, p.Outcome)
	assert.Equal(t, "5s start 1", p.calls[len(p.calls)-1])
	assert.False(t, p.faults[1].TookEffect)
}

func TestAConditionThatNeverHoldsLeavesTheScriptUnfinished(t *testing.T) {
	p := play(t, []Step{{Until: UntilOperations, Fault: Fault{Within: Exactly(second)}}, {Fault: Fault{Kind: Crash}}}, second, nil)
	assert.Contains(t, p.Unfinished, `waited 1s in vain for "until: operations"`)
	assert.Empty(t, p.calls)
}

func TestAServerMayStopOnAFailingDiskAndIsStartedOnHealing(t *testing.T) {
	p := play(t, []Step{timed(1*second, 2*second, Fault{Kind: DiskError, Target: "1"})}, 30*second, func(f *fake) {
		f.at(2 * second)
		assert.True(t, f.exit(1))
		assert.False(t, f.exit(2), "its disk is well")
		f.at(4 * second)
		assert.False(t, f.exit(1), "the new process has met no fault")
	})
	assert.Equal(t, []string{
		"1s disk 1 {0s false true}", "3s disk 1 {0s false false}", "3s start 1", "30s start 1", "30s start 2",
	}, p.calls)
}

func TestAServerMayBeSlowToDieOfADiskFaultButNotForLong(t *testing.T) {
	p := play(t, []Step{timed(1*second, second, Fault{Kind: DiskFull, Target: "1,2"})}, 30*second, func(f *fake) {
		f.at(4 * second)
		assert.True(t, f.exit(1))
		f.at(20 * second)
		assert.False(t, f.exit(2))
	})
	assert.Contains(t, p.calls, "4.2s start 1")
}

func TestASlowDiskIsNoExcuse(t *testing.T) {
	play(t, []Step{timed(1*second, 2*second, Fault{Kind: DiskSlow, Target: "1"})}, 5*second, func(f *fake) {
		f.at(2 * second)
		assert.False(t, f.exit(1))
	})
}

func TestAServerThatRefusesCorruptedDataIsWiped(t *testing.T) {
	p := play(t, []Step{timed(1*second, second, Fault{Kind: Corrupt, Target: "1"})}, 10*second, func(f *fake) {
		f.at(3 * second)
		assert.True(t, f.exit(1))
		f.at(5 * second)
		assert.False(t, f.exit(1), "its data is fresh")
	})
	assert.Equal(t, []string{"1s kill 1", "1s corrupt 1", "2s start 1", "3.2s wipe 1", "3.2s start 1", "10s start 1"}, p.calls)
	require.Len(t, p.faults, 2)
	assert.True(t, p.faults[0].OutsideModel && p.faults[1].OutsideModel)
}

func TestAFaultThatCannotBeInjectedEndsTheScript(t *testing.T) {
	script := []Step{{Fault: Fault{Kind: Crash, Target: "1"}}, timed(second, second, Fault{Kind: Delay}), timed(2*second, second, Fault{Kind: Pause})}
	p := play(t, script, 10*second, func(f *fake) { f.impairErr = cluster.ErrUnsupported })
	require.ErrorIs(t, p.err, cluster.ErrUnsupported)
	assert.Equal(t, []string{"0s kill 1", "1s start 1"}, p.calls)
}

func TestATimedUntilPutsOffTheLaterFaults(t *testing.T) {
	p := play(t, []Step{
		timed(1*second, 3*second, Fault{Kind: Crash, Target: "1"}),
		{At: 2 * second, Until: UntilServing},
		timed(3*second, second, Fault{Kind: Crash, Target: "2"}),
	}, 10*second, nil)
	assert.Equal(t, []string{"1s kill 1", "4s start 1", "5s kill 2", "6s start 2"}, p.calls)
}

func TestAFollowerOfAnOlderEpochIsNotYetServing(t *testing.T) {
	script := []Step{{Until: UntilServing}, {Fault: Fault{Kind: Wipe, Target: "2"}}}
	assert.Empty(t, play(t, script, 10*second, func(f *fake) { f.stale = 3 }).calls)
	assert.NotEmpty(t, play(t, script, 10*second, nil).calls)
}
