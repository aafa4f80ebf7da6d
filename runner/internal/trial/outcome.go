package trial

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/scenario"
)

// Outcome is a judged run, held in memory.
type Outcome struct {
	Result   *result.Run
	History  *history.History
	Scenario *scenario.Scenario
	// logs is a function because the simulator formats them only on demand, and most of a campaign's runs are never saved.
	logs func() map[int][]cluster.LogLine
	// script is how far the faults got.
	script nemesis.Outcome
	// commandOutput is the end of what Options.Exec printed.
	commandOutput []byte
}

// Note adds a sentence to the result.
func (o *Outcome) Note(format string, args ...any) {
	o.Result.Notes = append(o.Result.Notes, fmt.Sprintf(format, args...))
}

// Save writes a whole run folder at out or, if that is empty, at a new place under zabotage-runs.
func (o *Outcome) Save(out string) error {
	dir, err := folder.MakeRun(out, o.Scenario)
	if err != nil {
		return err
	}
	if err := folder.WriteHistory(dir, o.History); err != nil {
		return err
	}
	return o.saveVerdict(dir)
}

// saveVerdict adds all but the scenario and the history to the folder.
func (o *Outcome) saveVerdict(dir string) error {
	logs := o.logs()
	err := errors.Join(o.Result.Write(dir), folder.WriteLogs(dir, logs))
	if len(o.commandOutput) > 0 {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, folder.Logs, folder.CommandLog), o.commandOutput, 0o644))
	}
	return errors.Join(err, report.WriteRun(dir, o.Result, o.History, logs))
}
