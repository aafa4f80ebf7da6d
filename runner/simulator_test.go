package runner

import (
	"bytes"
	"crypto/sha256"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/replay"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

func simulate(tb testing.TB, s *scenario.Scenario, seed uint64) *trial.Outcome {
	tb.Helper()
	o, err := trial.Execute(tb.Context(), s.Drawn(seed), trial.Settings{Options: trial.Options{On: Sim, Server: trial.OwnServer}})
	require.NoError(tb, err)
	return o
}

func loaded(tb testing.TB, name string) *scenario.Scenario {
	tb.Helper()
	s, err := scenario.Load(name)
	require.NoError(tb, err)
	return s
}

func TestASeedGivesTheSameHistoryOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	swarm := loaded(t, "swarm")
	digest := func(seed uint64, cores int) [sha256.Size]byte {
		runtime.GOMAXPROCS(cores)
		var text bytes.Buffer
		h, err := simulate(t, swarm, seed).History()
		require.NoError(t, err)
		require.NoError(t, history.Write(&text, h))
		return sha256.Sum256(text.Bytes())
	}
	seen := map[[sha256.Size]byte]bool{}
	for seed := range uint64(20) {
		first := digest(seed, 1)
		require.Equal(t, first, digest(seed, 4), "seed %d", seed)
		seen[first] = true
	}
	require.Len(t, seen, 20)
}

// This is a slice of `make swarm`.
func TestZabdSurvivesSwarm(t *testing.T) {
	c, err := Campaign(t.Context(), []*scenario.Scenario{loaded(t, "swarm")}, CampaignOptions{
		On: Sim, Out: t.TempDir(), Seeds: result.Seeds{First: 1, Last: 100},
	})
	require.NoError(t, err)
	require.Empty(t, c.Failures)
	require.Empty(t, c.Broken)
	require.LessOrEqual(t, c.Unknown, 2, c.Undecided)
	for _, path := range []string{"catching up by TRUNC", "catching up by SNAP", "dropped a torn log tail", "session expired"} {
		require.Positive(t, c.RarePaths[path], path)
	}
}

func TestPowerLossLosesWritesOnlyWithoutFsyncAndThatShrinks(t *testing.T) {
	s := loaded(t, "testdata/no-fsync.yaml")
	failed, err := Run(t.Context(), s, Options{On: Sim, Seed: new(uint64(1)), Out: t.TempDir()})
	require.NoError(t, err)
	require.Equal(t, "lost-write", failed.Violations[0].Rule)
	require.GreaterOrEqual(t, len(failed.Faults), 30)

	small, err := Shrink(t.Context(), failed.Dir, ShrinkOptions{Out: t.TempDir(), For: time.Hour})
	require.NoError(t, err)
	require.True(t, (&replay.Saved{Rule: "lost-write"}).CameBack(&trial.Outcome{Result: small}))
	require.LessOrEqual(t, len(small.Faults), 3)
	require.LessOrEqual(t, small.Operations.OK+small.Operations.Failed+small.Operations.Unknown, 50)
	t.Log(small.Notes)

	// The shrunk scenario is a regression test: it passes once the cause is gone.
	fixed := loaded(t, filepath.Join(small.Dir, folder.ScenarioFile))
	fixed.Config["forceSync"] = "yes"
	require.Equal(t, checker.Valid, simulate(t, fixed, small.Seed).Result.Verdict)

	s.Config["forceSync"] = "yes"
	require.Equal(t, checker.Valid, simulate(t, s, 1).Result.Verdict)
}

// BenchmarkSimulator reports how many times faster than real time whole runs go, checks included.
func BenchmarkSimulator(b *testing.B) {
	for _, name := range []string{"default", "swarm"} {
		b.Run(name, func(b *testing.B) {
			defer trial.SpareHeap(1)()
			s := loaded(b, name)
			var all result.Campaign
			for b.Loop() {
				all.Add(simulate(b, s, uint64(all.Runs)).Result, "")
			}
			require.Zero(b, all.Invalid)
			faults := 0
			for _, count := range all.Faults {
				faults += count.Applied
			}
			b.ReportMetric(all.RunSeconds/b.Elapsed().Seconds(), "x-real-time")
			b.ReportMetric(float64(all.Operations.OK+all.Operations.Failed+all.Operations.Unknown)/float64(all.Runs), "operations/run")
			b.ReportMetric(float64(faults)/float64(all.Runs), "faults/run")
		})
	}
}

// BenchmarkCampaignScaling reports how many more seeds two cores run than one does, in turns.
func BenchmarkCampaignScaling(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	swarm := []*scenario.Scenario{loaded(b, "swarm")}
	seconds := map[int]float64{}
	for b.Loop() {
		for _, cores := range []int{1, 2} {
			runtime.GOMAXPROCS(cores)
			c, err := Campaign(b.Context(), swarm, CampaignOptions{On: Sim, Out: b.TempDir(), Seeds: result.Seeds{First: 1, Last: 200}})
			require.NoError(b, err)
			seconds[cores] += c.Seconds
		}
	}
	b.ReportMetric(seconds[1]/seconds[2], "x-one-core")
}
