package main

import (
	"fmt"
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
	noLoss    grade = "no loss" // no data was lost or forked, and the account does not say that any was
)

type grades map[grade]int

func (g grades) losses() int { return g[right] + g[unsettled] + g[wrong] }

// forksData is false of bugs that give wrong answers from the right data, or only stop a server.
func forksData(b bug) bool {
	return slices.Contains([]string{"broadcast", "catch-up", "election", "log", "reconfig", "snapshots"}, b.area) && !b.Liveness &&
		!slices.Contains([]string{
			"sync-without-a-quorum", "sync-before-apply", "read-sees-a-later-write", "pending-change-forgotten", "epoch-written-in-place", "snapshot-not-synced",
		}, b.Name)
}

// judgeAccounts prints, for each bug, how often the account of a loss names the node and the moment that the simulator saw.
func judgeAccounts(bugs []bug, o options) error {
	fmt.Println("| Bug | Right | Unsettled | Wrong | Of those, from a caught scenario on other seeds | Failures with no loss |\n|---|--:|--:|--:|--:|--:|")
	total := grades{}
	for _, b := range bugs {
		got, repeats, err := gradeAccounts(b, o, catchesPerBug)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %d | %d | %d | %d | %d |\n", b.Name, got[right], got[unsettled], got[wrong], repeats, got[noLoss])
		for g, count := range got {
			total[g] += count
		}
	}
	fmt.Printf("\nOf %d losses, %d accounts are right and %d wrong.\n", total.losses(), total[right], total[wrong])
	if total[wrong] > 0 || 10*total[right] < 9*total.losses() {
		return errEscaped
	}
	return nil
}

// gradeAccounts hunts with swarm for as long as the limit, or ten times that for a first catch.
// It makes up the number, for twice the limit more, by running the scenarios of its catches on other seeds.
func gradeAccounts(b bug, o options, catches int) (got grades, repeats int, err error) {
	b.Edits = slices.Concat(b.Edits, witness)
	dir := filepath.Join(o.out, b.Name)
	zabotage, err := b.build(o.root, dir, "./cmd/zabotage")
	if err != nil {
		return nil, 0, err
	}
	e := &exam{hunt: hunt{zabotage: zabotage, dir: dir}, grades: grades{}, next: o.first}
	for e.next <= o.last && e.losses() < catches && (e.spent.cpu < o.cpuLimit || e.losses() == 0 && e.spent.cpu/10 < o.cpuLimit) && err == nil {
		err = e.try("swarm", min(o.last, e.next+batch))
	}
	drawn, scenarios := e.losses(), slices.Clone(e.scenarios)
	for e.spent = (catch{}); drawn > 0 && e.next <= o.last && e.losses() < catches && e.spent.cpu/2 < o.cpuLimit && err == nil; {
		// Each has its turn, and one that fails again gets another.
		before := e.losses()
		if err = e.try(scenarios[0], min(o.last, e.next+batch/4)); e.losses() > before {
			scenarios = append(scenarios, scenarios[0])
		}
		scenarios = append(scenarios[1:], scenarios[0])
	}
	return e.grades, e.losses() - drawn, err
}

// batch is how many seeds run before their cost is looked at.
const batch = 20

// exam is the grading of one bug's catches.
type exam struct {
	hunt
	grades
	next  uint64
	spent catch
	// scenarios are those of the runs that lost data.
	scenarios []string
}

// try runs a scenario on the next seeds, up to its first failure.
func (e *exam) try(scenario string, last uint64) error {
	e.arguments, e.last = []string{scenario, "--on", "sim", "--no-invariants", "--jobs", "1"}, last
	campaign, err := e.campaign(e.next, &e.spent)
	if err != nil {
		return err
	}
	e.next += uint64(campaign.Runs)
	for _, failure := range failuresBySeed(campaign) {
		run := filepath.Join(campaign.Dir, failure.Dir)
		v, err := readVerdict(run)
		if err != nil {
			return err
		}
		g := v.grade(v.Account)
		if e.grades[g]++; g != noLoss {
			e.scenarios = append(e.scenarios, filepath.Join(run, "scenario.yaml"))
		}
		if g == wrong || g == unsettled {
			fmt.Fprintln(os.Stderr, g, run)
		}
	}
	return nil
}

// verdict is a failed run with what the simulator saw of it.
type verdict struct {
	*result.Run
	seen    *knowledge
	origins []origin
}

func readVerdict(dir string) (v verdict, err error) {
	if v.Run, err = result.ReadRun(dir); err != nil || v.isOfAServer() {
		return v, err
	}
	files, _ := filepath.Glob(filepath.Join(dir, "history.jsonl*"))
	h, err := history.ReadFile(files[0])
	if err != nil {
		return v, err
	}
	sightings, err := readSightings(dir, v.Nodes)
	if err != nil {
		return v, err
	}
	v.seen = learn(sightings)
	v.origins = v.seen.origins(h, v.Violations[0])
	return v, nil
}

// isOfAServer is true if the account is of a death or a stall.
func (v verdict) isOfAServer() bool {
	return v.Violations[0].Rule == history.ServerDied || v.Violations[0].Rule == history.NeverRecovered
}

func (v verdict) grade(told *result.Account) grade {
	blames := told != nil && slices.ContainsFunc(told.Steps, func(s result.Step) bool { return s.Deciding }) && !strings.Contains(told.Text, "do not show")
	switch {
	case v.isOfAServer(), !blames && len(v.origins) == 0 && v.Writes.Lost == 0:
		return noLoss
	case !blames:
		return unsettled
	case slices.ContainsFunc(v.origins, func(o origin) bool { return v.seen.bearsOut(told, o) }):
		return right
	}
	return wrong
}
