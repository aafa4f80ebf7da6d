package zab

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

func TestEnsemblesOfEverySizeElectAndCommit(t *testing.T) {
	for voters := 1; voters <= 7; voters++ {
		e := running(t, voters)
		e.propose(voters, "a", "b")
		e.requireApplied("a b", e.config.Voters...)
	}
}

func TestMinorityElectsNobody(t *testing.T) {
	e := newEnsemble(t, 4, 0)
	e.start(1, 2)
	e.wait(3 * time.Second)
	require.Equal(t, []int{0, 0, 0, 0}, e.leaders())
}

func TestLongestLogWinsWithoutWaitingForATimer(t *testing.T) {
	e := running(t, 3)
	e.stall(3, 2)
	e.propose(3, "a")
	e.crash(3)
	e.settle()
	require.Equal(t, []int{1, 1, 0}, e.leaders())
	e.requireApplied("a", 1, 2)
}

func TestLaterEpochBeatsLongerLog(t *testing.T) {
	e := running(t, 3)
	e.stall(3, 1)
	e.stall(3, 2)
	e.propose(3, "alone")
	e.crash(3)
	e.settle()
	e.crash(2)
	e.start(3)
	e.settle()
	require.Equal(t, []int{1, 0, 1}, e.leaders())
	e.requireApplied("", 1, 3)
}

func TestSilentLeaderIsReplacedAndStepsDown(t *testing.T) {
	e := running(t, 3)
	e.stall(3, 1)
	e.stall(3, 2)
	e.wait(700 * time.Millisecond)
	require.Equal(t, []int{2, 2, 0}, e.leaders())
	require.Contains(t, e.member(3).steps, StepQuorumLost)
}

func TestLeaderWithAHungDiskStepsAside(t *testing.T) {
	e := running(t, 3)
	e.member(3).diskHeld = true
	e.propose(3, "a")
	e.wait(1200 * time.Millisecond)
	require.Equal(t, []int{2, 2, 0}, e.leaders())
	e.requireApplied("a", 1, 2)
}

// toppled returns five voters, of which 5 has the best history and reaches only 3. It has toppled 3 once, and now stands back. The disk of 1 is held.
func toppled(t *testing.T) *ensemble {
	e := running(t, 5)
	for id := 1; id < 5; id++ {
		e.stall(5, id)
	}
	e.propose(5, "alone")
	e.crash(1, 2, 3, 4, 5)
	e.start(5, 3, 2, 1)
	e.cut(5, 1)
	e.cut(5, 2)
	e.member(1).diskHeld = true // so that 5's history reaches 3 before a quorum's does
	e.settle()
	require.Contains(t, e.member(3).steps, StepBetterHistory)
	return e
}

func TestBestHistoryWithoutAQuorumDoesNotBlockTheRest(t *testing.T) {
	e := toppled(t)
	e.member(1).diskHeld = false
	e.wait(200 * time.Millisecond)
	require.Equal(t, []int{3, 3, 3, 0, 3}, e.leaders())
}

func TestLeaderDoesNotWaitForANodeThatStandsBack(t *testing.T) {
	e := toppled(t)
	e.member(1).diskHeld = false
	e.member(3).diskHeld = true
	e.until(func() bool { return e.member(3).node.leading != nil && e.member(1).node.following != nil })
	e.crash(2)
	e.link(5, 1)
	e.member(3).diskHeld = false
	e.wait(200 * time.Millisecond)
	require.Equal(t, []int{5, 0, 5, 0, 5}, e.leaders())
}

func TestRingOfMajoritiesElectsOneLeader(t *testing.T) {
	e := newEnsemble(t, 5, 0)
	e.start(1, 2, 3, 4, 5)
	for id := 1; id <= 5; id++ {
		e.cut(id, (id+1)%5+1)
	}
	e.wait(200 * time.Millisecond)
	require.Equal(t, []int{5, 0, 0, 5, 5}, e.leaders())
}

func TestEpochPromisedToAnotherLeaderDoesNotCount(t *testing.T) {
	e := newEnsemble(t, 3, 0)
	e.start(3, 1)
	e.until(func() bool { return e.member(3).disk.AcceptedEpoch == 1 || len(e.member(3).queue) > 0 })
	e.crash(1)
	e.member(2).disk.AcceptedEpoch = 1
	e.start(2)
	e.wait(200 * time.Millisecond)
	require.Equal(t, []int{0, 3, 3}, e.leaders())
	require.Equal(t, zk.Epoch(2), e.member(3).disk.CurrentEpoch)
}

func TestVoterWithAHigherEpochIsWonBack(t *testing.T) {
	e := running(t, 3)
	e.propose(3, "a")
	e.crash(1)
	e.member(1).disk.AcceptedEpoch = 7
	e.start(1)
	e.wait(200 * time.Millisecond)
	require.Contains(t, e.member(3).steps, StepNewerEpoch)
	require.NotContains(t, e.leaders(), 0)
	e.requireApplied("a", 1, 2, 3)
}

func TestObserversLearnButNeverCount(t *testing.T) {
	e := newEnsemble(t, 3, 2)
	e.start(3, 4, 5)
	e.wait(time.Second)
	require.Equal(t, make([]int, 5), e.leaders())

	e.start(1)
	e.settle()
	e.propose(3, "a")
	e.requireApplied("a", 1, 3, 4, 5)

	e.stall(3, 1)
	round := e.member(3).node.Confirm()
	e.propose(3, "b")
	e.requireApplied("a", 3, 4, 5)
	require.Less(t, e.member(3).node.Confirmed(), round)
}

func TestSpentCounterStartsANewEpoch(t *testing.T) {
	e := running(t, 3, func(c *Config) { c.InitialCounter = math.MaxUint32 - 1 })
	leader := e.member(3).node
	leader.Propose([]byte("a"))
	leader.Propose([]byte("b"))
	_, ok := leader.NextZxid()
	require.False(t, ok)

	e.wait(100 * time.Millisecond)
	require.Contains(t, e.member(3).steps, StepCounterWrap)
	successor := e.member(3).leader
	next, ok := e.member(successor).node.NextZxid()
	require.True(t, ok)
	require.Equal(t, zk.Epoch(2), next.Epoch())
	e.propose(successor, "c")
	e.requireApplied("a b c", 1, 2, 3)
}

// Otherwise no epoch might last long enough for a member to catch up.
func TestPresetCounterIsSpentOnceOnEachMember(t *testing.T) {
	e := running(t, 3, func(c *Config) { c.InitialCounter = math.MaxUint32 })
	for range 4 {
		e.member(e.member(3).leader).node.Propose([]byte("a"))
		e.wait(100 * time.Millisecond)
	}
	next, ok := e.member(e.member(3).leader).node.NextZxid()
	require.True(t, ok)
	require.Less(t, next.Counter(), uint32(5))
}
