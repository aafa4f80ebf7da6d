//go:build unix

package runner

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/scenario"
)

// BenchmarkLongRun reports how many times faster than real time a long run goes with its files written, by processor time.
func BenchmarkLongRun(b *testing.B) {
	s, err := scenario.Overrides{Duration: 600 * time.Second}.Load("default")
	require.NoError(b, err)
	simulated, began := 0.0, processorSeconds(b)
	for b.Loop() {
		r, err := Run(b.Context(), s, Options{On: Sim, Seed: new(uint64(1)), Out: b.TempDir()})
		require.NoError(b, err)
		require.Equal(b, checker.Valid, r.Verdict)
		simulated += r.Seconds
	}
	b.ReportMetric(simulated/(processorSeconds(b)-began), "x-real-time")
}

func processorSeconds(b *testing.B) float64 {
	var used syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano()).Seconds()
}
