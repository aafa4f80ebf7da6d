package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/internal/zabd/server"
)

// rehearsal is a spell in which the servers run on copies of their disks, out of the clients' reach.
// The wrong data on a majority loses writes whatever a server does, and the run's verdict is not to rest on that.
type rehearsal struct {
	*Cluster
	dice dice
	hold func(nodes []int, down bool)
	// all is every node, and saved their real disks.
	all   []int
	saved []*memfs.FS
	forks forks
	// writes counts those that were acknowledged, and stayedOut has the nodes that said so.
	writes    int
	stayedOut []int
}

// Blunder rehearses an operator's mistake: see [cluster.Operator].
func (c *Cluster) Blunder(ctx context.Context, data cluster.WrongData, nodes []int, hold func([]int, bool)) string {
	r := &rehearsal{Cluster: c, dice: c.network.dice, hold: hold, forks: newForks(&c.invariants)}
	for _, m := range c.machines {
		r.all = append(r.all, m.config.ID)
	}
	hold(r.all, true)
	defer hold(r.all, false)
	if c.rehearsal != nil {
		return ""
	}
	c.rehearsal, c.tamper = r, r.garble
	for _, m := range c.machines {
		r.saved = append(r.saved, m.drive.fs)
	}
	others := slices.DeleteFunc(slices.Clone(r.all), func(node int) bool { return slices.Contains(nodes, node) })
	switch data {
	case cluster.OldBackup:
		r.load(r.all, r.copyOf)
		r.run(ctx, r.all)
		r.load(nodes, r.copyOf)
	case cluster.ForeignData:
		r.load(r.all, emptyDisk)
		r.run(ctx, r.all)
		r.load(others, r.copyOf)
	default:
		// A new history can catch up with the old in zxids only if that is short.
		r.load(r.all, r.copyOf)
		if r.dice.percent(60) {
			r.load(r.all, emptyDisk)
			r.run(ctx, r.all)
		}
		r.load(nodes, emptyDisk)
	}
	if r.dice.percent(40) {
		r.run(ctx, nodes) // which takes them an epoch further
	}
	orders := [][][]int{{nodes, others}, {nodes, others}, {others, nodes}, {r.all}}
	for range 1 + r.dice.IntN(2) {
		r.run(ctx, orders[r.dice.IntN(len(orders))]...)
	}
	r.load(r.all, func(node int) *memfs.FS { return r.saved[node-1] })
	c.rehearsal, c.tamper = nil, nil
	return r.outcome()
}

// garble spoils a message now and then. Clients are away, so it is the time to see that this does no harm.
func (r *rehearsal) garble(_ *process, _ int, frame []byte) []byte {
	const oneIn = 400
	if r.dice.IntN(oneIn) == 0 {
		frame = slices.Clone(frame)
		frame[codec.LengthSize+r.dice.IntN(len(frame)-codec.LengthSize)] ^= 1 << r.dice.IntN(8)
	}
	return frame
}

func (r *rehearsal) copyOf(node int) *memfs.FS { return r.saved[node-1].Clone() }

func emptyDisk(int) *memfs.FS { return memfs.New() }

// load changes the disks of nodes that are down.
func (r *rehearsal) load(nodes []int, disk func(node int) *memfs.FS) {
	for _, node := range nodes {
		r.machines[node-1].drive.fs = disk(node)
	}
	clear(r.forks.served) // epochs may now be led again
}

// run starts one group of nodes after another, with some writes or none after each, and then stops them.
func (r *rehearsal) run(ctx context.Context, groups ...[]int) {
	var running []int
	for i, group := range groups {
		r.hold(group, false)
		running = append(running, group...)
		if r.scheduler.Sleep(ctx, 2*r.machines[0].config.Tick) != nil || len(running) == 0 {
			continue
		}
		for range r.dice.IntN(4) + i {
			writes := blankWrites(1 + r.dice.IntN(20))
			if _, err := r.visit(ctx, running[r.dice.IntN(len(running))], r, writes...); err == nil {
				r.writes += len(writes)
			}
		}
	}
	r.hold(running, true)
}

func (r *rehearsal) reached(node int, mark server.Mark) {
	if mark == server.MarkStayingOut && !slices.Contains(r.stayedOut, node) {
		r.stayedOut = append(r.stayedOut, node)
	}
}

func (r *rehearsal) outcome() string {
	words := []string{fmt.Sprintf("writes in the rehearsal: %d", r.writes)}
	for _, node := range slices.Sorted(slices.Values(r.stayedOut)) {
		words = append(words, fmt.Sprintf("node %d refused another history", node))
	}
	return strings.Join(words, ", ")
}
