package frames

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/scenario"
)

var (
	seeds   = flag.Uint64("seeds", 2, "how many simulated runs to mutate")
	first   = flag.Uint64("seed", 1, "the first seed, of the runs and of the changes")
	mutants = flag.Int("mutants", 60, "how many changes to try on each history")
	only    = flag.String("only", "", "try only the changes whose names match this `expression`, such as event")
	file    = flag.String("history", "testdata/apache-3.8.jsonl.zst", "a recorded `history` to mutate")
)

func eachSimulated(t *testing.T, use func(seed uint64, h *history.History)) {
	swarm, err := scenario.Load("swarm")
	require.NoError(t, err)
	for seed := *first; seed < *first+*seeds; seed++ {
		var h *history.History
		_, err := runner.Run(t.Context(), swarm, runner.Options{On: runner.Sim, Seed: &seed, Out: t.TempDir(), Inspect: func(run *history.History) { h = run }})
		require.NoError(t, err)
		use(seed, h)
	}
}

func TestAChangedSimulatedHistoryIsInvalidOrLegal(t *testing.T) {
	outcomes := map[string]int{}
	eachSimulated(t, func(seed uint64, h *history.History) { try(t, h, seed, outcomes) })
	logOutcomes(t, outcomes)
}

func TestAChangedHistoryOfApacheIsInvalidOrLegal(t *testing.T) {
	h, err := history.ReadFile(*file)
	require.NoError(t, err)
	outcomes := map[string]int{}
	try(t, h, *first, outcomes)
	logOutcomes(t, outcomes)
}

// try judges mutants by the built-in checks alone, and counts them by their first rule or their reason for being legal.
func try(t *testing.T, valid *history.History, seed uint64, outcomes map[string]int) {
	facts := learn(valid)
	if facts.report.Verdict == checker.Unknown {
		return // a run may prove too little
	}
	require.Equal(t, checker.Valid, facts.report.Verdict, "seed %d", seed)
	wanted, err := regexp.Compile(*only)
	require.NoError(t, err)
	for i := range *mutants {
		m := mutate(valid, rand.New(rand.NewPCG(seed, uint64(i))))
		if !wanted.MatchString(m.change) {
			continue
		}
		report := checker.Judge(m.History, checker.Options{})
		if report.Verdict == checker.Invalid {
			outcomes["invalid: "+report.Violations[0].Rule]++
			continue
		}
		c := survivor{m, facts, report}
		if entry := slices.IndexFunc(legal, func(l legalChange) bool { return l.covers(c) }); entry >= 0 {
			outcomes["legal: "+legal[entry].reason]++
			continue
		}
		t.Errorf("seed %d, mutant %d is %s: %s", seed, i, report.Verdict, m.describe())
	}
}

func (m *mutant) describe() string {
	switch {
	case m.conn != nil:
		return fmt.Sprintf("%s of %+v", m.change, *m.conn)
	case m.next != frame{}:
		return fmt.Sprintf("%s of %v with %v", m.change, m.frame, m.next)
	case m.op != nil:
		return fmt.Sprintf("%s of %v; now %v", m.change, m.frame, &m.Ops[m.op.ID])
	}
	if i := slices.IndexFunc(m.Events, func(e history.Event) bool { return e.Seq == m.event.Seq }); i >= 0 {
		return fmt.Sprintf("%s of %v; now %+v", m.change, m.frame, m.Events[i].Event)
	}
	return fmt.Sprintf("%s of %v", m.change, m.frame)
}

func logOutcomes(t *testing.T, outcomes map[string]int) {
	require.NotEmpty(t, outcomes)
	for _, outcome := range slices.SortedFunc(maps.Keys(outcomes), cmp.Compare) {
		t.Logf("%6d %s", outcomes[outcome], outcome)
	}
}
