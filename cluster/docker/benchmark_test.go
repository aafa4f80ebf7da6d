package docker_test

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/internal/testenv"
)

// BenchmarkSetUpAndTearDown is five nodes with every mechanism, until all serve, from a cached image.
func BenchmarkSetUpAndTearDown(b *testing.B) {
	testenv.Docker(b)
	once := func() {
		c, err := docker.Start(b.Context(), cluster.Spec{Nodes: 5, Needs: everyMechanism, Config: map[string]string{"tickTime": "200"}}, docker.Options{})
		require.NoError(b, err)
		for node := 1; node <= 5; node++ {
			for !c.Status(b.Context(), node).Serving() {
				time.Sleep(10 * time.Millisecond)
			}
		}
		require.NoError(b, c.Close(b.Context()))
	}
	once()
	for b.Loop() {
		once()
	}
}

// BenchmarkTrigger reports how long a busy server lives, by its own clock, after the step that is to kill it.
func BenchmarkTrigger(b *testing.B) {
	stopwatch := program(b, "cluster/docker/testdata/stopwatch")
	rename := cluster.Trigger{Nodes: []int{1}, File: "epoch", FileAction: cluster.FileRenamed, Reflex: cluster.KillNode}
	b.Run("log", func(b *testing.B) {
		measureTrigger(b, stopwatch, cluster.Trigger{Nodes: []int{1}, Log: "^renamed$", Reflex: cluster.KillNode})
	})
	b.Run("inotify", func(b *testing.B) { measureTrigger(b, stopwatch, rename) })
	b.Run("fuse", func(b *testing.B) { measureTrigger(b, stopwatch, rename, cluster.DiskControl) })
}

func measureTrigger(b *testing.B, server string, trigger cluster.Trigger, needs ...cluster.Mechanism) {
	ctx := b.Context()
	c, err := docker.Start(ctx, cluster.Spec{Nodes: 1, Needs: append(needs, cluster.Triggers)}, docker.Options{Server: server})
	require.NoError(b, err)
	defer c.Close(context.Background())
	_, err = c.Kill(ctx, 1)
	require.NoError(b, err)

	var lived []float64
	for b.Loop() {
		armed, err := c.Arm(ctx, trigger)
		require.NoError(b, err)
		_, err = c.Start(ctx, 1)
		require.NoError(b, err)
		_, err = armed.Wait(ctx)
		require.NoError(b, err)
		lines, err := c.Logs(ctx, 1)
		require.NoError(b, err)
		micros, _ := strconv.Atoi(lines[len(lines)-1].Text) // zero if it died before its first reading
		lived = append(lived, float64(micros)/1000)
	}
	slices.Sort(lived)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(lived[len(lived)/2], "median-ms")
	b.ReportMetric(lived[len(lived)*99/100], "p99-ms")
	b.ReportMetric(lived[len(lived)-1], "max-ms")
}
