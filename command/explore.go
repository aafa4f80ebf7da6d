package command

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/runner"
)

func newExploreCommand() *cobra.Command {
	var (
		opts       runner.ExploreOptions
		changes    scenarioFlags
		shard      string
		maxUnknown percent
	)
	cmd := &cobra.Command{
		Use:   "explore",
		Short: "Learn a server's steps, and strike it at each",
		Long: `Explore watches a server elect, catch up, snapshot and write, and so learns its steps.
It then crosses those with faults, in short episodes on three nodes, the untried first.
It writes a campaign folder, in which each finding has a scenario that reproduces it.`,
		Example: `  zabotage explore --server apache
  zabotage explore --server apache:zookeeper-3.9.5 --for 1h --shard 0/4 --out shard-0
  zabotage explore --on sim --for 1m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(readShard(shard, &opts.Shard, &opts.Shards), refuseZero(cmd, "for", "jobs")); err != nil {
				return badInput(err)
			}
			if err := cmp.Or(refuseEmpty(cmd, "shard", "out", "server", "on"), changes.read()); err != nil {
				return err
			}
			opts.Progress, opts.Known, opts.Without, opts.Upgrade.Server = cmd.ErrOrStderr(), changes.known, changes.without, changes.overrides.To
			if z := changes.overrides.ZooCfg; z != nil {
				opts.Config = z.Config
			}
			if z := changes.overrides.ToZooCfg; z != nil {
				opts.Upgrade.Config = z.Config
			}
			changes.announce()
			c, err := runner.Explore(cmd.Context(), opts)
			return concludeCampaign(cmd, c, maxUnknown, err)
		},
	}
	flags := cmd.Flags()
	addWorldFlag(cmd, &opts.On)
	addServerFlag(cmd, &opts.Server)
	flags.DurationVar(&opts.For, "for", 0, "start no more episodes after `D` (default 15m)")
	flags.Uint32Var(&opts.Seed, "seed", 1, "settle the order among episodes by seed `N`")
	flags.StringVar(&shard, "shard", "", "try only shard `I/N` of the combinations, with I from 0; N alone takes I from $"+shardVariable)
	flags.IntVar(&opts.Jobs, "jobs", 0, "run `N` episodes at once (default: one a core)")
	flags.BoolVar(&opts.FailFast, "fail-fast", false, "start no more episodes after the first finding")
	changes.addTo(cmd)
	cmd.Flag("config").Usage = "take the servers' tuning from this `ZOO_CFG`"
	addOutFlag(cmd, &opts.Out)
	addMaxUnknownFlag(cmd, &maxUnknown)
	return cmd
}
