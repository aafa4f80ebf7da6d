package command

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/runner"
)

func newReplayCommand() *cobra.Command {
	var opts runner.ReplayOptions
	cmd := &cobra.Command{
		Use:   "replay DIR",
		Short: "Run a saved run's plan again",
		Long: `Replay runs the scenario of a run folder again, with the faults as they were drawn,
and writes a new run folder. A simulated run repeats exactly. A Docker run repeats
the plan but not the timing, so replay says how often the failure came back.`,
		Example: `  zabotage replay zabotage-runs/20260102-150405-default-7
  zabotage replay failed-run --times 5 --server ./zabd-fixed`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(refuseEmpty(cmd, "app", "out", "server", "on"), refuseZero(cmd, "times")); err != nil {
				return err
			}
			opts.Progress = cmd.ErrOrStderr()
			r, err := runner.Replay(cmd.Context(), args[0], opts)
			return conclude(cmd, r, err)
		},
	}
	addSavedRunFlags(cmd, &opts.On, &opts.Server, &opts.Out)
	addSavedCommandFlags(cmd, &opts.RunCommands, &opts.App)
	cmd.Flags().IntVar(&opts.Times, "times", 0, "run the plan `N` times, and keep the worst run (default 1)")
	return cmd
}

func addSavedRunFlags(cmd *cobra.Command, on, server, out *string) {
	addWorldFlag(cmd, on)
	addServerFlag(cmd, server)
	addOutFlag(cmd, out)
	cmd.Flag("on").Usage = "`WORLD` to run in: docker or sim (default: the saved run's)"
	cmd.Flag("server").Usage = "try server `S`, such as a fixed zabd binary (default: the saved run's)"
}
