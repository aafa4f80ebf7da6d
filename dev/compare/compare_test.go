package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
)

func TestTheTableHasMediansRatiosAndVerdicts(t *testing.T) {
	var all results
	rate, cost := row{"Rate", perSecond, 3}, row{"Cost", " ms", 0.5}
	for _, value := range []float64{90_000, 10, 70_000} {
		all.add(rate, "zabd", value)
		all.add(rate, "apache", 20_000)
		all.add(cost, "zabd", 0.75)
	}
	all.add(cost, "apache", 1)
	var table strings.Builder
	(&plan{rounds: 3}).writeTable(&table, &all)
	require.Contains(t, table.String(), "| Rate | 20,000/s | 70,000/s | 3.50 | at least 3: met |\n")
	require.Contains(t, table.String(), "| Cost | 1.00 ms (1 of 3 rounds) | 0.750 ms | 0.750 | at most 0.5: **missed** |\n")
}

func TestEveryStageRunsInMiniature(t *testing.T) {
	testenv.File(t, "/proc/self/stat", "linux-image")
	p, err := parseFlags([]string{"-servers=zabd", "-rounds=1", "-shrink=100", "-duration=100ms", "-warm-up=0", "-set=snapCount=4000", "-dir=" + t.TempDir()})
	require.NoError(t, err)
	p.contenders[0].server = ensemble.ZabdCommand(t)
	all, err := p.run(t.Context())
	require.NoError(t, err)
	goals := 0
	for _, r := range all.rows {
		if r.goal > 0 {
			goals++
		}
	}
	require.Equal(t, 9, goals)
}
