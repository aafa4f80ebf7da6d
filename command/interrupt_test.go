//go:build unix

package command

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCtrlCSavesTheRunAndExitsWith130(t *testing.T) {
	out := t.TempDir()
	var summary strings.Builder
	// TestMain has put this binary on the PATH under that name.
	run := exec.CommandContext(t.Context(), "zabotage", "run", "--on", "sim", "--duration", "24h", "--out", out)
	run.Stdout = &summary
	require.NoError(t, run.Start())
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(out, "scenario.yaml"))
		return err == nil
	}, 2*time.Minute, time.Millisecond)
	require.NoError(t, run.Process.Signal(os.Interrupt))

	require.Error(t, run.Wait())
	assert.Equal(t, exitInterrupted, run.ProcessState.ExitCode())
	assert.Contains(t, summary.String(), "interrupted")
	assert.FileExists(t, filepath.Join(out, "history.jsonl"))
	assert.FileExists(t, filepath.Join(out, "report.html"))
}
