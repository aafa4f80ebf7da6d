package bench_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/bench"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/zk"
)

// zxid is how far the server has got.
func zxid(c *rawclient.Conn) (zk.Zxid, error) {
	reply, err := c.Do(zk.Request{Op: zk.OpSync, Path: "/"})
	return reply.Zxid, err
}

func TestALoadCountsRealWritesAndLeavesNothing(t *testing.T) {
	e := ensemble.Zabd(t, loopback.Options{})
	conns, err := bench.Connect(t.Context(), e.Addresses(), 1)
	require.NoError(t, err)
	witness := conns[0]
	defer witness.Close()

	for _, load := range []bench.Load{
		{Connections: 4, InFlight: 8, ValueBytes: 100},
		{Connections: 1, InFlight: 1},
		{Connections: 1, InFlight: 20, ValueBytes: 20_000, ReadPercent: 50},
	} {
		start, err := zxid(witness)
		require.NoError(t, err)
		const writes = 100
		result, err := load.Run(t.Context(), e.Addresses(), func(ctx context.Context, meter *bench.Meter) error {
			meter.Set(true)
			from, err := zxid(witness)
			for now := from; err == nil && now < from+writes && ctx.Err() == nil; {
				now, err = zxid(witness)
			}
			return err
		})
		require.NoError(t, err)
		end, err := zxid(witness)
		require.NoError(t, err)

		require.GreaterOrEqual(t, result.Operations, int64(writes-load.Connections*load.InFlight))
		if load.ReadPercent == 0 {
			require.Less(t, result.Operations, int64(end-start))
		}
		require.InEpsilon(t, float64(result.Operations)/result.Seconds, result.PerSecond, 1e-9)
		require.True(t, 0 < result.Median && result.Median <= result.P999 && result.P999 <= result.Max, result)
		root, err := witness.Do(zk.Request{Op: zk.OpGetChildren, Path: "/"})
		require.NoError(t, err)
		require.Equal(t, []string{"zookeeper"}, root.Children)
	}
}

func TestALostServerIsAnErrorAndNotARate(t *testing.T) {
	e := ensemble.Zabd(t, loopback.Options{Nodes: 1})
	_, err := bench.Load{Connections: 2, InFlight: 2}.Run(t.Context(), e.Addresses(), func(ctx context.Context, _ *bench.Meter) error {
		e.Kill(1)
		return bench.Sleep(ctx, time.Minute)
	})
	require.ErrorContains(t, err, "is left behind")
}

func TestBadInputIsRefusedBeforeAnythingIsDialled(t *testing.T) {
	_, err := bench.Load{Connections: 1, InFlight: 1}.Run(t.Context(), nil, nil)
	require.ErrorIs(t, err, bench.ErrBadLoad)

	addresses, err := bench.ParseAddresses([]string{"a, b:1,", "[::1]"})
	require.NoError(t, err)
	require.Equal(t, []string{"a:2181", "b:1", "[::1]:2181"}, addresses)
	for _, bad := range []string{"a:1/chroot", "zk://a", "a:", ":1", "a:70000", "::1"} {
		_, err := bench.ParseAddresses([]string{bad})
		require.ErrorContains(t, err, bad)
	}
}
