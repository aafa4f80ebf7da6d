package zab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func shortMemory(c *Config) { c.RecentCount, c.ChunkBytes = 1, 4 }

func TestDiffIsDurableBeforeTheEpoch(t *testing.T) {
	e := newEnsemble(t, 3, 0)
	e.start(2, 3)
	e.settle()
	e.propose(3, "a", "b")
	e.start(1)
	e.settle()
	require.Equal(t, "LEADERINFO, accepted=1, DIFF, PROPOSE, NEWLEADER, append 2, current=1, UPTODATE", e.member(1).told())
	e.requireApplied("a b", 1)
}

func TestTruncDropsWhatOnlyTheOldLeaderLogged(t *testing.T) {
	e := running(t, 3)
	e.propose(3, "a")
	e.stall(3, 1)
	e.stall(3, 2)
	e.propose(3, "alone")
	e.crash(3)
	e.settle()
	e.propose(2, "b")
	e.start(3)
	e.settle()
	require.Equal(t, "LEADERINFO, accepted=2, TRUNC, PROPOSE, NEWLEADER, truncate, append 1, current=2, UPTODATE", e.member(3).told())
	e.requireApplied("a b", 1, 2, 3)
	require.Equal(t, e.member(2).disk.Log, e.member(3).disk.Log)
}

func TestSnapServesAFollowerBehindTheRecentLog(t *testing.T) {
	e := running(t, 3, shortMemory)
	e.crash(1)
	e.propose(3, "a", "b", "c")
	e.start(1)
	e.settle()
	require.Equal(t, "LEADERINFO, SNAP, CHUNK, CHUNK, SNAPEND, NEWLEADER, install, current=1, UPTODATE, COMMIT", e.member(1).told())
	e.propose(3, "d")
	e.requireApplied("a b c d", 1)
}

func TestBrokenSnapChangesNothing(t *testing.T) {
	e := running(t, 3, shortMemory)
	e.propose(3, "a")
	e.cut(1, 3)
	e.propose(3, "b", "c", "d")
	e.link(1, 3)
	e.until(func() bool { return slices.Contains(e.member(1).story, "CHUNK") })
	e.cut(1, 3)
	e.settle()
	e.requireApplied("a", 1)
	e.link(1, 3)
	e.settle()
	e.requireApplied("a b c d", 1)
}

func TestHistoryThatTheEnsembleLostStaysOut(t *testing.T) {
	e := running(t, 3)
	e.propose(3, "a", "b")
	e.cut(1, 3)
	e.cut(1, 2)
	e.crash(2, 3)
	for _, m := range e.members[1:] {
		m.disk.Log = m.disk.Log[:1]
	}
	e.start(2, 3)
	e.cut(1, 3)
	e.cut(1, 2)
	e.settle()
	e.propose(3, "c")
	e.link(1, 3)
	e.settle()
	require.Equal(t, []int{0, 3, 3}, e.leaders())
	e.requireApplied("a b", 1)
	e.requireApplied("a c", 2, 3)
}

// A proposal arrives at each step of each kind of catch-up.
func TestProposalsDuringCatchUpArriveOnce(t *testing.T) {
	for name, tune := range map[string]func(*Config){"diff": func(c *Config) { c.ChunkBytes = 4 }, "snap": shortMemory} {
		t.Run(name, func(t *testing.T) {
			e := running(t, 3, tune)
			e.crash(1)
			want := strings.Fields("a b c d e f")
			e.propose(3, want...)
			e.start(1)
			for i := 0; e.member(1).leader == 0; i++ {
				if i < 60 {
					want = append(want, fmt.Sprint(i))
					e.member(3).node.Propose([]byte(want[len(want)-1]))
				}
				for range 8 {
					e.step()
				}
				require.Less(t, i, 1000)
			}
			e.settle()
			e.requireApplied(strings.Join(want, " "), 1, 2, 3)
		})
	}
}

// The laggard and its leader die at each step of a catch-up. Whoever leads next must have the write.
func TestCrashAtAnyStepOfCatchUpLosesNothing(t *testing.T) {
	for _, tune := range []func(*Config){func(*Config) {}, shortMemory} {
		for steps, more := 0, true; more; steps++ {
			e := running(t, 3, tune)
			e.crash(1)
			e.propose(3, "a", "b", "c")
			e.crash(2, 3)
			e.start(1, 3)
			for range steps {
				more = e.step()
			}
			e.crash(1, 3)
			e.start(1, 2)
			e.wait(200 * time.Millisecond)
			e.requireApplied("a b c", 1, 2)
		}
	}
}
