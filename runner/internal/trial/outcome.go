package trial

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/account"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/scenario"
)

// Outcome is a judged run.
type Outcome struct {
	Result   *result.Run
	Scenario *scenario.Scenario
	header   history.Header
	// A live run has a folder and a digest, and any other has kept its records.
	dir    string
	digest *report.Digest
	kept   records
	// logs returns the lines that are not in the folder yet. The simulator
	// formats them only on demand, and most of a campaign's runs are never saved.
	logs func(node int) []cluster.LogLine
	// data, which only a failed run has, returns the nodes' files.
	data func() []packedData
	// script is how far the faults got.
	script nemesis.Outcome
	// outputs holds the end of what the user's programs printed, by the name of its log.
	outputs map[string][]byte
}

// Note adds a sentence to the result.
func (o *Outcome) Note(format string, args ...any) {
	o.Result.Notes = append(o.Result.Notes, fmt.Sprintf(format, args...))
}

func (o *Outcome) records(use func(history.Record)) error {
	if o.kept == nil {
		return report.RecordsIn(folder.FindHistory(o.dir))(use)
	}
	for r := range o.kept.all {
		use(r)
	}
	return nil
}

// History puts the whole history together.
func (o *Outcome) History() (*history.History, error) {
	h := &history.History{Header: o.header}
	return h, o.records(h.Append)
}

// Conclude saves the outcome, if there is one, and returns its result whatever else went wrong.
func (o *Outcome) Conclude(opts Settings, err error) (*result.Run, error) {
	if o == nil {
		return nil, err
	}
	if opts.Inspect != nil {
		h, readErr := o.History()
		opts.Inspect(h)
		err = errors.Join(err, readErr)
	}
	if saveErr := o.Save(opts.Out); saveErr != nil {
		o.Note("The run's folder is incomplete.")
		err = errors.Join(err, fmt.Errorf("save the run: %w", saveErr))
	}
	return o.Result, err
}

// Save completes a live run's folder. Any other run gets one at out or, if that is empty, at a new place under zabotage-runs.
func (o *Outcome) Save(out string) (err error) {
	defer survive(&err)
	if o.dir == "" {
		if err := o.saveRecords(out); err != nil {
			return err
		}
	}
	err = cmp.Or(o.saveLogs(), o.saveData(), o.explain(), o.Result.Write(o.dir))
	for name, text := range o.outputs {
		err = cmp.Or(err, os.WriteFile(filepath.Join(o.dir, folder.Logs, name), text, 0o644))
	}
	return cmp.Or(err, report.WriteRun(o.dir, o.Result, o.digest, o.records, folder.ReadLogs(o.dir, o.Scenario.Nodes)))
}

// explain needs the logs to be in the folder.
func (o *Outcome) explain() (err error) {
	defer survive(&err)
	o.Result.Description = o.Scenario.Description
	o.Result.Account = account.Of(o.Result, o.records, folder.ReadLogs(o.dir, o.Scenario.Nodes))
	return nil
}

func (o *Outcome) saveRecords(out string) (err error) {
	if o.dir, err = folder.MakeRun(out, o.Scenario); err != nil {
		return err
	}
	file, err := folder.CreateHistory(o.dir, func(error) {})
	if err != nil {
		return err
	}
	w := history.NewWriter(file, o.header)
	o.digest = report.NewDigest(o.header)
	for r := range o.kept.all {
		w.Add(r)
		o.digest.Add(r)
	}
	return cmp.Or(w.Flush(), file.Close())
}

func (o *Outcome) saveLogs() (err error) {
	for node := 1; node <= o.Scenario.Nodes; node++ {
		err = cmp.Or(err, folder.AppendLog(o.dir, node, o.logs(node)))
	}
	return err
}
