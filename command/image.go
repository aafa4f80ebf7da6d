package command

import (
	"fmt"

	"github.com/distribution/reference"
	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/cluster/docker"
)

func newImageCommand() *cobra.Command {
	var server, tag string
	cmd := &cobra.Command{
		Use:   "image",
		Short: "Make a Docker image of zabd and this program, and print its name",
		Long: `Makes the image that docker-compose.yml uses, from this executable. Nothing is
pulled. It runs zabd, configured by the ZOO_* variables of ZooKeeper's official
image or, given arguments, zabotage itself.

With --server it makes, ahead of time, the image that runs of that server will use.`,
		Example: "  zabotage image && docker-compose up -d\n  zabotage image --server apache",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd, "server", "tag"); err != nil {
				return err
			}
			if _, err := reference.ParseNormalizedNamed(tag); tag != "" && err != nil {
				return badInput(fmt.Errorf("--tag %q: %w", tag, err))
			}
			name, err := docker.BuildImage(cmd.Context(), tag, dockerOptions(cmd, server))
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), name)
			}
			return err
		},
	}
	addServerFlag(cmd, &server)
	cmd.Flags().StringVarP(&tag, "tag", "t", "", "call the image `NAME` (default "+docker.DefaultImage+")")
	return cmd
}
