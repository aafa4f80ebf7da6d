package command

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner"
)

// shardVariable holds a pod's index in a Kubernetes Indexed Job.
const shardVariable = "JOB_COMPLETION_INDEX"

func newCampaignCommand() *cobra.Command {
	var (
		opts         runner.CampaignOptions
		seeds, shard string
		maxUnknown   percent
		changes      scenarioFlags
	)
	cmd := &cobra.Command{
		Use:   "campaign [SCENARIO...] --seeds A-B",
		Short: "Run scenarios with many seeds, and group what fails",
		Long: `Campaign runs each scenario with each seed, groups the failures by rule, and
keeps the folders of the runs that were not valid. In the simulator it uses every core.

SCENARIO is a YAML file or a built-in name; the default is "default". The built-in
"swarm" draws a new scenario from each seed, and is made for campaigns.`,
		Example: `  zabotage campaign swarm --on sim --seeds 1-10000
  zabotage campaign swarm --on sim --for 10m --fail-fast
  zabotage campaign swarm --on sim --seeds 1-1000000 --shard 3/8 --out shard-3
  zabotage campaign hunt --server apache --seeds 1-100 --for 30m`,
		ValidArgsFunction: completeScenario,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmpty(cmd, "seeds", "shard", "out", "server", "on"); err != nil {
				return err
			}
			if err := errors.Join(readSeeds(&opts, seeds), readShard(shard, &opts.Shard, &opts.Shards), refuseZero(cmd, "for", "jobs", "keep")); err != nil {
				return badInput(err)
			}
			scenarios, err := changes.load(args)
			if err != nil {
				return err
			}
			opts.Progress = cmd.ErrOrStderr()
			changes.announce()
			c, err := runner.Campaign(cmd.Context(), scenarios, opts)
			return concludeCampaign(cmd, c, maxUnknown, err)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&seeds, "seeds", "", "run the seeds `A-B`, both included (with --for, the default is from 1 on)")
	flags.StringVar(&shard, "shard", "", "run only shard `I/N` of the seeds, with I from 0; N alone takes I from $"+shardVariable)
	flags.DurationVar(&opts.For, "for", 0, "start no more runs after `D`, such as 10m")
	addWorldFlag(cmd, &opts.On)
	addServerFlag(cmd, &opts.Server)
	changes.addTo(cmd)
	addAppFlags(cmd, &changes.overrides)
	addOutFlag(cmd, &opts.Out)
	flags.IntVar(&opts.Jobs, "jobs", 0, "make `N` runs at once (default: one a core in the simulator, one in Docker)")
	flags.IntVar(&opts.Keep, "keep", 0, "keep the folders of `N` runs for each rule (default 100)")
	flags.BoolVar(&opts.FailFast, "fail-fast", false, "start no more runs once one is invalid")
	flags.BoolVar(&opts.NoInvariants, "no-invariants", false, "in the simulator, judge only what clients saw")
	addMaxUnknownFlag(cmd, &maxUnknown)
	return cmd
}

func readSeeds(opts *runner.CampaignOptions, text string) error {
	const endless = math.MaxInt64
	if text == "" && opts.For != 0 {
		opts.Seeds = result.Seeds{First: 1, Last: endless}
		return nil
	} else if text == "" {
		return errors.New("a campaign needs --seeds, such as 1-1000, or --for, such as 10m")
	}
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	var firstErr, lastErr error
	opts.Seeds.First, firstErr = strconv.ParseUint(strings.TrimSpace(first), 10, 64)
	opts.Seeds.Last, lastErr = strconv.ParseUint(strings.TrimSpace(last), 10, 64)
	if firstErr != nil || lastErr != nil {
		return fmt.Errorf("--seeds must be a range such as 1-1000, or one number, not %q", text)
	}
	return nil
}

func readShard(text string, shard, shards *int) error {
	if text == "" {
		return nil
	}
	index, count, hasIndex := strings.Cut(text, "/")
	if !hasIndex {
		if index, count = os.Getenv(shardVariable), text; index == "" {
			return fmt.Errorf("--shard %s gives no index, and $%s is not set: write I/N, such as 0/8", text, shardVariable)
		}
	}
	var indexErr, countErr error
	*shard, indexErr = strconv.Atoi(strings.TrimSpace(index))
	*shards, countErr = strconv.Atoi(strings.TrimSpace(count))
	if indexErr != nil || countErr != nil || *shards < 1 {
		return fmt.Errorf("--shard must be I/N with I from 0, such as 0/8, not %q", index+"/"+count)
	}
	return nil
}

// refuseZero catches a zero or less, which to package runner would mean the default.
func refuseZero(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		flag := cmd.Flag(name)
		if value := flag.Value.String(); flag.Changed && (value == flag.DefValue || strings.HasPrefix(value, "-")) {
			return badInput(fmt.Errorf("--%s must be more than 0", name))
		}
	}
	return nil
}

// percent is a flag such as 1% or 0.5.
type percent float64

func (p *percent) String() string { return strconv.FormatFloat(float64(*p), 'g', -1, 64) }

func (*percent) Type() string { return "percent" }

func (p *percent) Set(text string) error {
	value, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if inRange := 0 <= value && value < 100; err != nil || !inRange {
		return errors.New("it must be a percentage below 100, such as 1")
	}
	*p = percent(value)
	return nil
}

func addMaxUnknownFlag(cmd *cobra.Command, share *percent) {
	cmd.Flags().Var(share, "max-unknown", "exit with 0 even if up to `PERCENT` of the runs are unknown")
}

// concludeCampaign prints a campaign's summary, if it got as far as one, and returns what gives its exit code.
func concludeCampaign(cmd *cobra.Command, c *result.Campaign, maxUnknown percent, err error) error {
	if c == nil {
		return err
	}
	printErr := announce(cmd, c.Dir, func(w io.Writer) error { return report.CampaignSummary(w, c) })
	switch err = errors.Join(err, printErr); {
	case c.Invalid > c.Excused:
		return exitError{exitInvalid, err}
	case err != nil:
		return err
	case c.Errors > 0:
		return exitError{code: exitEnvironment}
	case c.Runs == 0 || c.Interrupted || len(c.Missing) > 0 || percent(100*c.Unknown) > maxUnknown*percent(c.Runs):
		return exitError{code: exitUnknown}
	}
	return nil
}
