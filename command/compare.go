package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/internal/compare"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
)

func newCompareCommand() *cobra.Command {
	var asJSON, failIfWorse bool
	cmd := &cobra.Command{
		Use:   "compare A B",
		Short: "Set two campaigns side by side",
		Long: `Compare takes the folders of two campaigns with the same seeds, such as of two versions
or two configurations. It gives their failures, write outages and throughput, seed by
seed, and says whether each difference is more than noise.`,
		Example: `  zabotage campaign --config old.cfg --seeds 1-12 --out old
  zabotage campaign --config new.cfg --seeds 1-12 --out new
  zabotage compare old new`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var campaigns [2]*result.Campaign
			for i, dir := range args {
				if campaigns[i], err = result.ReadCampaign(dir); errors.Is(err, fs.ErrNotExist) {
					return badInput(fmt.Errorf("%s is not a campaign's folder: it has no %s", dir, result.CampaignFile))
				} else if err != nil {
					return badInput(err)
				}
			}
			c, err := compare.Campaigns(campaigns[0], campaigns[1])
			if err != nil {
				return badInput(err)
			}
			if asJSON {
				out := json.NewEncoder(cmd.OutOrStdout())
				out.SetIndent("", "  ")
				err = out.Encode(c)
			} else {
				err = report.Comparison(cmd.OutOrStdout(), campaigns[0], campaigns[1], c)
			}
			if failIfWorse && slices.ContainsFunc(c.Measures, func(m compare.Measure) bool { return m.Finding == compare.Worse }) {
				return exitError{exitInvalid, unlessNobodyReads(err)}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the comparison as JSON")
	cmd.Flags().BoolVar(&failIfWorse, "fail-if-worse", false, "exit with 1 if B is worse than A by more than noise")
	return cmd
}
