//go:build unix

package command

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/result"
)

// failing runs a scenario that loses writes, after some words for the shell.
func failing(t *testing.T, shell, out string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "sh", "-c", shell+` exec zabotage run demo-lost-writes --on sim --seed 1 --out "$0"`, out)
}

func TestARunWhoseOutputNobodyReadsIsSavedAndExitsWithItsVerdict(t *testing.T) {
	reader, pipe, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	defer pipe.Close()
	out := t.TempDir()
	for code, command := range map[int]*exec.Cmd{exitInvalid: failing(t, "", out), exitValid: exec.CommandContext(t.Context(), "zabotage", "list")} {
		command.Stdout, command.Stderr = pipe, pipe
		_ = command.Run()
		assert.Equal(t, code, command.ProcessState.ExitCode())
	}
	assert.FileExists(t, filepath.Join(out, "report.html"))
}

func TestInvalidIsPrintedWhenNothingMoreCanBeWritten(t *testing.T) {
	readOnly, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer readOnly.Close()
	var said strings.Builder
	run := failing(t, "ulimit -f 4;", t.TempDir())
	run.Stdout, run.Stderr = readOnly, &said
	require.Error(t, run.Run())
	assert.Equal(t, exitInvalid, run.ProcessState.ExitCode())
	for _, want := range []string{"no longer being saved", "INVALID", "lost-write", "folder is incomplete", "file too large"} {
		assert.Contains(t, said.String(), want)
	}
}

func TestInvalidOutranksAFailedTeardown(t *testing.T) {
	teardown := errors.New("remove node 1's container: busy")
	for verdict, code := range map[checker.Verdict]int{checker.Invalid: exitInvalid, checker.Valid: exitEnvironment, checker.Unknown: exitEnvironment} {
		var said strings.Builder
		root := newRootCommand()
		root.SetOut(&said)
		err := conclude(root, &result.Run{Report: checker.Report{Verdict: verdict}}, teardown)
		assert.Equal(t, code, exitCode(err))
		assert.ErrorIs(t, err, teardown)
		assert.Contains(t, said.String(), strings.ToUpper(string(verdict)))
	}
}

func TestAnOutIsHeldUntilItsRunEndsHoweverThatIs(t *testing.T) {
	out := t.TempDir()
	first := exec.CommandContext(t.Context(), "zabotage", "run", "--on", "sim", "--duration", "24h", "--out", out)
	require.NoError(t, first.Start())
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(out, "history.jsonl"))
		return err == nil
	}, 2*time.Minute, time.Millisecond)
	require.NoError(t, first.Process.Signal(syscall.SIGSTOP))
	second := failing(t, "", out)
	said, _ := second.CombinedOutput()
	assert.Equal(t, exitBadInput, second.ProcessState.ExitCode())
	assert.Contains(t, string(said), "is in use by another zabotage")

	require.NoError(t, first.Process.Kill())
	require.Error(t, first.Wait())
	said, _ = failing(t, "", out).Output()
	assert.Contains(t, string(said), "INVALID")
}
