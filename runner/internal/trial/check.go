package trial

import (
	"os"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/account"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/input"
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
	// The saved result only says what was run. A harness that was killed leaves none.
	if saved, err := result.ReadRun(path); err == nil {
		r.Scenario, r.On, r.Server, r.ServerVersion, r.Seed = saved.Scenario, saved.On, saved.Server, saved.ServerVersion, saved.Seed
		r.Interrupted, r.FailFast, r.Dir, r.Replay = saved.Interrupted, saved.FailFast, saved.Dir, saved.Replay
		if r.Description = saved.Description; saved.Account != nil {
			r.Account = account.Of(r, report.RecordsIn(file), folder.ReadLogs(path, r.Nodes))
		}
	}
	return r, nil
}
