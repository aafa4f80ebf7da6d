// Package shell runs a user's command line, and keeps the end of its output.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// keptOutput is how much of the end of a command's output goes into the run folder.
const keptOutput = 8 << 20

// Run runs a line with more variables in its environment, copies its output to also, if that is
// set, and returns the end of that. The error of a command that failed has its last lines.
func Run(ctx context.Context, line string, also io.Writer, variables ...string) ([]byte, error) {
	command := shellCommand(ctx, line)
	command.Env = append(os.Environ(), variables...)
	output := &tail{also: also}
	command.Stdout, command.Stderr = output, output
	command.WaitDelay = 5 * time.Second // for children that outlive it and keep its output open
	err := command.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return output.text, nil
	}
	return output.text, fmt.Errorf("%w.\n%s", err, output.lastLines(20))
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

// Shared lets the progress line and a command's output go to one writer, which need not be safe for that.
func Shared(w io.Writer) io.Writer { return &sharedWriter{w: w} }

type sharedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *sharedWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}
