// Package replay runs the plan of a saved run again.
package replay

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

// Run is runner.Replay.
func Run(ctx context.Context, dir string, opts trial.Options, consent Consent, times int) (*result.Run, error) {
	if times < 0 {
		return nil, input.Errorf("--times must be 1 or more, not %d", times)
	}
	saved, err := Load(dir, opts, consent)
	if err != nil {
		return nil, err
	}
	release, err := folder.Hold(opts.Out)
	if err != nil {
		return nil, err
	}
	defer release()
	defer saved.Opts.Status.Close()
	saved.Opts.Live = times <= 1
	saved.Opts.Announce("Replaying", saved.Scenario)
	t, err := saved.Repeat(ctx, saved.Scenario, max(times, 1))
	if t.Runs > 0 && saved.Rule != "" {
		t.worst.Note("The failure (%s) came back in %d of %s.", saved.Rule, t.CameBack, english.Plural(t.Runs, "run", ""))
	}
	if t.Runs > 1 {
		t.worst.Note("This is the worst of %d runs: %d valid, %d invalid and %d unknown.",
			t.Runs, t.verdicts[checker.Valid], t.verdicts[checker.Invalid], t.verdicts[checker.Unknown])
	}
	return saved.Conclude(t.worst, err)
}

// Saved is a run folder, and the options with which to run its plan.
type Saved struct {
	Result   *result.Run
	Scenario *scenario.Scenario
	Opts     trial.Settings
	// Rule is the first that the run broke, if it was invalid.
	Rule string
}

// Load reads a run folder, which gives the options their defaults.
func Load(dir string, opts trial.Options, consent Consent) (*Saved, error) {
	r, err := result.ReadRun(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := result.ReadCampaign(dir); err == nil {
			return nil, input.Errorf("%s is a campaign: name one of the folders in %s", dir, filepath.Join(dir, folder.KeptRuns))
		}
		return nil, input.Errorf("%s is not a run folder: it holds no %s", dir, result.RunFile)
	} else if err != nil {
		return nil, input.Errorf("%w", err)
	}
	s, err := scenario.Load(filepath.Join(dir, folder.ScenarioFile))
	if err != nil {
		return nil, input.Errorf("%w", err)
	}
	saved := &Saved{Result: r, Scenario: s.Drawn(*cmp.Or(s.Seed, &r.Seed))}
	if len(r.Violations) > 0 {
		saved.Rule = r.Violations[0].Rule
	}

	if err := consent.apply(dir, saved.Scenario); err != nil {
		return nil, err
	}
	// Without its command, the replay would pass in vain.
	if saved.Rule == history.CommandFailed && len(trial.StepCommands(s)) == 0 {
		return nil, input.Errorf("%s failed in its --exec command, which is not saved: use zabotage run on %s, with --exec again",
			dir, filepath.Join(dir, folder.ScenarioFile))
	}
	if opts.On != trial.Sim {
		opts.Server = cmp.Or(opts.Server, r.Server)
	}
	if opts.Server == trial.OwnServer {
		opts.On = cmp.Or(opts.On, r.On)
	}
	if saved.Opts, err = opts.Resolve(saved.Scenario); err != nil {
		return nil, err
	}
	saved.Opts.FailFast = r.FailFast
	saved.Opts.NeedsTrigger = r.TriggersFired > 0
	_, err = saved.Opts.Suits(saved.Scenario)
	return saved, cmp.Or(err, folder.CheckRun(opts.Out), folder.CheckApart(opts.Out, []string{dir}))
}

// CameBack reports whether a run broke the saved run's rule.
func (s *Saved) CameBack(o *trial.Outcome) bool {
	return o != nil && breaks(o.Result.Violations, s.Rule)
}

func breaks(violations []checker.Violation, rule string) bool {
	return slices.ContainsFunc(violations, func(v checker.Violation) bool { return v.Rule == rule || breaks(v.Consequences, rule) })
}

// severity ranks the runs of a replay.
func (s *Saved) severity(o *trial.Outcome) int {
	if s.CameBack(o) {
		return 3
	}
	return slices.Index([]checker.Verdict{checker.Valid, checker.Unknown, checker.Invalid}, o.Result.Verdict)
}

// Tally is how the runs of one plan went.
type Tally struct {
	Runs, CameBack int
	verdicts       map[checker.Verdict]int
	worst          *trial.Outcome
}

// Repeat runs a plan several times, or until an error.
func (s *Saved) Repeat(ctx context.Context, plan *scenario.Scenario, times int) (t Tally, err error) {
	t.verdicts = map[checker.Verdict]int{}
	for t.Runs < times && err == nil {
		var o *trial.Outcome
		if o, err = trial.Execute(ctx, plan, s.Opts); o == nil {
			break
		}
		if t.worst == nil || s.severity(o) > s.severity(t.worst) {
			t.worst = o
		}
		t.Runs++
		t.verdicts[o.Result.Verdict]++
		if s.CameBack(o) {
			t.CameBack++
		}
		if times > 1 {
			s.Opts.Status.Step("Run %d of %d is %s", t.Runs, times, o.Result.Verdict)
		}
	}
	return t, err
}

// Conclude saves the outcome, if there is one, and passes on the error that came with it.
func (s *Saved) Conclude(o *trial.Outcome, err error) (*result.Run, error) {
	if o == nil {
		return nil, err
	}
	if then, now := s.Result.Build.Zabotage, o.Result.Build.Zabotage; then != now && s.Opts.On == trial.Sim && s.Result.On == trial.Sim {
		o.Note("The saved run was made by zabotage %s and this one by %s, so their timing may differ.", then, now)
	}
	return o.Conclude(s.Opts, err)
}
