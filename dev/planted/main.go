// Command planted measures the harness. It builds zabd with one bug at a time,
// and prints how soon a general campaign catches each. Run it from the module's
// root, with the names of bugs or areas to try only those.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"
)

var errEscaped = errors.New("a bug escaped")

func main() {
	o := options{last: math.MaxInt64}
	flag.Uint64Var(&o.first, "seed", 1, "the first seed")
	flag.DurationVar(&o.cpuLimit, "cpu", 4*time.Minute, "the processor time that a bug may take in the simulator")
	flag.DurationVar(&o.wallLimit, "wall", 3*time.Minute, "the time that a bug may take in Docker")
	flag.DurationVar(&o.shrinkLimit, "shrink", 20*time.Second, "the time that shrinking a catch may take")
	flag.BoolVar(&o.quick, "quick", false, "do not shrink, or try the inner invariants")
	flag.StringVar(&o.docker, "docker", "", "run this `scenario` in Docker, against zabd binaries")
	flag.BoolVar(&o.explore, "explore", false, "hunt with explore in the simulator, for as long as -cpu")
	flag.IntVar(&o.mutants, "mutants", 0, "hunt this many mechanical mutants, drawn by -seed, in place of the planted bugs")
	flag.BoolVar(&o.accounts, "accounts", false, "compare the accounts of 20 catches of each bug with what the simulator saw")
	flag.StringVar(&o.from, "from", "", "with -docker, start on this `zabd` and upgrade to the one with the bug")
	flag.StringVar(&o.out, "out", "", "keep the binaries and runs in this `folder`")
	flag.Parse()
	if err := run(o, flag.Args()); err != nil {
		if !errors.Is(err, errEscaped) {
			fmt.Fprintln(os.Stderr, "planted:", err)
		}
		os.Exit(1)
	}
}

func run(o options, names []string) error {
	bugs, err := selectBugs(names)
	if err != nil {
		return err
	}
	if o.root, err = os.Getwd(); err != nil {
		return err
	}
	if o.out == "" {
		if o.out, err = os.MkdirTemp("", "planted"); err != nil {
			return err
		}
		defer os.RemoveAll(o.out)
	}
	if o.out, err = filepath.Abs(o.out); err != nil {
		return err
	}
	if o.accounts {
		if len(names) == 0 {
			bugs = slices.DeleteFunc(bugs, func(b bug) bool { return !forksData(b) })
		}
		return judgeAccounts(bugs, o)
	}
	if o.mutants > 0 {
		return huntMutants(o.mutants, o)
	}
	if o.unchanged, err = (bug{Name: "zabotage", Edits: unguarded}).build(o.root, o.out, "./cmd/zabotage"); err != nil {
		return err
	}
	fmt.Println(tableHead)
	var trials []trial
	for _, b := range bugs {
		t, err := try(b, o)
		if err != nil {
			return err
		}
		fmt.Println(t.row())
		trials = append(trials, t)
	}
	summary, all := summarise(trials)
	fmt.Printf("\n%s\n", summary)
	if !all {
		return errEscaped
	}
	return nil
}

func selectBugs(names []string) ([]bug, error) {
	all, err := loadBugs()
	if err != nil || len(names) == 0 {
		// Those need an older zabd to start from.
		return slices.DeleteFunc(all, func(b bug) bool { return b.area == "upgrade" }), err
	}
	var selected []bug
	for _, name := range names {
		matches := slices.DeleteFunc(slices.Clone(all), func(b bug) bool { return b.Name != name && b.area != name })
		if len(matches) == 0 {
			return nil, fmt.Errorf("no bug or area is called %q: see dev/planted/bugs", name)
		}
		selected = append(selected, matches...)
	}
	return selected, nil
}
