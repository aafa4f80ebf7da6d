// Package shell runs a user's command line, and sees to it that nothing that it starts outlives it.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/creack/pty"
)

// Command is a line for the shell.
type Command struct {
	Line string
	// Variables are added to this process's environment.
	Variables []string
	// Output gets standard output and standard error.
	Output io.Writer
	// Terminal makes them a terminal, so that a program writes each line at once instead of filling a buffer first.
	Terminal bool
	// Account, if set, is who it runs as.
	Account *Account
}

// Account is a user and a group.
type Account struct{ User, Group int }

// Process is a running command, with all that it has started.
type Process struct {
	family
	done   chan struct{}
	status int
}

// drainTime bounds the wait for the output of a child that could not be ended.
const drainTime = 5 * time.Second

// Start runs the command. When that ends, so does whatever it has started.
func Start(c Command) (*Process, error) {
	output, input, err := openOutput(c.Terminal)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	p := &Process{done: make(chan struct{})}
	command, err := p.start(c, func(command *exec.Cmd) error {
		command.Env = append(os.Environ(), c.Variables...)
		command.Stdout, command.Stderr = input, input
		return command.Start()
	})
	if err != nil {
		output.Close()
		return nil, err
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer output.Close()
		_, _ = io.Copy(c.Output, output) // a terminal ends in an error
	}()
	go func() {
		defer close(p.done)
		_ = command.Wait()
		p.status = command.ProcessState.ExitCode()
		p.kill()
		select {
		case <-drained:
		case <-time.After(drainTime):
		}
	}()
	return p, nil
}

func openOutput(terminal bool) (output, input *os.File, err error) {
	if terminal {
		if output, input, err = pty.Open(); !errors.Is(err, pty.ErrUnsupported) {
			return output, input, err
		}
	}
	return os.Pipe()
}

// Done is closed once the command has ended, and its output has been passed on.
func (p *Process) Done() <-chan struct{} { return p.done }

// Status waits for the command's exit status.
func (p *Process) Status() int {
	<-p.done
	return p.status
}

// Kill ends the command without warning, and waits for that.
func (p *Process) Kill() {
	p.kill()
	<-p.done
}

// Stop asks the command to end, and kills what is left after the grace.
func (p *Process) Stop(grace time.Duration) {
	p.terminate()
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

// CouldNotStart reports whether a shell's exit status means that it could not find or execute a program.
func CouldNotStart(status int) bool { return status == 126 || status == 127 }

// Check finds, without running anything, why a line cannot start: its syntax, or its first program.
func Check(ctx context.Context, line string) error {
	if err := check(ctx, line); err != nil {
		return fmt.Errorf("the command %q cannot start: %w", line, err)
	}
	return nil
}
