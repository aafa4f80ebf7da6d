// Package command is the zabotage command line. A module with workloads of its
// own registers them and calls Main, to build a zabotage that knows them.
package command

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/result"
)

// Main runs the command that os.Args names, and exits.
func Main() {
	if code, handled := docker.RunInContainer(); handled {
		os.Exit(code)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A closed pipe must not end a run that has containers to remove. Ignoring the signal would pass that on to --exec.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// The first signal cleans up, and a second ends the program at once.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, newRootCommand()))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "zabotage",
		Short: "Break a ZooKeeper-protocol service on purpose, and check that it kept its promises",
		Long: `zabotage runs an ensemble of zabd or Apache ZooKeeper under partitions, crashes,
clock and disk faults, records what its clients saw, and judges that history.

Exit codes: 0 valid, 1 invalid, 2 bad flags or input, 3 unknown,
4 the environment failed, 130 interrupted.`,
		Example: `  zabotage run                     the default scenario, in Docker
  zabotage run demo-lost-writes    a failure, to see its report
  zabotage list                    scenarios, workloads, faults and rules`,
		Version:       result.ThisBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	cobra.EnableCommandSorting = false
	root.AddCommand(
		newRunCommand(),
		newCampaignCommand(),
		newExploreCommand(),
		newCheckCommand(),
		newReplayCommand(),
		newShrinkCommand(),
		newMergeCommand(),
		newCompareCommand(),
		newListCommand(),
		newInitCommand(),
		newSchemaCommand(),
		newBenchCommand(),
		newDoctorCommand(),
		newImageCommand(),
		newCleanCommand(),
		newVersionCommand(),
	)
	return root
}
