package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/scenario"
)

// ReplayOptions says how a saved run is repeated. The zero value repeats it once, as it was.
type ReplayOptions struct {
	// On and Server default to the saved run's. A server that the simulator does not hold moves the run to Docker.
	On, Server string
	// Out, Progress and Inspect are as in Options.
	Out      string
	Progress io.Writer
	Inspect  func(*history.History)
	// Times is how often to run the plan. That tells something only in Docker, where no two runs are alike.
	Times int
}

// Replay runs the plan of a run folder again. It saves and returns the worst of
// its runs, whose notes say how often the failure came back. Errors are as for Run.
func Replay(ctx context.Context, dir string, options ReplayOptions) (*result.Run, error) {
	if options.Times < 0 {
		return nil, badInput("--times must be 1 or more, not %d", options.Times)
	}
	saved, err := loadSavedRun(dir, Options{
		On: options.On, Server: options.Server, Out: options.Out, Progress: options.Progress, Inspect: options.Inspect,
	})
	if err != nil {
		return nil, err
	}
	defer saved.opts.progress.Close()
	saved.announce("Replaying")
	t, err := saved.repeat(ctx, saved.scenario, max(options.Times, 1))
	if t.runs > 0 && saved.rule != "" {
		t.worst.note("The failure (%s) came back in %d of %s.", saved.rule, t.cameBack, plural(t.runs, "run"))
	}
	if t.runs > 1 {
		t.worst.note("This is the worst of %d runs: %d valid, %d invalid and %d unknown.",
			t.runs, t.verdicts[checker.Valid], t.verdicts[checker.Invalid], t.verdicts[checker.Unknown])
	}
	return saved.conclude(t.worst, err)
}

// savedRun is a run folder, and the options with which to run its plan.
type savedRun struct {
	result   *result.Run
	scenario *scenario.Scenario
	opts     Options
	// rule is the first that the run broke, if it was invalid.
	rule string
}

func loadSavedRun(dir string, opts Options) (*savedRun, error) {
	r, err := result.ReadRun(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := result.ReadCampaign(dir); err == nil {
			return nil, badInput("%s is a campaign: name one of the folders in %s", dir, filepath.Join(dir, keptRunsFolder))
		}
		return nil, badInput("%s is not a run folder: it holds no %s", dir, result.RunFile)
	} else if err != nil {
		return nil, inputError{err}
	}
	s, err := scenario.Load(filepath.Join(dir, scenarioFile))
	if err != nil {
		return nil, inputError{err}
	}
	saved := &savedRun{result: r, scenario: s.Drawn(*cmp.Or(s.Seed, &r.Seed))}
	if len(r.Violations) > 0 {
		saved.rule = r.Violations[0].Rule
	}

	// A folder may come from anywhere, so it holds no command to run. Without that, a replay would pass in vain.
	if saved.rule == history.CommandFailed {
		return nil, badInput("%s failed in its --exec command, which is not saved: use zabotage run on %s, with --exec again",
			dir, filepath.Join(dir, scenarioFile))
	}
	if opts.On != Sim {
		opts.Server = cmp.Or(opts.Server, r.Server)
	}
	if opts.Server == ownServer {
		opts.On = cmp.Or(opts.On, r.On)
	}
	opts.needsTrigger = slices.ContainsFunc(r.Faults, wasTriggered)
	if saved.opts, err = opts.resolve(); err != nil {
		return nil, err
	}
	return saved, cmp.Or(checkRunFolder(opts.Out), checkApart(opts.Out, []string{dir}))
}

// wasTriggered reads a fault's detail, which for a trigger that fired ends as in "on epoch-stored at node 2".
func wasTriggered(f result.Fault) bool { return strings.Contains(f.Detail, " at node") }

func (s *savedRun) announce(verb string) {
	s.opts.progress.Step("%s %s against %s in %s: seed %d, %d nodes, %s",
		verb, s.scenario.Name, s.opts.Server, worldNames[s.opts.On], *s.scenario.Seed, s.scenario.Nodes, s.scenario.Duration)
}

// cameBack reports whether a run broke the saved run's rule.
func (s *savedRun) cameBack(o *outcome) bool { return o != nil && breaks(o.result.Violations, s.rule) }

func breaks(violations []checker.Violation, rule string) bool {
	return slices.ContainsFunc(violations, func(v checker.Violation) bool { return v.Rule == rule || breaks(v.Consequences, rule) })
}

// severity ranks the runs of a replay.
func (s *savedRun) severity(o *outcome) int {
	if s.cameBack(o) {
		return 3
	}
	return slices.Index([]checker.Verdict{checker.Valid, checker.Unknown, checker.Invalid}, o.result.Verdict)
}

// tally is how the runs of one plan went.
type tally struct {
	runs, cameBack int
	verdicts       map[checker.Verdict]int
	worst          *outcome
}

func (s *savedRun) repeat(ctx context.Context, plan *scenario.Scenario, times int) (t tally, err error) {
	t.verdicts = map[checker.Verdict]int{}
	for t.runs < times && err == nil {
		var o *outcome
		if o, err = execute(ctx, plan, s.opts); o == nil {
			break
		}
		if t.worst == nil || s.severity(o) > s.severity(t.worst) {
			t.worst = o
		}
		t.runs++
		t.verdicts[o.result.Verdict]++
		if s.cameBack(o) {
			t.cameBack++
		}
		if times > 1 {
			s.opts.progress.Step("Run %d of %d is %s", t.runs, times, o.result.Verdict)
		}
	}
	return t, err
}

func (s *savedRun) conclude(o *outcome, err error) (*result.Run, error) {
	if o == nil {
		return nil, err
	}
	if then, now := s.result.Build.Zabotage, o.result.Build.Zabotage; then != now && s.opts.On == Sim && s.result.On == Sim {
		o.note("The saved run was made by zabotage %s and this one by %s, so their timing may differ.", then, now)
	}
	if s.opts.Inspect != nil {
		s.opts.Inspect(o.history)
	}
	if saveErr := o.save(s.opts.Out); saveErr != nil {
		return nil, errors.Join(err, saveErr)
	}
	return o.result, err
}

func (o *outcome) note(format string, args ...any) {
	o.result.Notes = append(o.result.Notes, fmt.Sprintf(format, args...))
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
