package command

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/scenario"
)

func addAppFlags(cmd *cobra.Command, overrides *scenario.Overrides) {
	flags := cmd.Flags()
	flags.StringVar(&overrides.App.Run, "app", "", "test your application: shell command `CMD` starts a replica, with its servers in $ZABOTAGE_CONNECT")
	flags.IntVar(&overrides.App.Replicas, "replicas", 0, "run `N` replicas of the application (default 3)")
	flags.StringVar(&overrides.App.Acts, "acts", "", "a replica acts when it prints a line that matches `REGEXP`")
	flags.BoolVar(&overrides.RecordData, "record-data", false, "record the data of your own programs as it is, instead of as digests")
}

func checkAppFlags(cmd *cobra.Command) error {
	return cmp.Or(refuseEmpty(cmd, "app", "acts"), refuseZero(cmd, "replicas"))
}

// defaultScenario is the one to run when none is named.
func defaultScenario(overrides scenario.Overrides) string {
	if overrides.App != (scenario.App{}) {
		return "app"
	}
	return "default"
}

func addSavedCommandFlags(cmd *cobra.Command, run *bool, app *string) {
	cmd.Flags().BoolVar(run, "run-commands", false, "run the commands of applications and steps that the folder has saved")
	cmd.Flags().StringVar(app, "app", "", "run shell command `CMD`, such as a fixed version, in place of the saved application's")
}
