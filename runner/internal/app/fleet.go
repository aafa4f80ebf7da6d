// Package app runs the replicas of a user's applications, each behind a proxy of its own, and plays their faults.
package app

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/appcheck"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/shell"
	"github.com/zabotage/zabotage/scenario"
)

const (
	// harnessID is the client that asks after the replicas' sessions. Theirs follow, above any workload's.
	harnessID = 1_000_000
	pollEvery = 50 * time.Millisecond

	// startPatience is how long an application has to connect and act, unless it says otherwise.
	startPatience = time.Minute
	// calm is how long the replicas are watched after healing, at the least.
	calm = 2 * time.Second
	// stopGrace is how long a replica has to end when it is asked to.
	stopGrace = 10 * time.Second
)

var harness = history.Client{ID: harnessID, Workload: history.Harness}

// Fleet is the applications of one run.
type Fleet struct {
	scenario *scenario.Scenario
	recorder *history.Recorder
	apps     []*app
	// life ends with the run, and is for what the script's end must not leave half done.
	life    context.Context
	scratch string
	stop    sync.Once

	// judge is the same as gives the verdict, but up to the moment. The faults go by what it knows.
	judging sync.Mutex
	judge   *appcheck.Observer

	// mu guards what follows, and the state of apps and replicas. It is never held across a wait.
	mu     sync.Mutex
	random *rand.Rand
	// unstartable is why a replica never got as far as connecting.
	unstartable error
}

type app struct {
	scenario.App
	acts     *regexp.Regexp
	replicas []*replica

	// actor made the last act, and pace is the time between two in a row.
	actor *replica
	pace  time.Duration
	// nextAct is closed, and replaced, at each act.
	nextAct chan struct{}
}

// Describe is for a history's header.
func Describe(apps []scenario.App) (described []history.App) {
	for _, a := range apps {
		described = append(described, history.App{Name: a.Name, Replicas: a.Replicas, Acts: a.Acts})
	}
	return described
}

// Check finds what would keep the applications from starting, without running them.
func Check(ctx context.Context, apps []scenario.App) error {
	for _, a := range apps {
		if a.Run == "" {
			return input.Errorf("the application %q has no command: give one with --app, or with \"run\" in the scenario", a.Name)
		}
		if _, err := accountOf(a); err != nil {
			return input.Errorf("the application %s: %w", a.Name, err)
		}
		if err := shell.Check(ctx, a.Run); err != nil {
			return input.Errorf("the application %s: %w", a.Name, err)
		}
	}
	return nil
}

// New returns the fleet of a drawn scenario. It must be given every record of the run.
func New(drawn *scenario.Scenario) *Fleet {
	return &Fleet{
		scenario: drawn, random: rand.New(rand.NewPCG(*drawn.Seed, harnessID)),
		judge: appcheck.NewObserver(&history.Header{Apps: Describe(drawn.Apps)}),
	}
}

// Observe takes the run's next record.
func (f *Fleet) Observe(r history.Record) {
	f.ask(func(o *appcheck.Observer) bool { o.Observe(r); return true })
}

func (f *Fleet) ask(question func(*appcheck.Observer) bool) bool {
	f.judging.Lock()
	defer f.judging.Unlock()
	return question(f.judge)
}

// Broken reports whether an application has broken a rule.
func (f *Fleet) Broken() bool { return f.ask((*appcheck.Observer).Broken) }

func (f *Fleet) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// Start starts every replica, and reports whether they got to work. Stop must follow, even an error.
func (f *Fleet) Start(ctx context.Context, servers []string, recorder *history.Recorder) (working bool, err error) {
	f.life, f.recorder = ctx, recorder
	if f.scratch, err = os.MkdirTemp("", "zabotage-apps-"); err != nil {
		return false, err
	}
	id := harnessID
	for _, described := range f.scenario.Apps {
		a := &app{App: described, nextAct: make(chan struct{})}
		if f.apps = append(f.apps, a); a.Acts != "" {
			a.acts = regexp.MustCompile(a.Acts) // the scenario is valid
		}
		for number := 1; number <= a.Replicas; number++ {
			id++
			r, err := f.newReplica(a, history.Client{ID: id, Workload: history.Harness, App: a.Name, Replica: number}, servers)
			if err != nil {
				return false, err
			}
			a.replicas = append(a.replicas, r)
		}
	}
	defer f.loseFirstReplies()()
	for _, r := range f.replicas() {
		if err := r.revive(); err != nil {
			return false, err
		}
	}
	working = true
	for _, a := range f.apps {
		working = working && f.await(ctx, cmp.Or(a.Patience, startPatience), func() bool {
			f.locked(func() { err = f.unstartable })
			return err != nil || f.actedSince(a, 0) && !slices.ContainsFunc(a.replicas, (*replica).starting) && !f.suspects(a)
		})
	}
	return working && err == nil, cmp.Or(err, ctx.Err())
}

