package nemesis

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
)

var five = Ensemble{Nodes: 5, Tick: 200 * time.Millisecond, SyncLimit: time.Second}

func everyKind() Plan {
	plan := Plan{Duration: time.Minute}
	for _, info := range Kinds() {
		run := map[Kind]string{Command: "true"}[info.Kind]
		for _, target := range []Target{"", Leader, Follower, Minority, Majority, All} {
			plan.Faults = append(plan.Faults, Recurring{Fault: Fault{Kind: info.Kind, Target: target, Run: run}})
		}
		plan.Faults = append(plan.Faults, Recurring{Fault: Fault{Kind: info.Kind, When: Trigger{Event: AnyEvent}, Also: Any, Run: run}})
	}
	return plan
}

func TestADrawnScriptLeavesNothingToChance(t *testing.T) {
	plan, five := everyKind(), five
	five.Observers = 1 // to promote
	require.Empty(t, plan.Validate(five))
	shapes := map[Shape]bool{}
	for seed := range uint64(5) {
		script := Draw(plan, five, seed)
		require.Equal(t, script, Draw(plan, five, seed))
		require.NotEqual(t, script, Draw(plan, five, seed+1))
		drawn := Plan{Script: script, Duration: plan.Duration}
		require.Empty(t, drawn.Validate(five))
		require.Equal(t, script, Draw(drawn, five, seed+1), "another seed must find nothing left to draw")
		for _, step := range script {
			shapes[step.Shape] = true
		}
	}
	for _, info := range Kinds() {
		for _, shape := range info.Shapes {
			assert.True(t, shapes[shape], "%s was never drawn", shape)
		}
	}
}

func TestDrawsStayInTheirRanges(t *testing.T) {
	crash := Recurring{Fault{Kind: Crash, Target: Minority, For: Range{second, 2 * second}}, Range{3 * second, 8 * second}}
	script := Draw(Plan{Faults: []Recurring{crash}, Duration: time.Hour}, five, 7)
	require.Greater(t, len(script), 450)
	for i, step := range script[1:] {
		gap := step.At - script[i].At
		require.True(t, gap >= 3*second && gap <= 8*second && step.At < time.Hour, step)
		require.True(t, step.For.Min >= second && step.For.Min == step.For.Max && step.For.Max <= 2*second, step)
		require.Len(t, step.Target.Parts(), 2)
	}
}

func TestEditingOneFaultLeavesTheOthersDrawsAlone(t *testing.T) {
	crashes := func(other Fault) []Step {
		script := Draw(Plan{Faults: []Recurring{{Fault: other}, {Fault: Fault{Kind: Crash}}}, Duration: time.Minute}, five, 3)
		return slices.DeleteFunc(script, func(s Step) bool { return s.Kind != Crash })
	}
	assert.Equal(t, crashes(Fault{Kind: Pause}), crashes(Fault{Kind: Partition}))
}

func TestAFaultComesAtLeastOnceInAShortRun(t *testing.T) {
	script := Draw(Plan{Faults: []Recurring{{Fault{Kind: Crash}, Exactly(time.Hour)}}, Duration: second}, five, 1)
	require.Len(t, script, 1)
	assert.Less(t, script[0].At, second)
}

func TestPartitionShapes(t *testing.T) {
	for shape, blocked := range map[Shape]string{
		Isolate:   "1>2 1>3 1>4 1>5 2>1 3>1 4>1 5>1",
		OneWay:    "2>1 3>1 4>1 5>1",
		OneWayOut: "1>2 1>3 1>4 1>5",
		Halves:    "1>3 1>4 1>5 2>3 2>4 2>5 3>1 3>2 4>1 4>2 5>1 5>2",
		Bridge:    "2>4 2>5 3>4 3>5 4>2 4>3 5>2 5>3",
		Ring:      "1>3 1>4 2>4 2>5 3>1 3>5 4>1 4>2 5>2 5>3",
	} {
		routes, _ := partition(Fault{Shape: shape}, []int{1}, []int{2, 3, 4, 5})
		assert.Equal(t, blocked, routeText(routes), shape)
	}
}

func TestInARingEveryNodeSeesAMajorityAndSomethingIsBlocked(t *testing.T) {
	for size := 3; size <= 12; size++ {
		nodes := chooser{Ensemble: Ensemble{Nodes: size}}.ranked()
		routes := ring(nodes)
		require.NotEmpty(t, routes, size)
		for _, node := range nodes {
			unseen := slices.DeleteFunc(slices.Clone(routes), func(r cluster.Route) bool { return r.From != node })
			require.Greater(t, 2*(size-len(unseen)), size)
		}
	}
}

func TestRolesLeaveObserversOutOfQuorums(t *testing.T) {
	c := chooser{Ensemble: Ensemble{Nodes: 5, Observers: 2}, order: []int{5, 4, 3, 2, 1}, leader: 3, serving: map[int]bool{1: true}}
	for target, nodes := range map[Target][]int{
		Leader: {3}, Follower: {1}, Observer: {5}, Any: {5}, Minority: {3}, Majority: {3, 2}, All: {5, 4, 3, 2, 1},
		"leader,follower,follower": {3, 1, 2},
	} {
		assert.Equal(t, nodes, c.choose(target), target)
	}
}

func TestNeedsListsOnlyWhatIsUsed(t *testing.T) {
	assert.Empty(t, Needs([]Step{{Fault: Fault{Kind: Crash}}, {Fault: Fault{Kind: Wipe}}, {Wait: Exactly(second)}}))
	assert.Equal(t, []cluster.Mechanism{cluster.DiskControl, cluster.PacketFilter, cluster.Triggers},
		Needs([]Step{{Fault: Fault{Kind: Loss}}, {Fault: Fault{Kind: Partition, When: Trigger{Event: cluster.LogSynced}}}}))
}
