package workloads

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// This file is the harness's own clients that gather evidence about time.

// lookOut keeps reading from one server, to show how long it serves once it is cut off.
// A workload's clients cannot: each soon waits for a write or a sync, which needs a quorum.
func (r *Running) lookOut(node int) {
	const everyTicks = 3
	w := r.harnessWorker("lookout"+strconv.Itoa(node), node, false)
	defer w.detach()
	for w.revive(r.work) == nil {
		w.try(r.work, exists(barrierPath), nil)
		w.Sleep(r.work, everyTicks*w.Tick)
	}
}

// AwaitWrite keeps asking a node for a write, each time with a new session, until it is acknowledged or ctx ends.
func (r *Running) AwaitWrite(ctx context.Context, node int) error {
	w := r.harnessWorker("probe"+strconv.Itoa(node), node, false)
	for {
		err := w.revive(ctx)
		if err == nil {
			err = w.writeBarrier(ctx)
		}
		if w.detach(); err == nil {
			return nil
		}
		if !w.Sleep(ctx, w.Tick) {
			return fmt.Errorf("write through node %d: %w", node, err)
		}
	}
}

const (
	// A run waits for nodes to be reaped only if the leader looks for them this often.
	slowestReaping = 10 * time.Second
	// leftoverPatience is on top of a leftover's own time. It covers a backlog, and packets that a fault held back.
	leftoverPatience = 30 * time.Second
	maxLeftovers     = 16
)

// leftover reports whether the servers should soon remove a node by themselves, now that every client has gone.
func (r *Running) leftover(path string, stat *zk.Stat) bool {
	if !slices.ContainsFunc(r.crews, func(c *crew) bool { return strings.HasPrefix(path, c.setup.Root+"/") }) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.mortals, func(m mortal) bool { return m.czxid == stat.Czxid })
	if i < 0 {
		return stat.EphemeralOwner != 0
	}
	return r.env.ReapEvery > 0 && r.env.ReapEvery <= slowestReaping && stat.NumChildren == 0 && (r.mortals[i].ttl || stat.Cversion > 0)
}

// mortal is a container or TTL node that was created.
type mortal struct {
	czxid zk.Zxid
	ttl   bool
}

func (r *Running) noteMortal(m mortal) {
	const kept = 256
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mortals = append(r.mortals[max(len(r.mortals)-kept, 0):], m)
}

// watchLeftovers reads them behind a write until they have gone, or are so overdue that the checks can prove it.
func (r *Running) watchLeftovers(ctx context.Context, paths []string) {
	if len(paths) == 0 {
		return
	}
	w := r.harnessWorker("leftovers", 0, false)
	w.Options.Auth = r.auditor()
	defer w.closeSession(ctx)
	var reads []zk.Request
	for _, path := range paths[:min(len(paths), maxLeftovers)] {
		reads = append(reads, exists(path))
	}
	for d := r.newDeadline(); len(reads) > 0 && !d.passed(r.leftoverTime()) && w.revive(ctx) == nil; w.Sleep(ctx, 3*w.Tick) {
		if w.writeBarrier(ctx) != nil {
			continue
		}
		for i, read := range slices.Backward(w.pipeline(ctx, reads...)) {
			if answered(read) && (read.err != nil || !r.leftover(reads[i].Path, &read.reply.Stat)) {
				reads = slices.Delete(reads, i, i+1)
			}
		}
	}
}

func (r *Running) leftoverTime() time.Duration {
	return r.timeToExpire() + 2*min(r.env.ReapEvery, slowestReaping) + leftoverPatience
}
