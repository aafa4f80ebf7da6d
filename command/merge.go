package command

import (
	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/runner"
)

func newMergeCommand() *cobra.Command {
	var (
		out        string
		maxUnknown percent
	)
	cmd := &cobra.Command{
		Use:   "merge DIR... --out DIR",
		Short: "Join the shards of a campaign into one summary",
		Long: `Merge joins the folders of a campaign's shards, with copies of the runs that they
kept. It names any shard that is missing, and the campaign is then at best unknown.

DIR is a shard's folder, or a folder of such folders.`,
		Example: "  zabotage merge shards/* --out nightly",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmpty(cmd, "out"); err != nil {
				return err
			}
			c, err := runner.Merge(args, out)
			return concludeCampaign(cmd, c, maxUnknown, err)
		},
	}
	addOutFlag(cmd, &out)
	addMaxUnknownFlag(cmd, &maxUnknown)
	return cmd
}
