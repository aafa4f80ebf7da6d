package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/result"
)

// huntMutants prints what becomes of a sample of mutants. Whether a survivor is harmless is for a reader to say.
func huntMutants(count int, o options) error {
	all, err := allMutants(o.root)
	if err != nil {
		return err
	}
	rand.New(rand.NewPCG(o.first, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	sample := all[:min(count, len(all))]
	h, err := newMutantHunt(sample, o)
	if err != nil {
		return err
	}
	fmt.Println("| Mutant | Operator | Was | Is | Caught as | CPU s |\n|---|---|---|---|---|--:|")
	caught := 0
	for i, m := range sample {
		found, err := h.try(i + 1)
		switch {
		case err != nil:
			return err
		case found.cpu == 0:
			found.rule = "**survived**, never reached"
		case found.rule == "":
			found.rule = "**survived**"
		default:
			caught++
		}
		fmt.Printf("| %s | %s | %s | %s | %s | %.1f |\n", m, m.operator, cell(m.was), cell(m.is), found.rule, found.cpu.Seconds())
	}
	fmt.Printf("\n%d of %d mutants caught within %d seeds, drawn from %d.\n", caught, len(sample), h.seeds, len(all))
	return nil
}

func cell(code string) string {
	return "` " + strings.ReplaceAll(strings.Join(strings.Fields(code), " "), "|", `\|`) + " `"
}

// mutantHunt gives each mutant the seeds that the unchanged server gets through in the time allowed.
type mutantHunt struct {
	options
	zabotage, reachedDir string
	seeds                uint64
}

func newMutantHunt(sample []mutant, o options) (*mutantHunt, error) {
	h := &mutantHunt{options: o, reachedDir: filepath.Join(o.out, "reached")}
	if err := os.MkdirAll(h.reachedDir, 0o755); err != nil {
		return nil, err
	}
	switches, err := withSwitches(o.root, sample, h.reachedDir)
	if err != nil {
		return nil, err
	}
	if h.zabotage, err = switches.build(o.root, o.out, "./cmd/zabotage"); err != nil {
		return nil, err
	}
	control, err := hunt{
		zabotage: h.zabotage, arguments: []string{"swarm", "--on", "sim"}, dir: filepath.Join(o.out, "control"),
		first: o.first, last: o.last, cpuLimit: o.cpuLimit, wallLimit: forever,
	}.run()
	if err != nil {
		return nil, err
	}
	if control.rule != "" {
		return nil, fmt.Errorf("%s breaks %s with no mutant on, so no catch can be trusted: mend that first", control.run, control.rule)
	}
	h.seeds = uint64(float64(control.seeds) * min(o.cpuLimit.Seconds()/control.cpu.Seconds(), 1))
	return h, nil
}

// try counts any violation, the simulator's invariants too. A mutant that the seeds never reach would run as the control did, and costs nothing.
func (h *mutantHunt) try(number int) (c catch, err error) {
	if _, unreached := os.Stat(filepath.Join(h.reachedDir, strconv.Itoa(number))); unreached != nil {
		return c, nil
	}
	out := filepath.Join(h.out, fmt.Sprint("mutant-", number))
	// The limits are for a mutant that loops, or allocates without end.
	c.cpu, err = execute("env", fmt.Sprint(mutantVariable, "=", number), "prlimit", "--data=4000000000", fmt.Sprint("--cpu=", int(3*h.cpuLimit/time.Second)),
		h.zabotage, "campaign", "swarm", "--on", "sim", "--fail-fast", "--keep", "1", "--seeds", fmt.Sprintf("%d-%d", h.first, h.first+h.seeds-1), "--out", out)
	if err != nil {
		c.rule = "no verdict"
		return c, nil
	}
	campaign, err := result.ReadCampaign(out)
	switch {
	case err != nil:
	case len(campaign.Failures) > 0:
		c.rule = "`" + campaign.Failures[0].Rule + "`"
	case campaign.Unknown > campaign.Runs/10:
		c.rule = "over a tenth unknown"
	}
	return c, err
}
