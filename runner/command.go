package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/history"
)

// keptOutput is how much of the end of a command's output goes into the run folder.
const keptOutput = 8 << 20

// disturbCommand plays the script while Options.Exec runs: once in full, and then over again until the command ends.
func (t *trial) disturbCommand(ctx context.Context) error {
	ctx, stopCommand := context.WithCancel(ctx)
	defer stopCommand()
	var repeating atomic.Bool
	ended := make(chan struct{})
	go func() {
		t.runCommand(ctx)
		close(ended)
		if repeating.Load() {
			t.nemesis.Stop()
		}
	}()
	var err error
	for t.script, err = t.nemesis.Run(ctx, t.scenario.Script, t.scenario.Duration); err == nil; {
		repeating.Store(true)
		select {
		case <-ended:
			return nil
		default:
			_, err = t.nemesis.Run(ctx, t.scenario.Script, t.scenario.Duration)
		}
	}
	stopCommand()
	<-ended
	return err
}

func (t *trial) runCommand(ctx context.Context) {
	command := shellCommand(ctx, t.opts.Exec)
	command.Env = append(os.Environ(),
		"ZABOTAGE_CONNECT="+strings.Join(t.cluster.Addresses(), ","), fmt.Sprint("ZABOTAGE_SEED=", *t.scenario.Seed))
	output := &tail{also: t.opts.Progress}
	command.Stdout, command.Stderr = output, output
	command.WaitDelay = 5 * time.Second // for children that outlive it and keep its output open
	err := command.Run()
	t.commandOutput = output.text
	if err == nil || errors.Is(err, exec.ErrWaitDelay) || ctx.Err() != nil {
		return
	}
	t.monitor.incident(history.Incident{At: t.sched.Now(), Rule: history.CommandFailed,
		Message: fmt.Sprintf("The command given to --exec failed: %v.\n%s", err, output.lastLines(20))})
}

// tail keeps the end of what is written, and passes all of it on.
type tail struct {
	text []byte
	also io.Writer
}

func (t *tail) Write(p []byte) (int, error) {
	if t.text = append(t.text, p...); len(t.text) > 2*keptOutput {
		t.text = append(t.text[:0], t.text[len(t.text)-keptOutput:]...)
	}
	if t.also != nil {
		_, _ = t.also.Write(p) // a closed terminal is not the command's failure
	}
	return len(p), nil
}

func (t *tail) lastLines(count int) string {
	const longest = 4 << 10
	lines := strings.Split(strings.TrimSpace(string(t.text[max(len(t.text)-longest, 0):])), "\n")
	return strings.Join(lines[max(len(lines)-count, 0):], "\n")
}

// sharedWriter lets the progress line and a command's output go to one writer, which need not be safe for that.
type sharedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *sharedWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}
