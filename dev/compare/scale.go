package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zabotage/zabotage/internal/bench"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/zk"
)

const (
	sessionCount = 10_000
	watchCount   = 100_000
	// watchers is how many connections share the watches. Each watches every path.
	watchers = 100
	// batchSize is how many requests a connection sends before it reads.
	batchSize = 100
)

// atBothSizes times a job at a tenth of its size and in full, so that the table shows how its cost grows.
func (t *trial) atBothSizes(title string, size int, job func(size int) (time.Duration, error)) error {
	size /= t.shrink
	// The first run is not counted: these paths are new to the JVM.
	for i, n := range []int{size / 2, size / 10, size} {
		took, err := job(n)
		if err != nil {
			return err
		}
		if i > 0 {
			t.record(row{title: english.Sprintf(title, n), unit: " ms"}, took.Seconds()*1000)
		}
	}
	return nil
}

func (t *trial) sessions(ctx context.Context) error {
	return t.atBothSizes("Opening %d sessions", sessionCount, func(count int) (time.Duration, error) {
		start := time.Now()
		conns, err := bench.Connect(ctx, t.ensemble.Addresses(), count)
		if err != nil {
			return 0, err
		}
		took := time.Since(start)
		if count == sessionCount/t.shrink {
			err = t.memory(row{title: english.Sprintf("Memory per node with %d sessions", count), unit: " MiB"})
		}
		return took, errors.Join(err, bench.End(conns))
	})
}

func (t *trial) watches(ctx context.Context) error {
	return t.atBothSizes("Setting and firing %d watches", watchCount, func(count int) (time.Duration, error) {
		conns, err := bench.Connect(ctx, t.ensemble.Addresses(), watchers)
		if err != nil {
			return 0, err
		}
		var creates, watches, writes []zk.Request
		for i := range count / watchers {
			create := rawclient.Create(fmt.Sprint("/watched-", i), nil)
			create.Mode = zk.Ephemeral
			creates, writes = append(creates, create), append(writes, rawclient.Set(create.Path, nil))
			watches = append(watches, zk.Request{Op: zk.OpGetData, Path: create.Path, Watch: true})
		}
		catchUp := []zk.Request{{Op: zk.OpSync, Path: "/"}}
		// Apache's sync can return ahead of a write that another server has acknowledged, and a write cannot.
		settle := writes[:1]
		err = errors.Join(doOnEach(conns[:1], creates), doOnEach(conns, settle))

		start := time.Now()
		err = errors.Join(err, doOnEach(conns, watches), doOnEach(conns[:1], writes), doOnEach(conns, catchUp))
		took := time.Since(start)
		err = errors.Join(err, doOnEach(conns, settle))
		for _, c := range conns {
			if err == nil && len(c.Events) != len(watches) {
				err = fmt.Errorf("a connection got %d events for %d watches", len(c.Events), len(watches))
			}
		}
		if count == watchCount/t.shrink {
			err = errors.Join(err, t.memory(row{title: english.Sprintf("Memory per node after %d watches", count), unit: " MiB"}))
		}
		return took, errors.Join(err, bench.End(conns))
	})
}

func doOnEach(conns []*rawclient.Conn, requests []zk.Request) error {
	var group errgroup.Group
	for _, c := range conns {
		group.Go(func() error {
			for batch := range slices.Chunk(requests, batchSize) {
				if _, err := c.DoAll(batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
