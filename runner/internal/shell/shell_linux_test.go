package shell

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// daemon leaves its session, its parent and its environment, ignores SIGTERM, and prints its number.
const daemon = `(env -i setsid /bin/sh -c 'trap "" TERM; echo $$; exec /bin/sleep 600' &)`

func start(t *testing.T, c Command) (*Process, *Tail) {
	output := new(Tail)
	c.Output = output
	p, err := Start(c)
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	return p, output
}

func printedPID(t *testing.T, output *Tail) (pid int) {
	require.Eventually(t, func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(string(output.Bytes())))
		return pid != 0
	}, time.Minute, 5*time.Millisecond)
	return pid
}

func state(pid int) string {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return "gone"
	}
	stat, _ := process.Stat()
	return stat.State
}

func TestNoChildOutlivesItsCommand(t *testing.T) {
	for name, end := range map[string]func(*Process, string){
		"killed":  func(p *Process, _ string) { p.Kill() },
		"stopped": func(p *Process, _ string) { p.Stop(10 * time.Millisecond) },
		"exited": func(p *Process, file string) {
			require.NoError(t, os.WriteFile(file, nil, 0o644))
			assert.Equal(t, 3, p.Status())
		},
	} {
		file := t.TempDir() + "/go"
		p, output := start(t, Command{Line: daemon + `; until [ -e "$FILE" ]; do sleep 0.05; done; exit 3`, Variables: []string{"FILE=" + file}})
		pid := printedPID(t, output)
		end(p, file)
		assert.Equal(t, "gone", state(pid), name)
	}
}

func TestNoChildOutlivesAKilledHarness(t *testing.T) {
	if os.Getenv("BE_HARNESS") != "" {
		p, err := Start(Command{Line: daemon + "; sleep 600", Output: os.Stdout})
		require.NoError(t, err)
		p.Status()
	}
	harness := exec.Command(os.Args[0], "-test.run", t.Name())
	harness.Env = append(os.Environ(), "BE_HARNESS=1")
	output, err := harness.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, harness.Start())
	var pid int
	_, err = fmt.Fscan(bufio.NewReader(output), &pid)
	require.NoError(t, harness.Process.Signal(syscall.SIGKILL))
	require.NoError(t, err)
	_ = harness.Wait()
	require.Eventually(t, func() bool { return state(pid) == "gone" }, time.Minute, 5*time.Millisecond)
}

func TestAPauseReachesDaemons(t *testing.T) {
	p, output := start(t, Command{Line: daemon + "; sleep 600"})
	pid := printedPID(t, output)
	require.NoError(t, p.Pause())
	require.Eventually(t, func() bool { return state(pid) == "T" }, time.Minute, 5*time.Millisecond)
	require.NoError(t, p.Resume())
	require.Eventually(t, func() bool { return state(pid) == "S" }, time.Minute, 5*time.Millisecond)
}

func TestAChildKeepsItsGraceWhenTheShellEndsAtOnce(t *testing.T) {
	p, output := start(t, Command{Line: `sh -c 'trap "sleep 0.2; echo tidied; exit" TERM; echo $$; while :; do sleep 0.05; done'; true`})
	printedPID(t, output)
	p.Stop(time.Minute)
	assert.Contains(t, output.LastLines(), "tidied")
}

func TestOutputCanBeATerminal(t *testing.T) {
	p, output := start(t, Command{Line: "test -t 1 && test -t 2 && echo yes", Terminal: true})
	assert.Zero(t, p.Status())
	assert.Equal(t, []string{"yes"}, output.LastLines())
}

func TestCheckRefusesOnlyWhatCannotStart(t *testing.T) {
	for line, problem := range map[string]string{
		"no-such-program --flag": "there is no program no-such-program", "./missing.sh": "there is no program", "echo 'open": "cannot start",
	} {
		assert.ErrorContains(t, Check(t.Context(), line), problem)
	}
	for _, line := range []string{"A=1 sleep 1", "cd /tmp && ./later", "f () { :; }; f", "for i in 1; do :; done", `"$SHELL" -c true`, "exit 1"} {
		assert.NoError(t, Check(t.Context(), line), line)
	}
}
