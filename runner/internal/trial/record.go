package trial

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/workloads"
)

// record starts the history. That waits for a leader, as only a running server can say what it promises.
//
// A simulated history is built in memory. A real one goes only to a file, so that
// it outlives a killed harness, and memory does not grow while the servers run.
func (t *trial) record() (err error) {
	t.server = t.cluster.Server()
	options := history.RecorderOptions{Now: t.sched.Now, Keep: t.simulated(), Header: history.Header{
		Simulated: t.simulated(), Nodes: t.Scenario.Nodes, Tick: t.Scenario.Tick(),
		Claims: t.claims(), Departures: t.server.Departures, Workloads: workloads.Describe(t.workloads()),
	}}
	if t.saved {
		if t.dir, err = folder.MakeRun(t.opts.Out, t.Scenario); err != nil {
			return err
		}
	}
	if !options.Keep {
		if t.stream, err = t.createStream(); err != nil {
			return err
		}
		options.File = t.stream
	}
	t.recorder = history.NewRecorder(options)
	t.nemesis = nemesis.New(t.cluster, t.Scenario.Ensemble(), t.recorder)
	t.monitor.attach(t.recorder, t.nemesis)
	return nil
}

func (t *trial) createStream() (*os.File, error) {
	if !t.saved {
		return os.CreateTemp("", "zabotage-*-"+folder.HistoryFile)
	}
	return os.Create(filepath.Join(t.dir, folder.HistoryFile))
}

// finishHistory ends the recording, and leaves the history in memory and in the folder, if there is one.
func (t *trial) finishHistory(complete bool) error {
	err := t.recorder.Close(complete)
	if t.stream == nil {
		if t.History = t.recorder.History(); t.saved {
			err = errors.Join(err, folder.WriteHistory(t.dir, t.History))
		}
		return err
	}
	if !t.saved {
		defer os.Remove(t.stream.Name())
	}
	err = errors.Join(err, t.stream.Close())
	var readErr error
	t.History, readErr = history.ReadFile(t.stream.Name())
	return errors.Join(err, readErr)
}
