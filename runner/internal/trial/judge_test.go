package trial

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/workloads"
)

func brokenCheck(*checker.Evidence) checker.Finding { panic("a slip in the check") }

func init() {
	idle := workloads.RunFunc(func(context.Context, *workloads.Worker) {})
	workloads.Register(workloads.Kind{
		Name: "badly-checked", Clients: 1, Rate: 1, New: func(workloads.Setup) workloads.Workload { return idle },
		Checks: []checker.Check{{Name: "broken", Run: brokenCheck}},
	})
}

func TestACheckThatPanicsLeavesItsStackInTheResult(t *testing.T) {
	s := shortRun(t, "")
	s.Workloads[0].Kind = "badly-checked"
	o, err := Execute(t.Context(), s.Drawn(1), Settings{Options: Options{On: Sim}})
	require.NoError(t, err)
	name, reason := o.Result.Cause()
	assert.Equal(t, "broken", name)
	assert.Contains(t, reason, "a slip in the check")
	assert.Contains(t, reason, "trial.brokenCheck")
}

func TestAJudgeThatPanicsStillGivesWhatItHadFound(t *testing.T) {
	crashing := newTrial(shortRun(t, ""), Settings{})
	crashing.judge = newJudge(history.Header{})
	crashing.judge.broken.Store(&checker.Violation{Rule: "lost-write"})
	crashing.observe(history.Record{Type: history.ReplyRecord}) // with no operation
	r := crashing.verdict()
	assert.Equal(t, checker.Invalid, r.Verdict)
	assert.Contains(t, r.Checks[0].Reason, "trial.(*judge).add")
}
