package trial

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/internal/bench"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/scenario"
)

// BenchmarkRecording compares a run's unthrottled clients with bench, on the same containers.
func BenchmarkRecording(b *testing.B) {
	const window = 5 * time.Second
	testenv.Docker(b)
	s, err := scenario.Parse("recording", []byte("{nodes: 3, config: {tickTime: 2000}, workloads: [{kind: register, clients: 27, rate: -1}]}"))
	require.NoError(b, err)
	ctx, t := b.Context(), newTrial(s.Drawn(1), Settings{Options: Options{On: Docker, Out: b.TempDir()}})
	c, err := docker.Start(ctx, t.spec(), docker.Options{})
	require.NoError(b, err)
	defer func() { require.NoError(b, c.Close(context.WithoutCancel(ctx))) }()
	t.cluster, t.sched, t.opts.Live = c, c.Scheduler(), true
	require.NoError(b, t.form(ctx))

	load := bench.Load{Connections: 30, InFlight: 32, ValueBytes: 1024}
	unrecorded, err := load.Run(ctx, c.Addresses(), bench.Timed(time.Second, window))
	require.NoError(b, err)

	require.NoError(b, t.record())
	defer func() { require.NoError(b, t.endRecording(false)) }()
	clients, err := t.startClients(ctx)
	require.NoError(b, err)
	defer clients.Abort()
	time.Sleep(window)
	early := liveMebibytes()
	_, _, before := t.recorder.Counts()
	for b.Loop() {
		time.Sleep(window)
	}
	_, _, after := t.recorder.Counts()
	rate := float64(after-before) / b.Elapsed().Seconds()
	b.ReportMetric(unrecorded.PerSecond, "bench/s")
	b.ReportMetric(rate, "recorded/s")
	b.ReportMetric(rate/unrecorded.PerSecond, "x-bench")
	b.ReportMetric(early, "MiB-early")
	b.ReportMetric(liveMebibytes(), "MiB-late")
}

func liveMebibytes() float64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc) / (1 << 20)
}
