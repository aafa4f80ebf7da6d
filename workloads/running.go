package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

// Env is the world that workloads run in.
type Env struct {
	Scheduler sched.Scheduler
	// Addresses[i] is where node i+1 serves clients.
	Addresses []string
	Recorder  *history.Recorder
	Seed      uint64
	// Tick is the servers' tickTime.
	Tick time.Duration
	// Claims are the extra promises that the run holds the server to, as named in package history.
	Claims []string
	// Lacks are the requests that the server does not implement.
	Lacks []zk.Op
	// Ran, if set, is a clock that stands still while the machines stall. Waits for the servers' timers go by it.
	Ran func() time.Duration
	// ReapEvery, if set, is how often a leader looks for spent container and TTL nodes.
	ReapEvery time.Duration
	// Lookouts adds a client on each server that only reads, for runs that may cut one off for long.
	Lookouts bool
}

// Running is the clients of one run.
type Running struct {
	env Env
	// work ends when the clients should stop, and life, its parent, when they must.
	life, work      context.Context
	abort, stopWork context.CancelFunc
	workers, timers *sched.Group
	// progress is what Progress counts.
	progress     atomic.Int64
	lastClientID atomic.Int64
	crews        []*crew
	// guardedRoots are those of the workloads that set ACLs.
	guardedRoots []string

	mu sync.Mutex
	// lingering is the timeout of each session that may own ephemeral nodes and was not seen to end.
	lingering map[zk.SessionID]time.Duration
	// mortals are the latest container and TTL nodes.
	mortals []mortal
}

// Start creates the workloads' roots, trying until ctx ends, and starts their clients.
// They work until Finish or Abort.
func Start(ctx context.Context, env Env, specs []Spec) (*Running, error) {
	if env.Scheduler == nil || env.Recorder == nil || len(env.Addresses) == 0 || env.Tick <= 0 {
		return nil, errors.New("workloads need a Scheduler, a Recorder, Addresses and a Tick")
	}
	crews, err := plan(env, specs)
	if err != nil {
		return nil, err
	}
	if env.Ran == nil {
		env.Ran = env.Scheduler.Now
	}
	r := &Running{env: env, crews: crews, lingering: map[zk.SessionID]time.Duration{}}
	r.workers, r.timers = sched.NewGroup(env.Scheduler), sched.NewGroup(env.Scheduler)
	r.life, r.abort = env.Scheduler.WithCancel(context.Background())
	r.work, r.stopWork = env.Scheduler.WithCancel(r.life)
	if err := r.prepare(ctx, crews); err != nil {
		r.abort()
		return nil, fmt.Errorf("create the workloads' roots: %w", err)
	}
	for _, crew := range crews {
		if crew.kind.Guarded {
			r.guardedRoots = append(r.guardedRoots, crew.setup.Root)
		}
		crew.start(r)
	}
	for i := range env.Addresses {
		if env.Lookouts {
			r.workers.Go(func() { r.lookOut(i + 1) })
		}
	}
	return r, nil
}

func plan(env Env, specs []Spec) ([]*crew, error) {
	var crews []*crew
	for i, described := range Describe(specs) {
		spec := specs[i]
		kind, err := lookup(spec.Kind)
		if err != nil {
			return nil, err
		}
		if spec.Clients < 0 || spec.Rate < Unthrottled || spec.Ops < 0 {
			return nil, fmt.Errorf("workload %s: its clients, rate and ops cannot be negative", spec.Kind)
		}
		for _, op := range kind.Needs {
			if slices.Contains(env.Lacks, op) {
				return nil, fmt.Errorf("workload %s needs %v, which this server lacks", spec.Kind, op)
			}
		}
		spec.Clients, spec.Rate = cmp.Or(spec.Clients, kind.Clients), cmp.Or(spec.Rate, kind.Rate)
		setup := Setup{Root: described.Root, Clients: spec.Clients, Params: cmp.Or(spec.Params, kind.Params), Tick: env.Tick, Claims: env.Claims, Lacks: env.Lacks}
		crews = append(crews, &crew{index: i, kind: kind, spec: spec, setup: setup})
	}
	return crews, nil
}

// prepare creates the nodes that clients expect to find.
func (r *Running) prepare(ctx context.Context, crews []*crew) error {
	w := r.harnessWorker("prepare", 0, false)
	defer w.detach()
	creates := []zk.Request{client.CreateRequest(barrierPath, nil, client.CreateOptions{})}
	for _, crew := range crews {
		creates = append(creates, client.CreateRequest(crew.setup.Root, nil, client.CreateOptions{}))
		if crew.kind.Prepare != nil {
			creates = append(creates, crew.kind.Prepare(crew.setup.Root)...)
		}
	}
	for _, create := range creates {
		if err := w.ensure(ctx, create); err != nil {
			return err
		}
	}
	w.closeSession(ctx)
	return nil
}

// Finish is called once the faults are healed. It lets the clients settle and close their
// sessions, and then reads the whole tree back from every server. It keeps trying until ctx ends.
func (r *Running) Finish(ctx context.Context) error {
	defer r.Abort()
	r.stopWork()
	for _, crew := range r.crews {
		r.timers.Go(func() { crew.runOvertime(r) })
	}
	if err := r.workers.Wait(ctx); err != nil {
		return fmt.Errorf("wait for the clients to close their sessions: %w", err)
	}
	for _, crew := range r.crews {
		crew.endOvertime()
	}
	if err := r.env.Scheduler.Sleep(ctx, r.timeToExpire()); err != nil {
		return fmt.Errorf("wait for abandoned sessions to expire: %w", err)
	}
	return r.readBack(ctx)
}

// Abort stops every client where it stands. Nothing is recorded after it returns.
func (r *Running) Abort() {
	r.abort()
	_ = r.workers.Wait(context.Background()) // that context never ends
	_ = r.timers.Wait(context.Background())
}
