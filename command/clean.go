package command

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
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
	var removed []string
	nouns := []string{"container", "network", "volume", "image"}
	for i, count := range []int{cleaned.Containers, cleaned.Networks, cleaned.Volumes, cleaned.Images} {
		if count > 0 {
			removed = append(removed, english.Plural(count, nouns[i], ""))
		}
	}
	fmt.Fprintf(w, "Removed %s.\n", cmp.Or(strings.Join(removed, ", "), "nothing"))
	if cleaned.InProgress > 0 {
		fmt.Fprintf(w, "Spared %s in progress.\n", english.Plural(cleaned.InProgress, "run", ""))
	}
}
