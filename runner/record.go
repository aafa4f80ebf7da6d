package runner

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/workloads"
)

// record starts the history. That waits for a leader, as only a running server can say what it promises.
//
// A simulated history is built in memory. A real one goes only to a file, so that
// it outlives a killed harness, and memory does not grow while the servers run.
func (t *trial) record() error {
	t.server = t.cluster.Server()
	options := history.RecorderOptions{Now: t.sched.Now, Keep: t.simulated(), Header: history.Header{
		Simulated: t.simulated(), Nodes: t.scenario.Nodes, Tick: t.scenario.Tick(),
		Claims: t.claims(), Workloads: workloads.Describe(t.workloads()),
	}}
	if t.folder != nil {
		if err := t.folder.begin(); err != nil {
			return err
		}
	}
	if !options.Keep {
		var err error
		if t.stream, err = t.createStream(); err != nil {
			return err
		}
		options.File = t.stream
	}
	t.recorder = history.NewRecorder(options)
	t.nemesis = nemesis.New(t.cluster, t.scenario.Ensemble(), t.recorder)
	t.monitor.attach(t.recorder, t.nemesis)
	return nil
}

func (t *trial) createStream() (*os.File, error) {
	if t.folder == nil {
		return os.CreateTemp("", "zabotage-*-"+historyFile)
	}
	return os.Create(filepath.Join(t.folder.dir, historyFile))
}

// finishHistory ends the recording, and leaves the history in memory and in the folder, if there is one.
func (t *trial) finishHistory(complete bool) error {
	err := t.recorder.Close(complete)
	if t.stream == nil {
		if t.history = t.recorder.History(); t.folder != nil {
			err = errors.Join(err, writeHistory(t.folder.dir, t.history))
		}
		return err
	}
	if t.folder == nil {
		defer os.Remove(t.stream.Name())
	}
	err = errors.Join(err, t.stream.Close())
	var readErr error
	t.history, readErr = history.ReadFile(t.stream.Name())
	return errors.Join(err, readErr)
}
