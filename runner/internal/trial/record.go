package trial

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/app"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/workloads"
)

// recording is where a run's records go.
type recording struct {
	recorder *history.Recorder
	judge    *judge
	// Only a live run has a file. The simulator fills it through writer, and a real run has a relay.
	file   *folder.History
	writer *history.Writer
	relay  *relay
	// nextLogs is when the servers' logs are next moved to the folder.
	nextLogs time.Duration
	// crash is a panic in using a record, after which they only go to the file.
	crash error
}

// record starts the history. That waits for a leader, as only a running server can say what it
// promises. Nor is an earlier run's folder replaced until there is something to put in its place.
func (t *trial) record() error {
	t.server = t.cluster.Server()
	t.header = history.Header{
		Format: history.Format, Simulated: t.simulated(), Nodes: t.Scenario.Nodes, Tick: t.Scenario.Tick(),
		Claims: t.claims(), Departures: t.server.Departures, Workloads: workloads.Describe(t.workloads()),
		Units: workloads.Units(t.workloads()), Timing: t.timing(),
		Apps: app.Describe(t.Scenario.Apps), Exec: t.opts.Exec != "",
		Limits: t.Scenario.Limits, Known: knownOf(t.server.Version, t.Scenario.Known),
	}
	t.judge = newJudge(t.header)
	if t.opts.Live {
		if err := t.startFolder(); err != nil {
			return err
		}
	}
	options := history.RecorderOptions{Now: t.sched.Now, Header: t.header, Digests: t.runsPrograms() && !t.Scenario.RecordData}
	if len(t.Scenario.Apps) > 0 {
		t.apps = app.New(t.Scenario)
		options.Observe = t.apps.Observe
	}
	if t.simulated() {
		options.Observe = t.observe
	} else if t.relay = startRelay(t.observe); t.opts.Live {
		options.File = io.MultiWriter(t.file, t.relay)
	} else {
		options.File = t.relay
	}
	t.recorder = history.NewRecorder(options)
	t.nemesis = nemesis.New(t.cluster, t.Scenario.Ensemble(), t.recorder)
	t.monitor.attach(t.recorder, t.nemesis)
	return nil
}

// knownOf leaves out the failures that are known only of other versions.
func knownOf(version string, known []history.Known) []history.Known {
	return slices.DeleteFunc(slices.Clone(known), func(k history.Known) bool {
		rest, under := strings.CutPrefix(version, k.Version)
		return k.Version != "" && (!under || strings.TrimLeft(rest, "0123456789") != rest)
	})
}

func (t *trial) startFolder() (err error) {
	if t.dir, err = folder.MakeRun(t.opts.Out, t.Scenario); err != nil {
		return err
	}
	t.digest = report.NewDigest(t.header)
	t.file, err = folder.CreateHistory(t.dir, func(err error) {
		t.opts.Status.Step("The history is no longer being saved, but it is still judged: %v", err)
	})
	if t.simulated() {
		t.writer = history.NewWriter(t.file, t.header)
	}
	return err
}

func (t *trial) observe(r history.Record) {
	if t.writer != nil {
		t.writer.Add(r)
	}
	if !t.opts.Live {
		if r.Type == history.FaultRecord {
			r.Fault = new(*r.Fault) // as it is now, before its end is known
		}
		t.kept.add(r)
	}
	if t.crash != nil {
		return
	}
	defer survive(&t.crash)
	if t.judge.add(r); t.opts.Status != nil || t.opts.FailFast {
		t.judge.look(r.At, t.opts.FailFast && t.simulated())
	}
	if t.opts.Live {
		t.digest.Add(r)
		t.moveLogs(r.At)
	}
}

// records holds a history in blocks, as one growing slice would copy it several times over.
type records [][]history.Record

func (rs *records) add(r history.Record) {
	const blockSize = 256
	if last := len(*rs) - 1; last < 0 || len((*rs)[last]) == blockSize {
		*rs = append(*rs, make([]history.Record, 0, blockSize))
	}
	block := &(*rs)[len(*rs)-1]
	*block = append(*block, r)
}

func (rs *records) all(yield func(history.Record) bool) {
	for _, block := range *rs {
		for _, r := range block {
			if !yield(r) {
				return
			}
		}
	}
}

// endRecording returns once every record has been judged and written.
func (t *trial) endRecording(complete bool) error {
	err := t.recorder.Close(complete)
	if t.relay != nil {
		err = cmp.Or(err, t.relay.Close())
	}
	if t.writer != nil {
		err = cmp.Or(err, t.writer.Flush())
	}
	if t.file != nil {
		err = errors.Join(err, t.file.Close())
	}
	return err
}

// verdict is what the judge concludes or, if it has crashed, what it had found by then.
func (t *trial) verdict() (r *result.Run) {
	if t.crash == nil {
		func() {
			defer survive(&t.crash)
			r = t.judge.finish()
		}()
	}
	if t.crash == nil {
		return r
	}
	found := checker.Report{Verdict: checker.Unknown, Checks: []checker.CheckResult{{Name: "judge", Verdict: checker.Unknown, Reason: t.crash.Error()}}}
	if v := t.judge.broken.Load(); v != nil {
		found.Verdict, found.Violations = checker.Invalid, []checker.Violation{*v}
	}
	return t.judge.tally.Run(found)
}
