// Package sim runs an ensemble of zabd nodes on one thread and a virtual clock.
//
// The nodes, their codecs and their storage code are the real ones. The network,
// the disks and the clocks are models that draw every choice from the seed with
// integers only, so a run repeats exactly on any machine.
package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/internal/profile"
	"github.com/zabotage/zabotage/cluster/internal/tripwire"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/version"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/sched"
)

// Cluster is a simulated ensemble. Apart from New, Run and those that only
// describe it, its methods must be called from the tasks of Run.
type Cluster struct {
	options    Options
	monitor    cluster.Monitor
	trace      func(time.Duration, int, cluster.Step)
	scheduler  *sched.Virtual
	machines   []*machine
	network    network
	invariants invariants
	promises   promises
	progress   *progress
	inspector  dice
	reached    map[string]int
	// rehearsal is nil unless one is under way.
	rehearsal *rehearsal
	// tamper, if set, may replace each frame that a process sends to a peer.
	tamper func(from *process, to int, frame []byte) []byte
	// veteran, if not zero, is a node whose links carry the first release's protocol.
	veteran int
	// bareSnapshots says that some may come without a lineage, as the first release's and imported ones do.
	// Only they leave a history that a leader cannot recognise.
	bareSnapshots bool
	// retunes says that an upgrade changes the config.
	retunes bool
}

var _ cluster.Cluster = (*Cluster)(nil)

// New makes an ensemble whose servers start when Run is called.
func New(spec cluster.Spec, options Options) (*Cluster, error) {
	if spec.Observers < 0 || spec.Nodes <= spec.Observers {
		return nil, fmt.Errorf("an ensemble of %d nodes and %d observers has no voter", spec.Nodes, spec.Observers)
	}
	config, _, err := zoocfg.Tuning(spec.Config)
	if err != nil {
		return nil, err
	}
	config.DataDir, config.LogDir = dataDir, dataDir
	config.Voters, config.Observers = nil, nil
	for id := 1; id <= spec.Nodes; id++ {
		if id <= spec.Nodes-spec.Observers {
			config.Voters = append(config.Voters, id)
		} else {
			config.Observers = append(config.Observers, id)
		}
	}

	if config.Reconfig || slices.Contains(spec.Needs, cluster.Reconfiguration) || slices.Contains(spec.Needs, cluster.Rehearsal) {
		enableReconfig(&config)
	}
	c := &Cluster{options: options.withDefaults(), monitor: spec.Monitor, trace: spec.Trace, inspector: newDice(spec.Seed, -2), reached: map[string]int{}}
	if options.Inspect {
		if err := admitInspector(&config, c.inspector); err != nil {
			return nil, err
		}
		c.drawCircumstances(&config, spec.Nodes)
	}
	if c.monitor == nil {
		c.monitor = deafMonitor{}
	}
	c.scheduler = sched.NewVirtual(sched.VirtualOptions{Dial: c.dial, Limit: options.Limit})
	c.network = newNetwork(c, spec.Nodes, newDice(spec.Seed, 0))
	c.invariants = newInvariants(c)
	c.promises = newPromises(&c.invariants, spec.Nodes, newDice(spec.Seed, -1))
	for id := 1; id <= spec.Nodes; id++ {
		config.ID = id
		c.machines = append(c.machines, newMachine(c, config, newDice(spec.Seed, id)))
		if c.trace != nil {
			c.machines[id-1].tracer = tripwire.NewTracer(zabd().LoggedEvents())
		}
	}
	c.progress = newProgress(c)
	c.promises.patrolTimer = c.scheduler.NewTimer(c.promises.patrol)
	if err := c.prepareUpgrade(spec); err != nil {
		return nil, err
	}
	return c, nil
}

// Run starts the servers and runs main as a task until it returns, then unwinds
// all other tasks. It may be called once. Its errors are those of [sched.Virtual.Run].
func (c *Cluster) Run(ctx context.Context, main func(ctx context.Context)) error {
	for _, m := range c.machines {
		m.start()
	}
	c.promises.patrolTimer.Reset(0)
	err := c.scheduler.Run(ctx, func(ctx context.Context) {
		if c.options.Inspect {
			c.scheduler.Go(func() { c.inspect(ctx) })
		}
		main(ctx)
	})
	if err != nil || !c.options.Inspect {
		return err
	}
	return c.tryOutSome(ctx)
}

// Scheduler has the virtual clock, and dials the nodes' addresses.
func (c *Cluster) Scheduler() sched.Scheduler { return c.scheduler }

// zabd is the profile by which containers know the server, so that claims and events are the same in both worlds.
var zabd = sync.OnceValue(func() *profile.Profile {
	p, err := profile.BuiltIn(profile.Zabd)
	if err != nil {
		panic(err)
	}
	return p
})

// Server describes zabd.
func (c *Cluster) Server() cluster.Server { return zabd().Describe(version.String()) }

// Addresses are where clients reach the nodes, through the scheduler only.
func (c *Cluster) Addresses() []string {
	addresses := make([]string, len(c.machines))
	for i, m := range c.machines {
		addresses[i] = m.address
	}
	return addresses
}

// Status says how a node is, whatever the state of the network.
func (c *Cluster) Status(_ context.Context, node int) cluster.Status {
	m, err := c.machine(node)
	switch {
	case err != nil || m.process == nil:
		return cluster.Status{Role: cluster.Down}
	case !m.process.listening() || m.process.paused:
		return cluster.Status{Role: cluster.Unreachable}
	}
	status := m.process.status
	status.Zxid = m.process.node.Status().Zxid
	return status
}

// Close does nothing, as Run leaves nothing behind.
func (c *Cluster) Close(context.Context) error { return nil }

// The rare paths that only the simulator can see.
const (
	pathCrashInBoot     = "crash during boot"
	pathCrashInDiskJob  = "crash during a log or epoch write"
	pathCrashInSnapshot = "crash during a snapshot"
	pathCrashInTurn     = "crash between two effects"
	pathUnsyncedLost    = "unsynced writes lost"
	pathLinkReplaced    = "half-open peer link replaced"
)

// Paths lists the rare paths that faults within ZAB's model can reach.
func Paths() []string {
	paths := []string{
		pathCrashInBoot, pathCrashInDiskJob, pathCrashInSnapshot, pathCrashInTurn, pathUnsyncedLost, pathLinkReplaced,
	}
	for _, mark := range server.RarePaths() {
		paths = append(paths, string(mark))
	}
	slices.Sort(paths)
	return paths
}

// Reached counts how often the run took each of Paths. Those never taken are left out.
func (c *Cluster) Reached() map[string]int {
	paths, reached := Paths(), maps.Clone(c.reached)
	maps.DeleteFunc(reached, func(path string, _ int) bool { return !slices.Contains(paths, path) })
	return reached
}

var errNoSuchNode = errors.New("no such node")

func (c *Cluster) machine(node int) (*machine, error) {
	if node < 1 || node > len(c.machines) {
		return nil, fmt.Errorf("node %d of %d: %w", node, len(c.machines), errNoSuchNode)
	}
	return c.machines[node-1], nil
}

// leaveModel records that data which a server took for durable is gone, after which ZAB promises nothing of its insides.
func (c *Cluster) leaveModel() { c.invariants.waived, c.progress.excused = true, true }

func (c *Cluster) now() time.Duration { return c.scheduler.Now() }

type deafMonitor struct{}

func (deafMonitor) RoleChanged(time.Duration, int, cluster.Status) {}
func (deafMonitor) Exited(time.Duration, int, string)              {}
func (deafMonitor) InvariantBroken(time.Duration, string, string)  {}
