package sched

import (
	"context"
	"io"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func lookOften(t *testing.T) {
	usual := lookEvery
	lookEvery = 5 * time.Millisecond
	t.Cleanup(func() { lookEvery = usual })
}

func waitOnAChannel(release chan struct{}) { <-release }

func TestATaskThatBlocksIsReportedWithItsStack(t *testing.T) {
	lookOften(t)
	release := make(chan struct{})
	defer close(release)
	err := NewVirtual(VirtualOptions{}).Run(t.Context(), func(context.Context) { waitOnAChannel(release) })
	require.ErrorIs(t, err, ErrStuck)
	require.ErrorContains(t, err, "chan receive")
	require.ErrorContains(t, err, "sched.waitOnAChannel")
}

func spinUntil(stop *atomic.Bool) {
	for !stop.Load() {
		continue
	}
}

func TestATimerThatNeverEndsIsReportedWithItsStack(t *testing.T) {
	if processorTime() == 0 {
		t.Skip("processor time is not known here")
	}
	lookOften(t)
	var stop atomic.Bool
	defer stop.Store(true)
	v := NewVirtual(VirtualOptions{})
	v.AfterFunc(time.Second, func() { spinUntil(&stop) })
	err := v.Run(t.Context(), func(ctx context.Context) { _ = v.Sleep(ctx, time.Hour) })
	require.ErrorIs(t, err, ErrStuck)
	require.ErrorContains(t, err, "endless loop")
	require.ErrorContains(t, err, "sched.spinUntil")
}

func TestSlowOutputIsNotTakenForAStuckTask(t *testing.T) {
	lookOften(t)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer writer.Close()
	time.AfterFunc(10*waitingLooks*lookEvery, func() { _, _ = io.Copy(io.Discard, reader) })
	require.NoError(t, NewVirtual(VirtualOptions{}).Run(t.Context(), func(context.Context) { _, _ = writer.Write(make([]byte, 4<<20)) }))
}
