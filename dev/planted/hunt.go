package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
)

const (
	// slice is how long one campaign runs before its cost is looked at.
	slice = 8 * time.Second
	// enoughDeaths ends the search for a client's evidence against a bug that only ever stops the server.
	enoughDeaths = 25
)

// hunt is a search for one bug, by campaigns that know nothing of it.
type hunt struct {
	zabotage string
	// arguments name the scenario, the world and the server.
	arguments   []string
	dir         string
	first, last uint64
	// liveness is as in bug.
	liveness bool
	// The search ends when it has cost either.
	cpuLimit, wallLimit time.Duration
}

// catch is the outcome of a hunt. It has no rule if the bug escaped.
type catch struct {
	rule string
	// indirect means that the server died or stalled, and no client saw a broken promise.
	indirect  bool
	seeds     uint64
	cpu, wall time.Duration
	run       string
}

func (h hunt) run() (catch, error) {
	var spent, death catch
	for next, deaths := h.first, 0; next <= h.last && spent.cpu < h.cpuLimit && spent.wall < h.wallLimit && deaths < enoughDeaths; {
		campaign, err := h.campaign(next, &spent)
		if err != nil {
			return spent, err
		}
		for _, failure := range failuresBySeed(campaign) {
			found := spent
			found.seeds, found.run = failure.Seed-h.first+1, filepath.Join(campaign.Dir, failure.Dir)
			run, err := result.ReadRun(found.run)
			if err != nil {
				return spent, err
			}
			if found.rule = directRule(run.Violations); found.rule != "" {
				return found, nil
			}
			if found.rule = run.Violations[0].Rule; h.liveness && found.rule == history.NeverRecovered {
				return found, nil
			}
			found.indirect = true
			death = cmp.Or(death, found)
			deaths++
		}
		next += uint64(campaign.Runs)
		spent.seeds = next - h.first
	}
	return cmp.Or(death, spent), nil
}

func (h hunt) campaign(from uint64, spent *catch) (*result.Campaign, error) {
	out := filepath.Join(h.dir, fmt.Sprint("from-", from))
	arguments := slices.Concat([]string{"campaign"}, h.arguments, []string{
		"--seeds", fmt.Sprintf("%d-%d", from, h.last), "--for", slice.String(), "--fail-fast", "--keep", "4", "--out", out,
	})
	began := time.Now()
	cpu, err := execute(h.zabotage, arguments...)
	spent.cpu += cpu
	spent.wall += time.Since(began)
	campaign, unread := result.ReadCampaign(out)
	// A bug can keep an ensemble from forming, which is an error of that run alone.
	if err != nil && (unread != nil || campaign.Errors == 0 || campaign.Errors == campaign.Runs) {
		return nil, err
	}
	return campaign, unread
}

// execute runs zabotage, for which any verdict is a success, and returns the processor time that it took.
func execute(zabotage string, arguments ...string) (time.Duration, error) {
	const invalid, unknown = 1, 3
	var output bytes.Buffer
	command := exec.Command(zabotage, arguments...)
	command.Stdout, command.Stderr = &output, &output
	err := command.Run()
	exit, exited := errors.AsType[*exec.ExitError](err)
	if err != nil && !exited {
		return 0, err
	}
	cpu := command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	if exited && exit.ExitCode() != invalid && exit.ExitCode() != unknown {
		return cpu, fmt.Errorf("%v: %w\n%s", command.Args, err, &output)
	}
	return cpu, nil
}

func failuresBySeed(campaign *result.Campaign) (kept []result.Example) {
	for _, group := range campaign.Failures {
		kept = append(kept, group.Runs...)
	}
	kept = slices.DeleteFunc(kept, func(e result.Example) bool { return e.Dir == "" })
	slices.SortFunc(kept, func(a, b result.Example) int { return cmp.Compare(a.Seed, b.Seed) })
	return kept
}

// directRule is the first rule broken, leaving out a server's death or stall.
func directRule(violations []checker.Violation) string {
	for _, v := range violations {
		if v.Rule != history.ServerDied && v.Rule != history.NeverRecovered {
			return v.Rule
		}
		if rule := directRule(v.Consequences); rule != "" {
			return rule
		}
	}
	return ""
}

// shrink returns the smallest form of a failed run.
func shrink(zabotage, run, out string, limit time.Duration) (*result.Run, error) {
	if _, err := execute(zabotage, "shrink", run, "--for", limit.String(), "--out", out); err != nil {
		return nil, err
	}
	return result.ReadRun(out)
}
