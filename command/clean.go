package command

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/cluster/docker"
)

func newCleanCommand() *cobra.Command {
	var opts docker.CleanOptions
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove the containers, networks and volumes that killed runs left",
		Long: `Removes the containers, networks and volumes that killed runs left in the Docker
engine. It spares runs in progress, and all that zabotage did not make.`,
		Example: "  zabotage clean\n  zabotage clean --images",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cleaned, err := docker.Clean(cmd.Context(), opts)
			if err == nil || cleaned != (docker.Cleaned{}) {
				printCleaned(cmd.OutOrStdout(), cleaned)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&opts.Images, "images", false, "also remove the cached images that no container uses")
	return cmd
}

func printCleaned(w io.Writer, cleaned docker.Cleaned) {
	counted := func(n int, noun string) []string {
		switch n {
		case 0:
			return nil
		case 1:
			return []string{"1 " + noun}
		}
		return []string{fmt.Sprintf("%d %ss", n, noun)}
	}
	removed := slices.Concat(counted(cleaned.Containers, "container"), counted(cleaned.Networks, "network"),
		counted(cleaned.Volumes, "volume"), counted(cleaned.Images, "image"))
	fmt.Fprintf(w, "Removed %s.\n", cmp.Or(strings.Join(removed, ", "), "nothing"))
	for _, spared := range counted(cleaned.InProgress, "run") {
		fmt.Fprintf(w, "Spared %s in progress.\n", spared)
	}
}
