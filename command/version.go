package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/result"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and what it was built with",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), result.ThisBuild())
			return err
		},
	}
}
