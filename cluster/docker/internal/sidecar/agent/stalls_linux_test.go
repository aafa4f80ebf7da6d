package agent

import (
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAThreadIsHeldOnlyWhileItCannotRun(t *testing.T) {
	const step = time.Second
	var th thread
	for i, c := range []struct {
		slices, waited uint64
		state          string
		held           time.Duration
	}{
		{1, 0, "R", 0},    // it ran
		{1, 0, "S", 0},    // it sleeps, as a wedged server does
		{2, 1, "R", step}, // it had to wait for its turn
		{2, 1, "R", step}, // it is still waiting
		{3, 3, "R", step}, // half of that wait was reported already
		{3, 3, "D", step},
		{3, 3, "T", step},
		{4, 3, "R", 0},
	} {
		var held time.Duration
		th, held = th.advance(procfs.ProcSchedstat{RunTimeslices: c.slices, WaitingNanoseconds: c.waited * uint64(step)}, step, func() string { return c.state })
		assert.Equal(t, c.held, held, "step %d", i)
	}
}

func TestAStoppedProcessIsStalledThroughout(t *testing.T) {
	sleeper := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, sleeper.Start())
	t.Cleanup(func() { _ = sleeper.Wait() })
	process, err := procfs.NewProc(sleeper.Process.Pid)
	require.NoError(t, err)
	if _, err := process.Schedstat(); err != nil {
		t.Skip("this kernel keeps no account of its scheduling")
	}
	require.NoError(t, sleeper.Process.Signal(syscall.SIGSTOP))

	var m stallMeter
	only := func() (procfs.Procs, error) { return procfs.Procs{process}, nil }
	m.measure(only)
	require.Eventually(t, func() bool {
		from := m.last
		return m.measure(only).Held == m.last.Sub(from)
	}, time.Minute, 20*time.Millisecond)
}
