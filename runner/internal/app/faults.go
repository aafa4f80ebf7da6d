package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/proxy"
	"github.com/zabotage/zabotage/nemesis"
)

// ending takes a fault off its replicas, and says whether it bit and what shows that.
type ending func() (bit bool, evidence string, err error)

// Inject is for nemesis.OnReplicas.
func (f *Fleet) Inject(ctx context.Context, fault nemesis.Fault) (heal func() error, err error) {
	a := f.app(fault.App)
	replicas, why := f.aim(ctx, a, fault)
	record := f.recordFault(fault, replicas)
	if len(replicas) == 0 {
		f.recorder.FaultEnded(record, false, why)
		return nil, nil
	}
	release := f.mark(fault.Kind, replicas)
	var end ending
	switch fault.Kind {
	case nemesis.LoseReply:
		end = loseReplies(replicas, fault.Request, false)
	case nemesis.Expire:
		end = f.expire(a, replicas, fault.For.Min)
	case nemesis.Cut:
		end = cut(replicas)
	case nemesis.Crash:
		end = crash(replicas)
	case nemesis.Pause:
		end, err = pause(replicas)
	case nemesis.Delay:
		end = obstruct(replicas, proxy.Obstacle{Delay: fault.Delay.Min, Jitter: fault.Jitter.Min}, "delayed")
	default:
		way := map[nemesis.Shape]proxy.Direction{nemesis.OneWay: proxy.ToClient, nemesis.OneWayOut: proxy.ToServer}[fault.Shape]
		end = obstruct(replicas, proxy.Obstacle{Withhold: cmp.Or(way, proxy.BothWays)}, "withheld")
	}
	heal = func() error {
		defer release()
		bit, evidence, err := end()
		f.recorder.FaultEnded(record, bit, evidence)
		return err
	}
	if err != nil || fault.Kind == nemesis.Cut || fault.Kind == nemesis.Expire {
		return nil, errors.Join(err, heal())
	}
	return heal, nil
}

func (f *Fleet) app(name string) *app {
	return f.apps[slices.IndexFunc(f.apps, func(a *app) bool { return a.Name == name })]
}

func (f *Fleet) recordFault(fault nemesis.Fault, replicas []*replica, words ...string) int {
	var numbers []string
	for _, r := range replicas {
		numbers = append(numbers, strconv.Itoa(r.client.Replica))
	}
	words = append([]string{strings.TrimSpace(fault.App + " " + strings.Join(numbers, ",")), string(fault.Shape), fault.Request}, words...)
	if fault.Kind == nemesis.Delay {
		words = append(words, fault.Delay.String())
	}
	detail := strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), ", ")
	return f.recorder.FaultStarted(history.Fault{Kind: string(fault.Kind), Nodes: []int{}, App: fault.App, Detail: detail, Effect: &history.Effect{Holds: true}})
}

func silences(kind nemesis.Kind) bool {
	return kind == nemesis.Expire || kind == nemesis.Partition || kind == nemesis.Crash || kind == nemesis.Pause
}

// mark keeps later faults from aiming at replicas that this one has taken out of service.
func (f *Fleet) mark(kind nemesis.Kind, replicas []*replica) (release func()) {
	change := func(by int) {
		now := f.recorder.Now()
		f.locked(func() {
			for _, r := range replicas {
				r.silenced, r.hit = r.silenced+by, now
			}
		})
	}
	if !silences(kind) {
		return func() {}
	}
	change(1)
	return func() { change(-1) }
}

// aim chooses a fault's replicas, or says why it found none.
func (f *Fleet) aim(ctx context.Context, a *app, fault nemesis.Fault) (replicas []*replica, why string) {
	choice := fault.Replica
	switch {
	case choice != "":
	case fault.Kind == nemesis.LoseReply:
		choice = "all"
	case a.acts != nil:
		choice = "actor"
	}
	if silences(fault.Kind) {
		// Ending a session or a process would destroy the evidence against it.
		f.await(ctx, cmp.Or(fault.Within.Min, a.suspicionTime()), func() bool { return !f.suspects(a) })
	}
	if choice == "actor" {
		f.awaitAct(ctx, a, cmp.Or(fault.Within.Min, 10*time.Second+a.timeout()))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	number, err := strconv.Atoi(choice)
	switch {
	case ctx.Err() != nil:
		return nil, "the faults ended first"
	case err == nil:
		return a.replicas[number-1 : number], ""
	case choice == "all":
		return a.replicas, ""
	case choice == "actor" && (a.actor == nil || a.actor.silenced > 0):
		return nil, "no replica was acting"
	case choice == "actor":
		return []*replica{a.actor}, ""
	}
	replicas = slices.DeleteFunc(slices.Clone(a.replicas), func(r *replica) bool { return r.silenced > 0 || choice == "standby" && r == a.actor })
	if len(replicas) == 0 {
		return nil, "no replica was left to choose"
	}
	f.random.Shuffle(len(replicas), func(i, j int) { replicas[i], replicas[j] = replicas[j], replicas[i] })
	if choice == "standby" {
		// What an earlier fault did to a replica should have time to show.
		slices.SortStableFunc(replicas, func(a, b *replica) int { return cmp.Compare(a.hit, b.hit) })
	}
	return replicas[:1], ""
}

// awaitAct returns just after an act of a replica in service, which is the best moment to find it holding its lock.
func (f *Fleet) awaitAct(ctx context.Context, a *app, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for inService := false; !inService; {
		var next chan struct{}
		f.locked(func() { next = a.nextAct })
		select {
		case <-next:
			f.locked(func() { inService = a.actor.silenced == 0 })
		case <-ctx.Done():
			return
		}
	}
}

func obstruct(replicas []*replica, o proxy.Obstacle, verb string) ending {
	var removers []func() int
	for _, r := range replicas {
		removers = append(removers, r.proxy.Place(o))
	}
	return func() (bool, string, error) {
		met := 0
		for _, remove := range removers {
			met += remove()
		}
		return met > 0, fmt.Sprint(english.Plural(met, "frame", ""), " ", verb), nil
	}
}

func cut(replicas []*replica) ending {
	closed := 0
	for _, r := range replicas {
		closed += r.proxy.Cut()
	}
	return func() (bool, string, error) {
		return closed > 0, english.Plural(closed, "connection", "") + " closed", nil
	}
}

func crash(replicas []*replica) ending {
	killed := 0
	for _, r := range replicas {
		if r.crash() {
			killed++
		}
	}
	return func() (_ bool, _ string, err error) {
		for _, r := range replicas {
			err = errors.Join(err, r.revive())
		}
		return killed > 0, english.Plural(killed, "replica", "") + " killed", err
	}
}

func pause(replicas []*replica) (_ ending, err error) {
	frozen := 0
	for _, r := range replicas {
		running, pauseErr := r.pause(1)
		if err = errors.Join(err, pauseErr); running && pauseErr == nil {
			frozen++
		}
	}
	return func() (_ bool, _ string, err error) {
		for _, r := range replicas {
			_, resumeErr := r.pause(-1)
			err = errors.Join(err, resumeErr)
		}
		return frozen > 0, english.Plural(frozen, "replica", "") + " frozen", err
	}, err
}
