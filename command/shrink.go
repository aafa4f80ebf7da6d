package command

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/runner"
)

func newShrinkCommand() *cobra.Command {
	var opts runner.ShrinkOptions
	cmd := &cobra.Command{
		Use:   "shrink DIR",
		Short: "Find the smallest run that still breaks the same rule",
		Long: `Shrink removes faults, nodes, clients, operations and time from an invalid run while
it still breaks the same rule. It writes the smallest such run to a new folder, whose
scenario.yaml can be kept as a regression test. As that run is invalid, the exit code is 1.`,
		Example: "  zabotage shrink nightly/runs/swarm-4711 --out smallest",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(refuseEmpty(cmd, "app", "out", "server", "on"), refuseZero(cmd, "for")); err != nil {
				return err
			}
			opts.Progress = cmd.ErrOrStderr()
			r, err := runner.Shrink(cmd.Context(), args[0], opts)
			return conclude(cmd, r, err)
		},
	}
	addSavedRunFlags(cmd, &opts.On, &opts.Server, &opts.Out)
	addSavedCommandFlags(cmd, &opts.RunCommands, &opts.App)
	cmd.Flags().DurationVar(&opts.For, "for", 0, "try no more candidates after `D` (default: 50s in the simulator, 10m in Docker)")
	return cmd
}
