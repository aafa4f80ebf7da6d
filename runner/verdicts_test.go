package runner

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
)

func TestTheSummarySaysWhatARunProved(t *testing.T) {
	for file, want := range map[string]struct {
		verdict checker.Verdict
		says    string
	}{
		"no-quorum-for-the-whole-run.unknown":      {checker.Unknown, "had no write acknowledged between the first fault"},
		"clients-finish-before-the-faults.unknown": {checker.Unknown, "had no write acknowledged between the first fault"},
		"trigger-that-never-fires":                 {checker.Valid, "no power-loss happened (its trigger never fired)"},
		"long-sessions.valid":                      {checker.Valid, "not exercised"},
	} {
		t.Run(file, func(t *testing.T) {
			r := simulate(t, loaded(t, "testdata/verdicts/"+file+".yaml"), 1).Result
			var summary strings.Builder
			require.NoError(t, report.Summary(&summary, r, nil))
			require.Equal(t, want.verdict, r.Verdict, summary.String())
			require.Contains(t, summary.String(), want.says)
		})
	}
}

func TestCorruptionExcusesNothingOnceTheServerHasServedAgain(t *testing.T) {
	r := simulate(t, loaded(t, "testdata/verdicts/full-disk-long-after-corruption.yaml"), 1).Result
	require.Equal(t, checker.Valid, r.Verdict)
	var kinds []string
	for _, f := range slices.DeleteFunc(r.Faults, func(f result.Fault) bool { return !f.TookEffect }) {
		kinds = append(kinds, f.Kind)
	}
	require.Equal(t, []string{"corrupt", "disk-full"}, kinds)
}

func TestWaitsFollowTheSessionTimeoutThatWasGranted(t *testing.T) {
	s := loaded(t, "testdata/verdicts/long-sessions.valid.yaml").Clone()
	s.Config = map[string]string{"tickTime": "1000", "minSessionTimeout": "900000", "maxSessionTimeout": "900000"}
	r := simulate(t, s, 1).Result
	require.Equal(t, checker.Valid, r.Verdict, "%+v", r.Report)
	require.Greater(t, r.Seconds, 900.0, "no holder died")
}

func TestAHistoryOfAnUnknownWorkloadIsNeverValid(t *testing.T) {
	h, err := simulate(t, loaded(t, "testdata/verdicts/long-sessions.valid.yaml"), 1).History()
	require.NoError(t, err)
	h.Header.Workloads[0].Kind = "somebody-elses"
	require.Equal(t, checker.Unknown, Judge(h).Verdict)
}

func TestAFaultThatWasNeverDueIsStillPlanned(t *testing.T) {
	s := loaded(t, "testdata/verdicts/clients-finish-before-the-faults.unknown.yaml").Clone()
	s.Duration = 5 * time.Second
	r := simulate(t, s, 1).Result
	require.Equal(t, checker.Unknown, r.Verdict)
	require.Len(t, r.Faults, 2)
	require.Equal(t, "the run ended before it was due", r.Faults[0].Evidence)
}
