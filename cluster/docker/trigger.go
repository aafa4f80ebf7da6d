package docker

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// armed is a trigger that waits on some nodes' sidecars.
type armed struct {
	ensemble *ensemble
	id       int
	nodes    []*node
	reflex   cluster.Reflex
	// placing is held until every node has the trigger, so that none gets it after it is disarmed.
	placing sync.Mutex

	// first is the node that was the first to report that it fired.
	first atomic.Int64

	once     sync.Once
	disarmed chan struct{}
	fired    []int
	err      error
}

func (e *ensemble) Arm(ctx context.Context, trigger cluster.Trigger) (cluster.Armed, error) {
	sign, err := e.layout.server.profile.Resolve(trigger)
	if err = cmp.Or(err, e.require(cluster.Triggers), ctx.Err()); err != nil {
		return nil, err
	}
	a := &armed{ensemble: e, id: int(e.ids.Add(1)), reflex: trigger.Reflex, disarmed: make(chan struct{})}
	for _, number := range slices.Compact(slices.Sorted(slices.Values(trigger.Nodes))) {
		n, err := e.node(number)
		if err != nil {
			return nil, err
		}
		a.nodes = append(a.nodes, n)
	}
	if err := a.place(ctx, sidecar.Trigger{ID: a.id, Sign: sign, Reflex: trigger.Reflex}); err != nil {
		a.disarm()
		return nil, err
	}
	return a, nil
}

func (a *armed) place(ctx context.Context, trigger sidecar.Trigger) error {
	a.placing.Lock()
	defer a.placing.Unlock()
	a.ensemble.mu.Lock()
	a.ensemble.armed[a.id] = a
	a.ensemble.mu.Unlock()
	ctx, cancel := seeThrough(ctx)
	defer cancel()
	return inParallel(a.nodes, func(n *node) error {
		_, err := call(ctx, n, sidecar.CallArm, trigger)
		return err
	})
}

// noteFired disarms the other nodes at once, whether or not anyone is waiting yet.
func (e *ensemble) noteFired(id, node int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if a := e.armed[id]; a != nil {
		a.first.CompareAndSwap(0, int64(node))
		go a.disarm()
	}
}

func (a *armed) disarm() {
	a.once.Do(func() {
		a.placing.Lock()
		defer a.placing.Unlock()
		ctx, cancel := seeThrough(context.Background())
		defer cancel()
		var mu sync.Mutex
		a.err = inParallel(a.nodes, func(n *node) error {
			fired, err := call(ctx, n, sidecar.CallDisarm, a.id)
			mu.Lock()
			defer mu.Unlock()
			if fired {
				a.fired = append(a.fired, n.number)
			}
			return err
		})
		slices.Sort(a.fired)
		if a.reflex == "" && len(a.fired) > 1 {
			// Nothing has been done to the others, and isolating every node together would part none.
			a.fired = []int{cmp.Or(int(a.first.Load()), a.fired[0])}
		}
		a.ensemble.mu.Lock()
		delete(a.ensemble.armed, a.id)
		a.ensemble.mu.Unlock()
		close(a.disarmed)
	})
}

func (a *armed) Wait(ctx context.Context) ([]int, error) {
	select {
	case <-a.disarmed:
	case <-ctx.Done():
		a.disarm()
	}
	return a.fired, a.err
}