func (f *Fleet) replicas() (all []*replica) {
	for _, a := range f.apps {
		all = append(all, a.replicas...)
	}
	return all
}

// await reports whether a condition came true in time. A broken rule ends every wait.
func (f *Fleet) await(ctx context.Context, patience time.Duration, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !condition() {
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return false
		}
		if f.Broken() {
			return false
		}
	}
	return true
}

func (f *Fleet) sleep(ctx context.Context, d time.Duration) {
	f.await(ctx, d, func() bool { return false })
}

// actedSince is true of an application that cannot be seen to act.
func (f *Fleet) actedSince(a *app, at time.Duration) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return a.acts == nil || a.actor != nil && a.actor.acted > at
}

func (f *Fleet) suspects(a *app) bool {
	return f.ask(func(o *appcheck.Observer) bool {
		return slices.ContainsFunc(a.replicas, func(r *replica) bool { return o.Suspect(r.client) })
	})
}

// suspicionTime is enough for a suspicion to be proved or dropped. Proof takes a reply, if only to a ping.
func (a *app) suspicionTime() time.Duration { return appcheck.Grace + 2*time.Second + a.timeout()/2 }

// timeout is the longest of the replicas' sessions.
func (a *app) timeout() (longest time.Duration) {
	for _, r := range a.replicas {
		longest = max(longest, timeoutOf(r.proxy.Sessions()))
	}
	return longest
}

// Settle is called once the healed ensemble serves. It waits for the applications to act again, and for any suspicion to be decided.
// Ran is a clock that stands still while the machine stalls, so that a slow one does not look like a stuck application.
func (f *Fleet) Settle(ctx context.Context, ran func() time.Duration) {
	healed := f.recorder.Now()
	var settling sync.WaitGroup
	for _, a := range f.apps {
		settling.Go(func() {
			var pace time.Duration
			var last *replica
			f.locked(func() { pace, last = a.pace, a.actor })
			// A dead actor's session must expire first, and a new leader may have begun that anew.
			patience := cmp.Or(a.Patience, max(30*time.Second, 2*a.timeout()+10*time.Second)+3*pace).Round(time.Second)
			if a.acts != nil && last == nil {
				return // it never got to work
			}
			const slowest = 5
			deadline := ran() + patience
			if f.await(ctx, slowest*patience, func() bool { return f.actedSince(a, healed) || ran() > deadline }) && !f.actedSince(a, healed) {
				last.note(history.Note{Kind: appcheck.GaveUp, Number: int64(patience), Values: last.output.LastLines()})
			}
			f.await(ctx, appcheck.Grace, func() bool { return !slices.ContainsFunc(a.replicas, (*replica).starting) })
			f.sleep(ctx, calm)
			f.await(ctx, a.suspicionTime(), func() bool { return !f.suspects(a) })
		})
	}
	settling.Wait()
}

// Stop ends the replicas, and closes their sessions so that the tree lies still. Later calls do nothing.
func (f *Fleet) Stop(ctx context.Context) {
	f.stop.Do(func() {
		var stopping sync.WaitGroup
		for _, r := range f.replicas() {
			r.note(history.Note{Kind: appcheck.Stopped, Values: []string{"the run has ended"}})
		}
		for _, r := range f.replicas() {
			stopping.Go(r.retire)
		}
		stopping.Wait()
		for _, r := range f.replicas() {
			stopping.Go(func() {
				r.proxy.Close()
				for _, s := range r.proxy.Sessions() {
					if _, err := r.proxy.End(ctx, s, harness); err != nil {
						return // no server answers, which the run finds out for itself
					}
				}
			})
		}
		stopping.Wait()
		_ = os.RemoveAll(f.scratch) // what is left is the system's to clean
	})
}

// Logs is the end of each replica's output, by the name of its file.
func (f *Fleet) Logs() map[string][]byte {
	logs := map[string][]byte{}
	for _, r := range f.replicas() {
		logs[fmt.Sprintf("app-%s-%d.log", r.client.App, r.client.Replica)] = r.output.Bytes()
	}
	return logs
}
