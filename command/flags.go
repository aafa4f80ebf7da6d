package command

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/scenario"
)

func addWorldFlag(cmd *cobra.Command, on *string) {
	cmd.Flags().StringVar(on, "on", "", "`WORLD` to run in: docker or sim (default: docker, or sim where there is no engine)")
	_ = cmd.RegisterFlagCompletionFunc("on", cobra.FixedCompletions([]string{runner.Docker, runner.Sim}, cobra.ShellCompDirectiveNoFileComp))
}

func addServerFlag(cmd *cobra.Command, server *string) {
	cmd.Flags().StringVar(server, "server", "", "server `S`: zabd, apache, apache:DIR, image:NAME, a zabd binary or a profile (default zabd)")
	_ = cmd.RegisterFlagCompletionFunc("server", cobra.FixedCompletions([]string{"zabd", "apache", "apache:", "image:"}, cobra.ShellCompDirectiveDefault))
}

func addOutFlag(cmd *cobra.Command, out *string) {
	cmd.Flags().StringVar(out, "out", "", "write the results in `DIR` (default: a new folder under zabotage-runs)")
	_ = cmd.MarkFlagDirname("out")
}

// refuseEmpty catches an unset shell variable, which would otherwise switch a flag off in silence.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return badInput(fmt.Errorf("--%s is empty: give it a value, or leave it out", name))
		}
	}
	return nil
}

// completeScenario offers the built-in scenarios or, if none starts that way, YAML files.
func completeScenario(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	for _, name := range scenario.Builtins() {
		if s, err := scenario.Load(name); err == nil && strings.HasPrefix(name, typed) {
			names = append(names, cobra.CompletionWithDesc(name, s.Description))
		}
	}
	if len(names) == 0 {
		return []cobra.Completion{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
	}
	return names, cobra.ShellCompDirectiveDefault
}
