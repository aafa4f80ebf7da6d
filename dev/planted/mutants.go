package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/zabotage/zabotage/result"
)

// huntMutants prints what becomes of a sample of mutants. Whether a survivor is harmless is for a reader to say.
func huntMutants(count int, o options) error {
	all, err := allMutants(o.root)
	if err != nil {
		return err
	}
	fmt.Println("| Mutant | Operator | Was | Is | Caught as | CPU s |\n|---|---|---|---|---|--:|")
	tried, caught := 0, 0
	for _, i := range rand.New(rand.NewPCG(o.first, 0)).Perm(len(all)) {
		if tried == count {
			break
		}
		m := all[i]
		found, err := tryMutant(m, filepath.Join(o.out, fmt.Sprint("mutant-", i)), o)
		if errors.Is(err, errNoBuild) {
			continue
		} else if err != nil {
			return err
		}
		if tried++; found.rule == "" {
			found.rule = "**survived**"
		} else {
			caught++
		}
		fmt.Printf("| %s | %s | %s | %s | %s | %.1f |\n", m, m.operator, cell(m.edit.Find), cell(m.edit.Replace), found.rule, found.cpu.Seconds())
	}
	fmt.Printf("\n%d of %d mutants caught, drawn from %d.\n", caught, tried, len(all))
	return nil
}

func cell(code string) string {
	return "` " + strings.ReplaceAll(strings.Join(strings.Fields(code), " "), "|", `\|`) + " `"
}

// tryMutant uses one core, so that its time is the processor's. Any violation counts, the simulator's invariants too.
func tryMutant(m mutant, dir string, o options) (c catch, err error) {
	zabotage, err := bug{Name: m.String(), Edits: []edit{m.edit}}.build(o.root, dir, "./cmd/zabotage")
	if err != nil {
		return c, err
	}
	defer os.Remove(zabotage)
	out := filepath.Join(dir, "campaign")
	// The limit on memory is for a mutant that loops and allocates.
	c.cpu, err = execute("prlimit", "--data=4000000000", zabotage, "campaign", "swarm", "--on", "sim", "--jobs", "1", "--fail-fast", "--for", o.cpuLimit.String(), "--out", out)
	if err != nil {
		c.rule = "no verdict: the simulator was stuck or died"
		return c, nil
	}
	campaign, err := result.ReadCampaign(out)
	if err == nil && len(campaign.Failures) > 0 {
		c.rule = "`" + campaign.Failures[0].Rule + "`"
	}
	return c, err
}
