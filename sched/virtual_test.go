package sched_test

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zabotage/zabotage/sched"
)

func runVirtual(t *testing.T, main func(ctx context.Context, v *sched.Virtual)) error {
	t.Helper()
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	v := sched.NewVirtual(sched.VirtualOptions{Limit: 24 * time.Hour})
	return v.Run(t.Context(), func(ctx context.Context) { main(ctx, v) })
}

func TestVirtualTimersFireByTimeThenBySetting(t *testing.T) {
	type setting struct {
		at        time.Duration
		order, id int
	}
	random := rand.New(rand.NewPCG(1, 2))
	require.NoError(t, runVirtual(t, func(ctx context.Context, v *sched.Virtual) {
		var fired, want []setting
		set := map[int]setting{}
		timers := make([]*sched.Timer, 200)
		for id := range timers {
			timers[id] = v.NewTimer(func() { fired = append(fired, setting{v.Now(), set[id].order, id}) })
		}
		for order := range 2000 {
			id := random.IntN(len(timers))
			if _, wasSet := set[id]; random.IntN(4) == 0 {
				require.Equal(t, wasSet, timers[id].Stop())
				delete(set, id)
				continue
			}
			set[id] = setting{time.Duration(random.IntN(50)), order, id}
			timers[id].Reset(set[id].at)
		}
		require.NoError(t, v.Sleep(ctx, time.Hour))
		for _, s := range set {
			want = append(want, s)
		}
		slices.SortFunc(want, func(a, b setting) int { return cmp.Or(cmp.Compare(a.at, b.at), a.order-b.order) })
		require.Equal(t, want, fired)
	}))
}

func TestVirtualSignalHoldsOneValueAndWakesInOrder(t *testing.T) {
	require.NoError(t, runVirtual(t, func(ctx context.Context, v *sched.Virtual) {
		signal := v.NewSignal()
		signal.Raise()
		signal.Raise()
		var woken []int
		for id := range 4 {
			v.Go(func() {
				require.NoError(t, signal.Wait(ctx))
				woken = append(woken, id)
			})
		}
		require.NoError(t, v.Sleep(ctx, time.Second))
		require.Equal(t, []int{0}, woken)
		signal.Raise()
		signal.Raise()
		require.NoError(t, v.Sleep(ctx, time.Second))
		require.Equal(t, []int{0, 1, 2}, woken)
	}))
}

func TestVirtualContextsEndWaits(t *testing.T) {
	type key struct{}
	require.NoError(t, runVirtual(t, func(ctx context.Context, v *sched.Virtual) {
		outer, cancelOuter := v.WithTimeout(ctx, time.Minute)
		defer cancelOuter()
		inner, cancelInner := v.WithCancel(context.WithValue(outer, key{}, "kept"))
		defer cancelInner()
		require.ErrorIs(t, v.NewSignal().Wait(inner), context.DeadlineExceeded)
		require.Equal(t, time.Minute, v.Now())
		require.Equal(t, "kept", inner.Value(key{}))
		<-inner.Done()

		doomed, cancel := v.WithCancel(ctx)
		v.AfterFunc(time.Second, cancel)
		require.NoError(t, v.Sleep(context.WithoutCancel(doomed), time.Minute))
		require.ErrorIs(t, v.Sleep(doomed, time.Minute), context.Canceled)
		require.Equal(t, 2*time.Minute, v.Now())
	}))
}

func TestVirtualUnwindsTasksThatOutliveMain(t *testing.T) {
	cleaned := 0
	require.NoError(t, runVirtual(t, func(ctx context.Context, v *sched.Virtual) {
		v.Go(func() {
			defer func() { cleaned++ }()
			defer func() { _ = v.Sleep(ctx, time.Second) }()
			_ = v.NewSignal().Wait(ctx)
			t.Error("an unwound task went on")
		})
		require.NoError(t, v.Sleep(ctx, time.Second))
		v.Go(func() { t.Error("a task began after main") })
	}))
	require.Equal(t, 1, cleaned)
}

func TestVirtualReportsRunsThatCannotEnd(t *testing.T) {
	require.ErrorIs(t, runVirtual(t, func(ctx context.Context, v *sched.Virtual) {
		_ = v.NewSignal().Wait(ctx)
	}), sched.ErrDeadlock)
	require.ErrorIs(t, runVirtual(t, func(ctx context.Context, v *sched.Virtual) {
		_ = v.Sleep(ctx, 25*time.Hour)
	}), sched.ErrOvertime)
	require.ErrorIs(t, runVirtual(t, func(ctx context.Context, v *sched.Virtual) {
		var spin *sched.Timer
		spin = v.NewTimer(func() { spin.Reset(0) })
		spin.Reset(0)
		_ = v.Sleep(ctx, time.Second)
	}), sched.ErrLivelock)
	err := runVirtual(t, func(context.Context, *sched.Virtual) { panic("boom") })
	require.ErrorContains(t, err, "boom")
	require.ErrorContains(t, err, "virtual_test.go")
}

func TestVirtualPassesOnTheCallersCancellation(t *testing.T) {
	outer, cancel := context.WithCancel(t.Context())
	v := sched.NewVirtual(sched.VirtualOptions{})
	var err error
	require.NoError(t, v.Run(outer, func(ctx context.Context) {
		cancel()
		for err == nil {
			err = v.Sleep(ctx, time.Second)
		}
	}))
	require.ErrorIs(t, err, context.Canceled)
}

func BenchmarkVirtualSleep(b *testing.B) {
	v := sched.NewVirtual(sched.VirtualOptions{})
	require.NoError(b, v.Run(b.Context(), func(ctx context.Context) {
		for b.Loop() {
			_ = v.Sleep(ctx, time.Millisecond)
		}
	}))
}
