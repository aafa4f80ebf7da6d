// Package runner runs a scenario from start to verdict, in Docker or in the
// simulator, and runs campaigns of many seeds. Package runnertest does so from go test.
package runner

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

// The worlds that a scenario can run in.
const (
	Docker = trial.Docker
	Sim    = trial.Sim
)

// ErrBadInput matches, by errors.Is, any error that the caller can put right: a bad option, scenario or folder.
var ErrBadInput = input.ErrBad

// Options says where and how a scenario runs. The zero value runs zabd in Docker.
type Options struct {
	// On is Docker or Sim. If it is empty, the simulator stands in for zabd where no engine is installed or configured.
	On string
	// Server is "zabd" (the default), the path of a zabd binary or of a profile,
	// "apache", "apache:DIR" or "image:NAME". All but the first need Docker.
	Server string
	// Seed, if nil, is the scenario's own, or else a random one.
	Seed *uint64
	// Out is the run folder: a new or empty one, or an earlier run's, which is replaced.
	// The default is a new folder under zabotage-runs.
	Out string
	// Exec is a shell command to run against the ensemble while the faults go on. Its failure fails the run.
	Exec string
	// Notes are printed at the start, and kept in the result.
	Notes []string
	// Progress, if set, hears how the run is going, and gets the output of Exec.
	Progress io.Writer
	// Inspect, if set, sees the run's history once it has been judged. Nothing else holds all of that in memory.
	Inspect func(*history.History)
	// FailFast ends the faults at the first violation. The run then heals and reads back as usual.
	FailFast bool
	// ExecTimeout is when Exec is stopped, which makes the run unknown. The default is ten minutes more than the scenario's duration.
	ExecTimeout time.Duration
}

// Run runs the scenario, judges it and writes its folder.
//
// A verdict of invalid is no error. If ctx ends or the environment fails in
// mid-run, what was recorded is still judged and saved, and comes with the error.
// So does a verdict that could not be saved.
func Run(ctx context.Context, s *scenario.Scenario, options Options) (*result.Run, error) {
	if err := s.Validate(); err != nil {
		return nil, input.Errorf("%w", err)
	}
	opts, err := trial.Options(options).Resolve(s)
	if err != nil {
		return nil, err
	}
	defer opts.Status.Close()
	if err := folder.CheckRun(opts.Out); err != nil {
		return nil, err
	}
	release, err := folder.Hold(opts.Out)
	if err != nil {
		return nil, err
	}
	defer release()
	const randomSeeds = 1_000_000 // few enough to type
	drawn := s.Drawn(*cmp.Or(opts.Seed, s.Seed, new(rand.Uint64N(randomSeeds))))
	ignored, err := opts.Suits(drawn)
	if err != nil {
		return nil, err
	}
	opts.Notes = slices.Concat(opts.Notes, ignored)
	for _, note := range opts.Notes {
		opts.Status.Step("%s", note)
	}
	opts.Announce("Running", drawn)
	opts.Live = true
	o, err := trial.Execute(ctx, drawn, opts)
	return o.Conclude(opts, err)
}

// Judge gives a history the verdict that its run did: by the built-in checks,
// those of its workloads, and what the run noted about itself.
func Judge(h *history.History) checker.Report { return trial.Judge(h) }

// Check judges a run folder or a history file again, a record at a time, and changes
// nothing. Unless it is invalid, a run with a workload that is not registered is unknown.
func Check(path string) (*result.Run, error) { return trial.Check(path) }
