package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

// catchesPerBug is how many failed runs' accounts are judged for each bug.
const catchesPerBug = 20

// grade is how an account compares with what the simulator saw.
type grade string

const (
	right     grade = "right"
	unsettled grade = "unsettled" // there is no account of the loss, or it says that it does not know
	wrong     grade = "wrong"
	noLoss    grade = "no acknowledged write lost"
)

// judgeAccounts prints, for each bug, how often the account of a loss names the node and the moment that the simulator saw.
func judgeAccounts(bugs []bug, o options) error {
	fmt.Println("| Bug | Right | Unsettled | Wrong | No acknowledged write lost |\n|---|--:|--:|--:|--:|")
	total := map[grade]int{}
	for _, b := range bugs {
		grades, err := gradeAccounts(b, o)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %d | %d | %d | %d |\n", b.Name, grades[right], grades[unsettled], grades[wrong], grades[noLoss])
		for g := range maps.Keys(grades) {
			total[g] += grades[g]
		}
	}
	losses := total[right] + total[unsettled] + total[wrong]
	fmt.Printf("\nOf %d losses, %d accounts are right and %d wrong.\n", losses, total[right], total[wrong])
	if total[wrong] > 0 || 10*total[right] < 9*losses {
		return errEscaped
	}
	return nil
}

func gradeAccounts(b bug, o options) (map[grade]int, error) {
	b.Edits = append(slices.Clone(b.Edits), witness...)
	dir := filepath.Join(o.out, b.Name)
	zabotage, err := b.build(o.root, dir, "./cmd/zabotage")
	if err != nil {
		return nil, err
	}
	defer os.Remove(zabotage)
	h := hunt{zabotage: zabotage, arguments: []string{"swarm", "--on", "sim", "--no-invariants"}, dir: dir, last: o.last}
	grades := map[grade]int{}
	var spent catch
	for next := o.first; next <= o.last && spent.cpu < o.cpuLimit && grades[right]+grades[unsettled]+grades[wrong] < catchesPerBug; {
		campaign, err := h.campaign(next, &spent)
		if err != nil {
			return nil, err
		}
		for _, failure := range failuresBySeed(campaign) {
			run := filepath.Join(campaign.Dir, failure.Dir)
			g, err := gradeRun(run)
			if err != nil {
				return nil, err
			}
			if grades[g]++; g == wrong || g == unsettled {
				fmt.Fprintln(os.Stderr, g, run)
			}
		}
		next += uint64(campaign.Runs)
	}
	return grades, nil
}

func gradeRun(dir string) (grade, error) {
	run, err := result.ReadRun(dir)
	if err != nil {
		return "", err
	}
	if rule := run.Violations[0].Rule; rule == history.ServerDied || rule == history.NeverRecovered {
		return noLoss, nil // its account is of that
	}
	seen, err := readKnowledge(dir, run)
	if err != nil {
		return "", err
	}
	origins, told := seen.origins(), run.Account
	switch blames := told != nil && len(told.Steps) > 0 && !strings.Contains(told.Text, "do not show"); {
	case !blames && len(origins) == 0:
		return noLoss, nil
	case !blames:
		return unsettled, nil
	case slices.ContainsFunc(origins, func(o origin) bool { return seen.bearsOut(told, o) }):
		return right, nil
	}
	return wrong, nil
}
