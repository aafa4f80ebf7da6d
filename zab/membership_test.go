package zab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

// dynamicMember reads a payload such as 123>345@4294967298 as a change of voters, with its own zxid.
type dynamicMember struct{ *member }

func membershipOf(digits string, version zk.Zxid) Membership {
	m := Membership{Version: version, Detail: digits}
	for _, digit := range digits {
		m.Voters = append(m.Voters, int(digit-'0'))
	}
	return m
}

func (dynamicMember) Change(p zk.Proposal) (from, to Membership, ok bool) {
	var before, after, version int
	_, err := fmt.Sscanf(string(p.Payload), "%d>%d@%d", &before, &after, &version)
	return membershipOf(fmt.Sprint(before), 0), membershipOf(fmt.Sprint(after), zk.Zxid(version)), err == nil
}

func (m dynamicMember) Membership() Membership {
	for _, payload := range slices.Backward(m.applied) {
		if _, to, ok := m.Change(zk.Proposal{Payload: []byte(payload)}); ok {
			return to
		}
	}
	return membershipOf(m.configured, 0)
}

func (m dynamicMember) Seek(details []string) { m.sought = details }

// dynamic returns five running nodes, of which 1, 2 and 3 vote, and 3 leads.
func dynamic(t *testing.T, tune ...func(*Config)) *ensemble {
	e := newEnsemble(t, 5, 0, tune...)
	for _, m := range e.members {
		m.configured = "123"
	}
	e.start(1, 2, 3, 4, 5)
	e.settle()
	require.Equal(t, []int{3, 3, 3, 3, 3}, e.leaders())
	return e
}

func (e *ensemble) proposeChange(id int, change string) {
	zxid, _ := e.member(id).node.NextZxid()
	e.member(id).node.Propose(fmt.Appendf(nil, "%s@%d", change, int64(zxid)))
}

// split cuts the nodes whose bits are set off from the others.
func (e *ensemble) split(side int) {
	for a := 1; a <= len(e.members); a++ {
		for b := 1; b < a; b++ {
			if side>>(a-1)&1 != side>>(b-1)&1 {
				e.cut(a, b)
			}
		}
	}
}

func (e *ensemble) writeOnEveryLeader(name string) {
	e.wait(3 * e.config.Heartbeat)
	for _, m := range e.members {
		if _, leads := m.node.NextZxid(); leads {
			e.propose(m.id, fmt.Sprint(name, m.id))
		}
	}
}

// Whatever any node applied, on either side of any split, must be in the one history that all end with.
func TestSplitOrCrashAtAnyStepOfAChangeLosesNothing(t *testing.T) {
	everyone := []int{1, 2, 3, 4, 5}
	for _, change := range []string{"123>45", "123>345", "123>1"} {
		for steps, more := 0, true; more; steps++ {
			for fault := steps % 5; fault < 32; fault += 5 {
				side, crash := fault>>1, fault&1 == 1
				e := dynamic(t)
				e.proposeChange(3, change)
				for range steps {
					more = e.step() && steps < 40
				}
				var seen [][]string
				remember := func() {
					for _, m := range e.members {
						seen = append(seen, slices.Clone(m.applied))
					}
				}
				if remember(); crash {
					e.crash(everyone...)
					e.start(everyone...)
				}
				e.split(side)
				e.writeOnEveryLeader("apart")
				remember()
				e.crash(everyone...)
				e.start(everyone...)
				e.writeOnEveryLeader("together")

				story := fmt.Sprintf("%s, %d steps, side %05b, crash %t", change, steps, side, crash)
				require.NotContains(t, e.leaders(), 0, story)
				final := e.member(1).applied
				e.requireApplied(strings.Join(final, " "), everyone...)
				for _, applied := range seen {
					require.True(t, len(applied) < len(final) && slices.Equal(applied, final[:len(applied)]), "%s: %v, then %v", story, applied, final)
				}
			}
		}
	}
}

func TestChangeNeedsBothMajoritiesAndThenOnlyTheNew(t *testing.T) {
	for _, slow := range [][]int{{1, 2}, {4, 5}} {
		e := dynamic(t)
		for _, id := range slow {
			e.member(id).diskHeld = true
		}
		e.proposeChange(3, "123>345")
		e.settle()
		e.requireApplied("", 3)
		e.member(slow[0]).diskHeld = false
		e.settle()
		require.Len(t, e.member(3).applied, 1)

		e.crash(1, 2)
		e.propose(3, "a")
		require.Len(t, e.member(4).applied, 2)
	}
}

func TestVoterThatMissedItsPromotionStillVotes(t *testing.T) {
	e := dynamic(t)
	e.crash(5)
	e.proposeChange(3, "123>345")
	e.settle()
	e.crash(1, 2, 3)
	e.start(5)
	e.settle()
	require.Equal(t, []int{0, 0, 0, 4, 4}, e.leaders())
}

func TestNewsOfACommitFreesThoseThatWaitForTheOldVoters(t *testing.T) {
	e := dynamic(t)
	e.proposeChange(3, "123>45")
	e.settle()
	e.crash(2, 3, 4, 5)
	e.start(4, 5) // whose disks do not say that the change was committed
	e.settle()
	require.Equal(t, []int{5, 0, 0, 5, 5}, e.leaders())
}

func TestTruncatedChangeIsUndone(t *testing.T) {
	e := dynamic(t)
	e.split(1 << 2)
	e.proposeChange(3, "123>345")
	e.settle()
	require.Len(t, e.member(3).node.Voters(), 2)
	e.link(2, 3)
	e.settle()
	require.Equal(t, [][]int{{1, 2, 3}}, e.member(3).node.Voters())
}

func TestSnapshotBringsItsMembership(t *testing.T) {
	e := dynamic(t, shortMemory)
	e.crash(1)
	e.proposeChange(3, "123>345")
	e.propose(3, "a", "b", "c")
	e.start(1)
	e.settle()
	require.Contains(t, e.member(1).steps, StepSnap)
	require.Equal(t, [][]int{{3, 4, 5}}, e.member(1).node.Voters())
}

func TestJoinerGetsNoVoteOnItsOwnWord(t *testing.T) {
	e := dynamic(t)
	e.propose(3, "a")
	e.crash(2, 3, 5)
	e.member(5).configured = "15"
	e.start(5)
	e.wait(time.Second)
	require.Equal(t, make([]int, 5), e.leaders())
}

func TestNodeThatWasAwayHearsWhereToLook(t *testing.T) {
	e := dynamic(t)
	e.crash(1)
	e.proposeChange(3, "123>45")
	e.settle()
	e.start(1)
	e.cut(1, 4)
	e.cut(1, 5)
	e.settle()
	require.Equal(t, []string{"123", "45"}, e.member(1).sought)
}

func TestNewsOfACommittedChangeCompletesAnElection(t *testing.T) {
	e := dynamic(t)
	e.crash(4, 5)
	e.proposeChange(3, "123>2")
	e.until(func() bool { return e.member(3).node.Committed() != 0 })
	e.cut(3, 1)
	e.cut(3, 2)
	e.until(func() bool { return e.member(2).node.leading != nil })
	require.Len(t, e.member(2).node.Voters(), 2)
	e.stall(1, 2)
	e.settle()
	e.link(3, 2)
	e.settle()
	require.Equal(t, 2, e.member(2).leader)
}
