// Package runner runs a scenario from start to verdict, in Docker or in the
// simulator, and runs campaigns of many seeds. Package runnertest does so from go test.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/scenario"
)

// The worlds that a scenario can run in.
const (
	Docker = "docker"
	Sim    = "sim"
)

// ownServer is the zabd that is compiled into this program.
const ownServer = "zabd"

// ErrBadInput matches, by errors.Is, any error that the caller can put right: a bad option, scenario or folder.
var ErrBadInput = errors.New("bad input")

type inputError struct{ error }

func (inputError) Is(target error) bool { return target == ErrBadInput }
func (e inputError) Unwrap() error      { return e.error }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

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
	// Inspect, if set, sees the run's history once it has been judged.
	Inspect func(*history.History)

	progress *report.Progress
	// needsTrigger is set when replaying a run in which a trigger fired.
	needsTrigger bool
}

// Run runs the scenario, judges it and writes its folder.
//
// A verdict of invalid is no error. If ctx ends or the environment fails in
// mid-run, what was recorded is still judged and saved, and comes with the error.
func Run(ctx context.Context, s *scenario.Scenario, opts Options) (*result.Run, error) {
	if err := s.Validate(); err != nil {
		return nil, inputError{err}
	}
	opts, err := opts.resolve()
	if err != nil {
		return nil, err
	}
	defer opts.progress.Close()
	if err := checkRunFolder(opts.Out); err != nil {
		return nil, err
	}
	const randomSeeds = 1_000_000 // few enough to type
	drawn := s.Drawn(*cmp.Or(opts.Seed, s.Seed, new(rand.Uint64N(randomSeeds))))
	opts.Notes = slices.Concat(opts.Notes, ignoredSettings(drawn, opts.Server))
	for _, note := range opts.Notes {
		opts.progress.Step("%s", note)
	}
	opts.progress.Step("Running %s against %s in %s: seed %d, %d nodes, %s",
		drawn.Name, opts.Server, worldNames[opts.On], *drawn.Seed, drawn.Nodes, drawn.Duration)

	t := newTrial(drawn, opts)
	t.folder = &folder{out: opts.Out, scenario: drawn}
	o, err := t.execute(ctx)
	if o == nil {
		return nil, err
	}
	if opts.Inspect != nil {
		opts.Inspect(o.history)
	}
	if saveErr := o.saveVerdict(t.folder.dir); saveErr != nil {
		return nil, errors.Join(err, saveErr)
	}
	return o.result, err
}

// ignoredSettings keeps a run from seeming to test a setting that zabd does not have.
func ignoredSettings(s *scenario.Scenario, server string) (notes []string) {
	if server != ownServer {
		return nil
	}
	_, warnings, _ := zoocfg.Tuning(s.Config)
	for _, warning := range warnings {
		notes = append(notes, "zabd: "+warning)
	}
	return notes
}

var worldNames = map[string]string{Docker: "Docker", Sim: "the simulator"}

// resolve checks the options and settles their defaults. Resolving them again changes nothing.
func (o Options) resolve() (Options, error) {
	o.Server = cmp.Or(o.Server, ownServer)
	needsDocker := o.Server != ownServer || o.Exec != ""
	switch {
	case o.On == "" && !needsDocker && !docker.Configured():
		o.On = Sim
		o.Notes = append([]string{"No Docker engine is installed or configured, so the simulator stands in."}, o.Notes...)
	case o.On == "":
		o.On = Docker
	case o.On != Docker && o.On != Sim:
		return o, badInput("unknown world %q for --on%s", o.On, suggest.Hint(o.On, []string{Docker, Sim}))
	case o.On == Sim && o.Exec != "":
		return o, badInput("a command cannot reach simulated servers: use --exec with --on docker")
	case o.On == Sim && needsDocker:
		return o, badInput("the simulator holds only this program's own zabd: use --server %s with --on docker", o.Server)
	}
	if o.Progress != nil && o.progress == nil {
		if o.Exec != "" {
			// This also hides a terminal, where a live line would garble the command's output.
			o.Progress = &sharedWriter{w: o.Progress}
		}
		o.progress = report.NewProgress(o.Progress)
	}
	return o, nil
}

// outcome is a judged run, held in memory.
type outcome struct {
	result   *result.Run
	history  *history.History
	scenario *scenario.Scenario
	// logs is a function because the simulator formats them only on demand, and most of a campaign's runs are never saved.
	logs func() map[int][]cluster.LogLine
	// script is how far the faults got.
	script nemesis.Outcome
	// commandOutput is the end of what Options.Exec printed.
	commandOutput []byte
}

// execute runs a drawn scenario with resolved options, and writes nothing. As
// with Run, an outcome may come together with an error.
func execute(ctx context.Context, drawn *scenario.Scenario, opts Options) (*outcome, error) {
	return newTrial(drawn, opts).execute(ctx)
}
