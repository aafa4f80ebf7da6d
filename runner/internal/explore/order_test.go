package explore

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
)

// taught returns a guide that has seen the same renames in every situation.
func taught(t *testing.T, files ...string) *guide {
	t.Helper()
	g, err := newGuide(baseOf(Options{}), Options{})
	require.NoError(t, err)
	for _, in := range g.situations {
		for _, file := range files {
			renamed := nemesis.Trigger{File: file, Action: cluster.FileRenamed}
			g.add(in, []*step{{renamed, renamed, renamed}})
		}
	}
	return g
}

func dealCrashes(g *guide, count int) (dealt []episode) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range count {
		k, _ := g.choose(g.strikes, crashes, nil, rng)
		dealt = append(dealt, g.plan(k, rng))
	}
	return dealt
}

func TestEachStepMeetsEachCrashBeforeAnyPairIsRepeated(t *testing.T) {
	pairs := map[state]bool{}
	for _, e := range dealCrashes(taught(t, "a", "b", "c", "d"), 8) {
		pairs[e.anywhere()] = true
		assert.True(t, e.situation.bare, e.situation.name)
	}
	assert.Len(t, pairs, 8)
}

// fatal is a run that ended with a dead server, after playing some episodes.
func fatal(played []episode) *result.Run {
	r := &result.Run{Report: checker.Report{Verdict: checker.Invalid, Violations: []checker.Violation{{Rule: history.ServerDied, Message: "panic: no"}}}}
	for _, e := range played {
		r.Faults = append(r.Faults, result.Fault{Nodes: []int{1}, Detail: "on " + e.step.trigger.String() + " at node 1"})
	}
	return r
}

func TestEpisodesThatAFailureCutOffComeUpAgain(t *testing.T) {
	g := taught(t, "a", "b")
	dealt := dealCrashes(g, 4)
	g.review(dealt, fatal(dealt[:2]), &trace{})
	for i, e := range dealt {
		assert.Equal(t, i < 2, len(g.dealt[e.strike]) > 0, i)
		assert.Equal(t, i < 2, g.alike[e.state()] > 0, i)
		assert.Zero(t, g.missed[e.strike], i)
	}
	require.Len(t, g.suspects, 1)
	assert.Equal(t, dealt[:2], g.suspects[0].episodes)
}

func TestADeathThatHasItsShortScenarioIsNotLookedIntoAgain(t *testing.T) {
	g := taught(t, "a", "b")
	dealt := dealCrashes(g, 3)
	g.review(dealt[:1], fatal(dealt[:1]), &trace{})
	g.review(dealt[1:], fatal(dealt[1:]), &trace{})
	assert.Empty(t, g.suspects)
	assert.Equal(t, map[state]bool{dealt[0].anywhere(): true, dealt[2].anywhere(): true}, g.spent)
}
