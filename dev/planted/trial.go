package main

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/zabotage/zabotage/result"
)

// options say how bugs are tried.
type options struct {
	root, out string
	// unchanged is a zabotage without any bug.
	unchanged string
	// first and last are the seeds that a hunt may use.
	first, last uint64
	// cpuLimit is for the simulator, and wallLimit for Docker.
	cpuLimit, wallLimit time.Duration
	shrinkLimit         time.Duration
	// quick leaves out shrinking, and the second hunt with the inner invariants on.
	quick bool
	// docker names the scenario to run in Docker, in place of swarm in the simulator.
	docker string
	// from is the zabd that such a scenario upgrades from, if any.
	from string
	// explore hunts with that command, in place of swarm.
	explore bool
	// mutants and accounts ask for those measures, in place of a hunt.
	mutants  int
	accounts bool
}

// trial is all that was learnt about one bug.
type trial struct {
	bug bug
	catch
	shrunk *result.Run
	// inner is the hunt with the simulator's invariants on, if they found the bug sooner.
	inner catch
}

const forever = time.Duration(math.MaxInt64)

func try(b bug, o options) (t trial, err error) {
	t.bug = b
	dir := filepath.Join(o.out, b.Name)
	if o.docker != "" {
		t.catch, err = tryInDocker(b, dir, o)
		return t, err
	}
	zabotage, err := b.build(o.root, dir, "./cmd/zabotage")
	if err != nil {
		return t, err
	}
	if o.explore {
		t.catch, err = tryExploring(zabotage, filepath.Join(dir, "explored"), o)
		return t, err
	}
	h := hunt{
		zabotage: zabotage, arguments: []string{"swarm", "--on", "sim", "--no-invariants"}, dir: filepath.Join(dir, "clients"),
		first: o.first, last: o.last, liveness: b.Liveness, cpuLimit: o.cpuLimit, wallLimit: forever,
	}
	if t.catch, err = h.run(); err == nil && t.rule != "" {
		err = ruleOutFalseAlarm(h, t.catch, o.unchanged)
	}
	if err != nil || o.quick {
		return t, err
	}
	if t.rule != "" {
		if t.shrunk, err = shrink(zabotage, t.run, filepath.Join(dir, "shrunk"), o.shrinkLimit); err != nil {
			return t, err
		}
	}
	// The same seeds, but for the one that caught it: any failure among them is the invariants' doing.
	h.arguments, h.dir, h.last = []string{"swarm", "--on", "sim"}, filepath.Join(dir, "invariants"), o.first+t.seeds-2
	if t.inner, err = h.run(); t.inner.indirect {
		t.inner = catch{}
	}
	return t, err
}

// ruleOutFalseAlarm runs the seed that caught a bug without the bug.
func ruleOutFalseAlarm(h hunt, c catch, unchanged string) error {
	seed := h.first + c.seeds - 1
	h.zabotage, h.first, h.last, h.dir = unchanged, seed, seed, h.dir+"-control"
	control, err := h.run()
	if err == nil && control.rule != "" {
		return fmt.Errorf("seed %d breaks %s with no bug planted, so no catch can be trusted: mend that first", seed, control.rule)
	}
	return err
}

// tryInDocker tests a zabd binary with the bug in it, with a harness that has none.
func tryInDocker(b bug, dir string, o options) (catch, error) {
	zabd, err := b.build(o.root, dir, "./cmd/zabd")
	if err != nil {
		return catch{}, err
	}
	arguments := []string{o.docker, "--on", "docker", "--server", cmp.Or(o.from, zabd)}
	if o.from != "" {
		arguments = append(arguments, "--to", zabd)
	}
	return hunt{
		zabotage: o.unchanged, arguments: arguments, dir: filepath.Join(dir, "docker"),
		first: o.first, last: o.last, liveness: b.Liveness, cpuLimit: forever, wallLimit: o.wallLimit,
	}.run()
}

// tryExploring uses one core, so that its time is the processor's. The simulator's invariants are on.
func tryExploring(zabotage, out string, o options) (c catch, err error) {
	began := time.Now()
	c.cpu, err = execute(zabotage, "explore", "--on", "sim", "--jobs", "1", "--fail-fast", "--seed", fmt.Sprint(o.first), "--for", o.cpuLimit.String(), "--out", out)
	if c.wall = time.Since(began); err != nil {
		return c, err
	}
	campaign, err := result.ReadCampaign(out)
	if err != nil {
		return c, err
	}
	if c.seeds = uint64(campaign.Runs); len(campaign.Failures) > 0 {
		c.rule = campaign.Failures[0].Rule
	}
	return c, nil
}
