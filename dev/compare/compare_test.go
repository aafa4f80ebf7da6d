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

func TestABaselineTakesTurnsAndGetsATableOfItsOwn(t *testing.T) {
	p, err := parseFlags([]string{"-servers=zabd", "-rounds=1", "-baseline=" + ensemble.ZabdCommand(t).Command[0]})
	require.NoError(t, err)
	require.Equal(t, []string{"baseline", "zabd", "baseline"}, []string{p.order(1)[0].name, p.order(2)[0].name, p.order(2)[1].name})

	var all results
	for _, r := range []row{{"Rate", perSecond, 3}, {"Cost", " ms", 0.5}} {
		all.add(r, "baseline", 100)
		all.add(r, "zabd", 80)
	}
	var table strings.Builder
	p.writeTable(&table, &all)
	require.Contains(t, table.String(), "| Rate | 100/s | 80.0/s | 0.800 | **20% worse** |\n| Cost | 100 ms | 80.0 ms | 0.800 |  |\n")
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
