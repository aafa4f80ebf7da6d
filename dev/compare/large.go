package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabotage/zabotage/internal/bench"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/zk"
)

const (
	treeNodes         = 1_000_000
	childrenPerParent = 1000
	loaders           = 20

	snapshotPoll = 20 * time.Millisecond
	// snapshotQuiet is how long after a snapshot file's last change it counts as finished.
	snapshotQuiet = 200 * time.Millisecond
	snapshotLimit = 3 * time.Minute
)

// largeTree fills the tree, and then measures what its size costs.
func (t *trial) largeTree(ctx context.Context) error {
	nodes := treeNodes / t.shrink
	if _, err := t.ensemble.AwaitLeader(ctx); err != nil {
		return err
	}
	if err := t.fill(ctx, nodes); err != nil {
		return err
	}
	prefix := english.Sprintf("%d nodes of 100 B: ", nodes)
	if err := t.memory(row{prefix + "memory per node", " MiB", 0.5}); err != nil {
		return err
	}
	leader, follower, err := t.roles(ctx)
	if err != nil {
		return err
	}
	if err := t.stalls(ctx, prefix+"writes during snapshots", t.ensemble.Addresses(), t.duringSnapshots); err != nil {
		return err
	}

	t.ensemble.Kill(follower)
	took, err := t.restart(ctx, follower)
	if err != nil {
		return err
	}
	t.record(row{prefix + "a follower's restart after kill -9", " s", 0.5}, took.Seconds())

	t.ensemble.Kill(follower)
	if err := t.ensemble.Wipe(follower); err != nil {
		return err
	}
	onLeader := t.ensemble.Addresses()[leader-1 : leader]
	return t.stalls(ctx, prefix+"writes while an empty follower catches up", onLeader, func(ctx context.Context, meter *bench.Meter) error {
		meter.Set(true)
		took, err := t.restart(ctx, follower)
		if err == nil {
			t.record(row{title: prefix + "an empty follower's catch-up under those writes", unit: " s"}, took.Seconds())
		}
		return err
	})
}

// fill creates the nodes in multis, which spares the benchmark's time and changes nothing that is measured.
func (t *trial) fill(ctx context.Context, nodes int) error {
	conns, err := bench.Connect(ctx, t.ensemble.Addresses(), loaders)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for i, c := range conns {
		group.Go(func() error {
			for parent := i; parent < nodes/childrenPerParent && ctx.Err() == nil; parent += loaders {
				if err := createFamily(c, fmt.Sprintf("/parent-%04d", parent)); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return errors.Join(group.Wait(), bench.End(conns))
}

func createFamily(c *rawclient.Conn, parent string) error {
	const perMulti = 10
	requests := []zk.Request{rawclient.Create(parent, nil)}
	for child := range childrenPerParent {
		if child%perMulti == 0 {
			requests = append(requests, zk.Request{Op: zk.OpMulti})
		}
		value := make([]byte, 100)
		_, _ = rand.Read(value) // never fails
		multi := &requests[len(requests)-1]
		multi.Ops = append(multi.Ops, rawclient.Create(fmt.Sprintf("%s/child-%04d", parent, child), value))
	}
	if _, err := c.DoAll(requests); err != nil {
		return err
	}
	// A failed multi has no error of its own.
	reply, err := c.Do(zk.Request{Op: zk.OpExists, Path: parent})
	if err == nil && reply.Stat.NumChildren != childrenPerParent {
		err = fmt.Errorf("%s got only %d children", parent, reply.Stat.NumChildren)
	}
	return err
}

func (t *trial) restart(ctx context.Context, id int) (time.Duration, error) {
	start := time.Now()
	if err := t.ensemble.Launch(id); err != nil {
		return 0, err
	}
	_, err := t.ensemble.AwaitServing(ctx, id)
	return time.Since(start), err
}

// stalls also reports the longest wait, because a closed loop sends few requests into a stall.
func (t *trial) stalls(ctx context.Context, title string, addresses []string, script bench.Script) error {
	result, err := serial.Run(ctx, addresses, script)
	if err != nil {
		return err
	}
	t.record(row{title: title + ", 99.9th percentile", unit: " ms"}, result.P999)
	t.record(row{title: title + ", longest", unit: " ms"}, result.Max)
	return nil
}

// duringSnapshots measures while any node writes a snapshot, until each has written one.
func (t *trial) duringSnapshots(ctx context.Context, meter *bench.Meter) error {
	ctx, cancel := context.WithTimeoutCause(ctx, snapshotLimit, errors.New("some node took no snapshot"))
	defer cancel()
	seen := map[int]bool{}
	for {
		writing := false
		for _, id := range t.ensemble.IDs() {
			if time.Since(lastSnapshotWrite(t.ensemble.DataDir(id))) < snapshotQuiet {
				writing, seen[id] = true, true
			}
		}
		meter.Set(writing)
		if !writing && len(seen) == len(t.ensemble.IDs()) {
			return nil
		}
		if err := bench.Sleep(ctx, snapshotPoll); err != nil {
			return err
		}
	}
}

// lastSnapshotWrite passes over files that are renamed or purged as it looks.
func lastSnapshotWrite(dir string) (last time.Time) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "snapshot") {
			if info, err := entry.Info(); err == nil && info.ModTime().After(last) {
				last = info.ModTime()
			}
		}
		return nil
	})
	return last
}
