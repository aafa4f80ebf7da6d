package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner"
)

func newRunCommand() *cobra.Command {
	var (
		opts    runner.Options
		changes scenarioFlags
		seed    uint64
	)
	cmd := &cobra.Command{
		Use:   "run [SCENARIO]",
		Short: "Run a scenario and judge it",
		Long: `Run starts an ensemble, works it and breaks it as the scenario says, judges
what the clients saw, and writes a run folder with a report.

SCENARIO is a YAML file or a built-in name (see "zabotage list"); the default is "default",
or "app" with --app.`,
		Example: `  zabotage run
  zabotage run my-scenario.yaml --on sim --seed 7
  zabotage run --duration 8h --fail-fast
  zabotage run apache-lost-writes --server apache
  zabotage run --server apache --config /etc/zookeeper/conf/zoo.cfg
  zabotage run rolling-upgrade --server apache:zookeeper-3.8.4 --to apache:zookeeper-3.9.5
  zabotage run app --app 'python3 scheduler.py' --replicas 3 --acts 'ran job'
  zabotage run --exec 'pytest tests/ --zookeeper "$ZABOTAGE_CONNECT"'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeScenario,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(refuseEmpty(cmd, "exec", "out", "server", "on"), refuseZero(cmd, "exec-timeout")); err != nil {
				return err
			}
			if cmd.Flags().Changed("duration") && changes.overrides.Duration <= 0 {
				return badInput(errors.New("--duration must be more than 0, such as 30s or 10m"))
			}
			if cmd.Flags().Changed("seed") {
				opts.Seed = &seed
			}
			scenarios, err := changes.load(args)
			if err != nil {
				return err
			}
			opts.Notes, opts.Progress = changes.notes, cmd.ErrOrStderr()
			r, err := runner.Run(cmd.Context(), scenarios[0], opts)
			return conclude(cmd, r, err)
		},
	}
	addWorldFlag(cmd, &opts.On)
	addServerFlag(cmd, &opts.Server)
	changes.addTo(cmd)
	addAppFlags(cmd, &changes.overrides)
	flags := cmd.Flags()
	flags.Uint64Var(&seed, "seed", 0, "draw faults and workloads from seed `N` (default: the scenario's, or a random one)")
	flags.DurationVar(&changes.overrides.Duration, "duration", 0, "run for `D`, such as 30s or 10m, instead of the scenario's duration")
	flags.StringVar(&opts.Exec, "exec", "", "run shell command `CMD` during the faults, with the servers in $ZABOTAGE_CONNECT")
	flags.DurationVar(&opts.ExecTimeout, "exec-timeout", 0, "stop the command of --exec after `D` (default: 10m more than the duration)")
	flags.BoolVar(&opts.FailFast, "fail-fast", false, "at the first violation, heal the faults, read everything back and stop")
	addOutFlag(cmd, &opts.Out)
	return cmd
}

// conclude prints a run's summary, if it got as far as one, and returns what gives its exit code.
func conclude(cmd *cobra.Command, r *result.Run, err error) error {
	// A command that cannot start leaves a run, but none that is worth reading.
	if r == nil || errors.Is(err, runner.ErrBadInput) && len(r.Violations) == 0 {
		return err
	}
	var records report.Records
	if file, err := findHistory(r.Dir); err == nil {
		records = report.RecordsIn(file)
	}
	printErr := announce(cmd, r.Dir, func(w io.Writer) error { return report.Summary(w, r, records) })
	return verdictError(r.Standing(), errors.Join(err, printErr))
}

// announce prints a verdict, on standard error if standard output fails, and adds the folder's summary to the CI job's.
func announce(cmd *cobra.Command, dir string, summary func(io.Writer) error) error {
	err := summary(cmd.OutOrStdout())
	if err != nil {
		_ = summary(cmd.ErrOrStderr())
	}
	if err := report.AppendStepSummary(dir); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "zabotage: could not add to the job's summary:", err)
	}
	return unlessNobodyReads(err)
}
