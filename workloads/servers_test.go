package workloads_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/workloads"
)

// Apache is the control: a workload or a check that asks more than ZooKeeper promises fails here.
func TestEveryWorkloadOnRealServersThroughAFailover(t *testing.T) {
	const realTick = 250 * time.Millisecond
	options := loopback.Options{Config: map[string]string{"tickTime": "250", "initLimit": "120", "syncLimit": "40", "extendedTypesEnabled": "true"}}
	for name, start := range map[string]func(*testing.T) *loopback.Ensemble{
		"zabd": func(t *testing.T) *loopback.Ensemble { return ensemble.Zabd(t, options) },
		"apache": func(t *testing.T) *loopback.Ensemble {
			return ensemble.Apache(t, options, "-Dznode.container.checkIntervalMs=500")
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, s, specs := start(t), sched.Real(), everyKind()
			if name == "apache" { // sweep is there to show a bug of its reaper
				specs = slices.DeleteFunc(specs, func(spec workloads.Spec) bool { return spec.Kind == "sweep" })
			}
			for i := range specs {
				specs[i].Clients, specs[i].Rate = 3, 15
			}
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			recorder := history.NewRecorder(history.RecorderOptions{Now: s.Now, Keep: true, Header: history.Header{
				Nodes: len(e.IDs()), Tick: realTick, Workloads: workloads.Describe(specs), Claims: claimsOf[name],
			}})
			running, err := workloads.Start(ctx, workloads.Env{Scheduler: s, Addresses: e.Addresses(), Recorder: recorder, Seed: 1, Tick: realTick, Claims: claimsOf[name]}, specs)
			require.NoError(t, err)
			defer running.Abort()
			work := func() {
				before, _, _ := recorder.Counts()
				for ok := before; ok < before+1500; ok, _, _ = recorder.Counts() {
					require.NoError(t, s.Sleep(ctx, realTick))
				}
			}

			work()
			leader, err := e.AwaitLeader(ctx)
			require.NoError(t, err)
			fault := recorder.FaultStarted(history.Fault{Kind: "crash", Nodes: []int{leader}})
			e.Kill(leader)
			work()
			require.NoError(t, e.Launch(leader))
			recorder.FaultEnded(fault, true, "killed")
			_, err = e.AwaitLeader(ctx)
			require.NoError(t, err)
			recorder.Healed()
			require.NoError(t, running.Finish(ctx))
			require.NoError(t, recorder.Close(true))

			// A loaded machine may leave a rule about timing undecided, but cannot break one.
			report := runner.Judge(recorder.History())
			if len(report.Violations) > 0 {
				t.Fatalf("%+v\nThe history is in %s", report.Violations, keep(t, recorder.History()))
			}
			t.Logf("%s: %+v", report.Verdict, report.Checks)
		})
	}
}

// keep saves a history that cannot be replayed.
func keep(t *testing.T, h *history.History) string {
	file, err := os.CreateTemp("", "history-*.jsonl")
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, history.Write(file, h))
	return file.Name()
}

var claimsOf = map[string][]string{
	"zabd": {history.StrictSync, history.IndependentModes, history.ExistsNeedsRead, history.EventsCarryZxid, history.OrderedACLs, history.ExactReaping},
}
