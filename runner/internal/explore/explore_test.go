package explore

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/trial"
)

func TestAPatternMatchesFilesOfOneKind(t *testing.T) {
	for _, c := range []struct{ seen, like, unlike string }{
		{"log.100000001", "log.2000000af", "log.2000000af.tmp"},
		{"snapshot.0.tmp", "snapshot.1f.tmp", "snapshot.1f"},
		{"currentEpoch", "currentEpoch", "currentEpoch.tmp"},
		{"0000000000000000-0000000000000000.wal", "0000000000000001-00000000000000a3.wal", "0.tmp"},
		{"a[1]", "a[1]", "a1"},
	} {
		matches := func(name string) bool {
			matched, err := path.Match(pattern(c.seen), name)
			require.NoError(t, err)
			return matched
		}
		assert.True(t, matches(c.seen) && matches(c.like), c.seen)
		assert.False(t, matches(c.unlike), c.seen)
	}
}

func TestRepeatsAreStepsOfTheirOwnOnlyBeforeTheServerServes(t *testing.T) {
	write, sync := cluster.Step{File: "log.1", Action: cluster.FileWritten}, cluster.Step{File: "log.1", Action: cluster.FileSynced}
	seen := &trace{seen: map[int][]sighting{}}
	for i, s := range []cluster.Step{sync, write, write, sync, {Event: cluster.Serving}, write, sync} {
		seen.add(time.Duration(i)*time.Second, 1, s)
	}
	taken := seen.stepsOf(1, 1, 9, false)
	require.Len(t, taken, 4)
	assert.Equal(t, 1, taken[1].trigger.Skip)
	assert.Equal(t, taken[1].trigger, taken[3].cached, "a kill leaves the last write")
	assert.Equal(t, taken[2].trigger, taken[3].durable, "a loss of power leaves the last sync")
}

func TestDeathsAreToldApartByTheirLastWords(t *testing.T) {
	died := func(words string) string {
		return circumstance(&result.Run{Report: checker.Report{Violations: []checker.Violation{{Rule: history.ServerDied, Message: words}}}}, crashes)
	}
	const trace = "[main] ERROR Peer - Unable to load\n%s\n\tat a.Thread.handleException(Thread.java:1)\n[main] ERROR Main - Exiting\n" +
		"java.lang.RuntimeException: Unable to run\nCaused by: %[1]s\n\t... 4 more\n[main] ERROR Utils - Exiting JVM with code 1"
	for words, want := range map[string]string{
		fmt.Sprintf(trace, "java.io.IOException: epoch 2 is older than 0x300000001"): "IOException: epoch N is older than N",
		fmt.Sprintf(trace, "java.io.IOException: a new epoch, a, is old"):            "IOException: a new epoch, N, is old",
		fmt.Sprintf(trace, "java.io.EOFException"):                                   "EOFException",
		"INFO up\nERROR Learner - Cannot truncate 0x1f\nERROR Exiting":               "ERROR Learner - Cannot truncate N",
		"panic: index 7\n\ngoroutine 1":                                              "panic: index N",
		"INFO up":                                                                    "after a crash",
	} {
		assert.Equal(t, want, died(words))
	}
}

// follow plays a guide's first runs in the simulator, and returns those that count.
func follow(t *testing.T, o Options, runs uint64) (g *guide, outcomes []*trial.Outcome) {
	t.Helper()
	base := baseOf(o)
	settings, err := trial.Options{On: trial.Sim}.Resolve(base)
	require.NoError(t, err)
	g, err = newGuide(base, o)
	require.NoError(t, err)
	g.perRun = 2
	for seed := range runs {
		plan := g.Next(seed)
		settings.Trace = plan.Trace
		outcome, err := trial.Execute(t.Context(), plan.Scenario.Drawn(seed), settings)
		require.NoError(t, err)
		if plan.Ended(outcome) {
			outcomes = append(outcomes, outcome)
		}
	}
	return g, outcomes
}

func TestEverySituationIsLearntAndZabdSurvivesTheFirstStrikes(t *testing.T) {
	g, outcomes := follow(t, Options{}, 55)
	for _, o := range outcomes {
		assert.Empty(t, o.Result.Violations, "seed %d", o.Result.Seed)
		for _, way := range []string{"TRUNC", "SNAP"} {
			if story := o.Scenario.Description; strings.HasPrefix(story, "Watches") && strings.Contains(story, way) {
				assert.Contains(t, fmt.Sprint(o.Result.RarePaths), way, story)
			}
		}
	}
	learnt, landed := map[string]bool{}, 0
	for _, row := range g.Coverage() {
		require.NotEmpty(t, row.Step, row.Situation)
		learnt[row.Step] = true
		for _, episodes := range row.Faults {
			landed += episodes
		}
	}
	assert.Greater(t, landed, 40)
	for _, event := range []cluster.Event{cluster.CatchUpStarted, cluster.SnapshotStored, cluster.BecameLeader} {
		assert.Contains(t, learnt, string(event))
	}
}

func TestWithoutFsyncItFindsLostWrites(t *testing.T) {
	o := Options{Config: map[string]string{"forceSync": "no"}, Without: []nemesis.Kind{nemesis.DiskError, nemesis.DiskSlow}}
	o.On, o.Out, o.FailFast, o.Jobs = trial.Sim, t.TempDir(), true, 1
	c, err := Run(t.Context(), o)
	require.NoError(t, err)
	require.NotEmpty(t, c.Failures)
	assert.FileExists(t, path.Join(c.Dir, c.Failures[0].Shortest.Dir, "scenario.yaml"))
	assert.NotEmpty(t, c.Explored)
}

func TestShardsShareNoStrike(t *testing.T) {
	owners := map[[3]string]int{}
	for shard := range 2 {
		g, _ := follow(t, Options{Shard: shard, Shards: 2}, 2)
		require.NotEmpty(t, g.strikes)
		for _, k := range g.strikes {
			owners[[3]string{k.situation.name, k.step.trigger.String(), k.blow.name}]++
		}
	}
	for strike, count := range owners {
		assert.Equal(t, 1, count, strike)
	}
}
