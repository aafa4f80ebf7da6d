package nemesis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/sched"
)

// Recorder is the part of a history's recorder that a nemesis uses.
type Recorder interface {
	FaultStarted(history.Fault) (id int)
	FaultEnded(id int, tookEffect bool, evidence string)
	Counts() (ok, failed, sent int)
}

// Nemesis plays scripts on one cluster. It blocks only through the cluster's
// scheduler, so in the simulator it is deterministic.
type Nemesis struct {
	cluster  cluster.Cluster
	sched    sched.Scheduler
	recorder Recorder
	ensemble Ensemble
	nodes    []*node
	// repairs are restarts of servers that a disk fault stopped.
	repairs       *sched.Group
	injectReplica func(context.Context, Fault) (heal func() error, err error)
	runCommand    func(ctx context.Context, f Fault, nodes []int) (outcome string, err error)
	// upgrading lets one upgrade at a time move nodes, and guards their count of upgrades.
	upgrading turn

	// mu guards what follows and the nodes' state. It is never held across a wait.
	mu sync.Mutex
	// ctx is for calls to the cluster, which the script's end must not leave half done.
	ctx        context.Context
	endScript  context.CancelFunc
	failure    error
	names      map[string][]int
	waiting    string
	active     []*activeFault
	onReplicas []*replicaFault
	outcome    Outcome
	// strayed says that the membership may not be the first one.
	strayed bool
}

// Outcome is how far a script got.
type Outcome struct {
	// Unfinished says which ordered step could not be carried out, and why. The steps after it were left out.
	Unfinished string
	// Armed and Fired count triggers.
	Armed, Fired int
}

// New returns a nemesis for a cluster whose servers are all running.
func New(c cluster.Cluster, e Ensemble, r Recorder) *Nemesis {
	s := c.Scheduler()
	n := &Nemesis{cluster: c, sched: s, recorder: r, ensemble: e, repairs: sched.NewGroup(s), upgrading: newTurn(s), names: map[string][]int{}}
	for id := 1; id <= e.Nodes; id++ {
		n.nodes = append(n.nodes, &node{Nemesis: n, id: id, turn: newTurn(s)})
	}
	return n
}

// Run plays a drawn script for the duration, or until its ordered steps are
// done if that is later. Then it heals every fault, and starts every server that is down.
// An error means that a fault could not be injected or healed, or that ctx ended.
func (n *Nemesis) Run(ctx context.Context, script []Step, duration time.Duration) (Outcome, error) {
	playing, end := n.sched.WithCancel(ctx)
	defer end()
	n.locked(func() { n.ctx, n.endScript, n.outcome, n.names = ctx, end, Outcome{}, map[string][]int{} })

	p := &player{Nemesis: n, playing: playing, began: n.sched.Now(), tasks: sched.NewGroup(n.sched)}
	p.tasks.Go(func() { p.playTimed(script) })
	p.playOrdered(script)
	p.sleepUntil(duration)
	end()
	// Not ctx: once it has ended, the tasks finish at once, and must not outlive this call.
	_ = p.tasks.Wait(context.Background())
	_ = n.repairs.Wait(context.Background())
	n.fail(n.each(n.chooser(nil).ranked(), (*node).revive))
	n.fail(n.restoreMembers())

	n.mu.Lock()
	defer n.mu.Unlock()
	return n.outcome, cmp.Or(ctx.Err(), n.failure)
}

// Stop ends the script early. Run then heals as it does at the script's end.
func (n *Nemesis) Stop() {
	var end context.CancelFunc
	n.locked(func() { end = n.endScript })
	if end != nil {
		end()
	}
}

// Excuses must be told of every server that ends by itself. It reports whether
// a disk fault gave the server reason to stop, and if so has it started again
// once its disk is well. It does not block.
func (n *Nemesis) Excuses(id int) bool {
	node := n.nodes[id-1]
	if !node.mayStop() {
		return false
	}
	n.repairs.Go(func() { n.fail(node.repair()) })
	return true
}

// Served should be told whenever a server begins to serve. One that does so on
// corrupted data has accepted it, and has that excuse no longer. It does not block.
func (n *Nemesis) Served(id int, at time.Duration) {
	node := n.nodes[id-1]
	n.locked(func() { node.corrupted = node.corrupted && at <= node.corruptedAt })
}

// Waiting says which ordered step the script is held up at, and for what. It is empty if none.
func (n *Nemesis) Waiting() (what string) {
	n.locked(func() { what = n.waiting })
	return what
}

// Active names the faults that are in place, oldest first.
func (n *Nemesis) Active() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	names := make([]string, len(n.active))
	for i, f := range n.active {
		names[i] = fmt.Sprintf("%s %s", f.Kind, Nodes(slices.Sorted(slices.Values(f.nodes))...))
	}
	for _, f := range n.onReplicas {
		names = append(names, f.name)
	}
	return names
}

func (n *Nemesis) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func (n *Nemesis) context() context.Context {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.ctx
}

// fail ends the script on its first error: a fault is never skipped in silence.
func (n *Nemesis) fail(err error) {
	if err != nil {
		n.locked(func() { n.failure = cmp.Or(n.failure, err) })
		n.Stop()
	}
}

// each does something to several nodes at the same time, and returns the first node's error.
func (n *Nemesis) each(ids []int, do func(*node) error) error {
	if len(ids) == 1 {
		return n.nodes[ids[0]-1].named(do)
	}
	errs := make([]error, len(ids))
	group := sched.NewGroup(n.sched)
	for i, id := range ids {
		group.Go(func() { errs[i] = n.nodes[id-1].named(do) })
	}
	_ = group.Wait(context.Background())
	return cmp.Or(errs...)
}

// turn lets one task at a time do something that blocks, which a mutex must not be held across.
type turn struct{ free sched.Signal }

func newTurn(s sched.Scheduler) turn {
	t := turn{s.NewSignal()}
	t.free.Raise()
	return t
}

func (t turn) take() (giveBack func()) {
	_ = t.free.Wait(context.Background())
	return t.free.Raise
}
