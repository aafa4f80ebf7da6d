package command

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/internal/report"
)

func newDoctorCommand() *cobra.Command {
	var server string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try the Docker engine and each means of injecting faults",
		Long: `Starts a node, tries each means of injecting faults on it, and says what is
missing and how to get it. Exits 4 if runs against this server would lack anything.`,
		Example: "  zabotage doctor\n  zabotage doctor --server apache",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd, "server"); err != nil {
				return err
			}
			findings, err := docker.Doctor(cmd.Context(), dockerOptions(cmd, server))
			if err != nil {
				return err
			}
			for _, finding := range findings {
				printFinding(cmd.OutOrStdout(), finding)
				if finding.Problem != nil && !finding.Optional {
					err = exitError{code: exitEnvironment}
				}
			}
			return err
		},
	}
	addServerFlag(cmd, &server)
	return cmd
}

func dockerOptions(cmd *cobra.Command, server string) docker.Options {
	return docker.Options{Server: server, Progress: func(message string) {
		fmt.Fprintln(cmd.ErrOrStderr(), report.Printable(message))
	}}
}

func printFinding(w io.Writer, finding docker.Finding) {
	state, lines := "ok", []string{finding.Detail}
	if finding.Problem != nil {
		state, lines = "MISSING", append(lines, finding.Problem.Error(), finding.Remedy)
		if finding.Optional {
			state = "absent"
		}
	}
	name := finding.Name
	for _, line := range lines {
		if line != "" {
			fmt.Fprintf(w, "%-8s %-15s %s\n", state, name, report.Printable(line))
			state, name = "", ""
		}
	}
}
