package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/internal/tripwire"
	"github.com/zabotage/zabotage/internal/zabd/server"
)

// machine is what outlives a node's processes.
type machine struct {
	cluster  *Cluster
	config   server.Config
	address  string
	dice     dice
	host     *host
	clock    clock
	drive    drive
	log      serverLog
	triggers tripwire.Board[*trigger]
	// tracer is nil unless the run is traced.
	tracer *tripwire.Tracer
	// An upgrade makes config one of these.
	original, upgraded server.Config
	// lastServed is when the node last stopped serving.
	lastServed time.Duration
	// process is nil while the node is down.
	process *process
}

func newMachine(c *Cluster, config server.Config, d dice) *machine {
	return &machine{
		cluster: c, config: config, dice: d,
		address: fmt.Sprintf("node%d:2181", config.ID),
		host:    c.network.hosts[config.ID],
		clock:   newClock(d),
		drive:   newDrive(d.part(c.options.SyncTime)),
	}
}

func (m *machine) start() {
	m.cluster.progress.disturbed()
	m.triggers.Restarted()
	m.host.off = false
	m.process = newProcess(m)
	m.process.setStatus(cluster.Status{Role: cluster.Looking})
	m.process.background(m.process.boot)
}

// onProcess calls act if the node has a process.
func (c *Cluster) onProcess(node int, act func(*process) bool) (bool, error) {
	m, err := c.machine(node)
	if err != nil || m.process == nil {
		return false, err
	}
	return act(m.process), nil
}

// Kill ends a process wherever it is. Some of what it was sending is lost, and its connections are reset.
func (c *Cluster) Kill(_ context.Context, node int) (bool, error) {
	return c.onProcess(node, func(p *process) bool {
		p.kill()
		return true
	})
}

// stopGrace is how long a server may take to stop before it is killed.
const stopGrace = 2 * time.Second

// Stop closes a server's connections, lets its disk jobs finish and closes its files.
func (c *Cluster) Stop(ctx context.Context, node int) (bool, error) {
	return c.onProcess(node, func(p *process) bool {
		ctx, cancel := c.scheduler.WithTimeout(ctx, stopGrace)
		defer cancel()
		if !p.paused && p.listening() {
			p.shutDown(ctx)
		}
		p.kill()
		return true
	})
}

// Start runs a server that is down, and gives its machine power.
func (c *Cluster) Start(_ context.Context, node int) (bool, error) {
	m, err := c.machine(node)
	if err != nil || m.process != nil {
		return false, err
	}
	m.start()
	return true, nil
}

// Pause freezes a process. Its machine still accepts connections and data.
func (c *Cluster) Pause(_ context.Context, node int) (bool, error) {
	return c.onProcess(node, (*process).pause)
}

// Resume lets a paused process go on.
func (c *Cluster) Resume(_ context.Context, node int) (bool, error) {
	return c.onProcess(node, (*process).resume)
}
