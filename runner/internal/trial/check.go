package trial

import (
	"fmt"
	"os"
	"slices"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/workloads"
)

// Check is runner.Check.
func Check(path string) (*result.Run, error) {
	file := path
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		file = folder.FindHistory(path)
	}
	reader, err := history.Open(file)
	if err != nil {
		return nil, input.Errorf("%w", err)
	}
	defer reader.Close()
	j := newJudge(reader.Header())
	if err := reader.Each(j.add); err != nil {
		return nil, input.Errorf("%w", err)
	}
	r := j.finish()
	doubtStrangers(r, reader.Header().Workloads)
	// The saved result only says what was run. A harness that was killed leaves none.
	if saved, err := result.ReadRun(path); err == nil {
		r.Scenario, r.On, r.Server, r.ServerVersion, r.Seed = saved.Scenario, saved.On, saved.Server, saved.ServerVersion, saved.Seed
		r.Interrupted, r.FailFast, r.Dir, r.Replay = saved.Interrupted, saved.FailFast, saved.Dir, saved.Replay
	}
	return r, nil
}

// doubtStrangers withholds a pass if a workload is another module's, as its checks may have failed the run.
func doubtStrangers(r *result.Run, all []history.Workload) {
	for _, w := range all {
		if slices.ContainsFunc(workloads.Kinds(), func(kind workloads.Kind) bool { return kind.Name == w.Kind }) {
			continue
		}
		r.Checks = append(r.Checks, checker.CheckResult{Name: "workloads", Verdict: checker.Unknown,
			Reason: fmt.Sprintf("this program lacks the workload %q and its checks: use the zabotage that made the run", w.Kind)})
		if r.Verdict == checker.Valid {
			r.Verdict = checker.Unknown
		}
		return
	}
}
