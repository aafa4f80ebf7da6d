//go:build !unix

package shell

import (
	"context"
	"errors"
	"os"
	"os/exec"
)

// family is only the shell itself.
type family struct{ shell *os.Process }

func (f *family) start(c Command, start func(*exec.Cmd) error) (*exec.Cmd, error) {
	command := exec.Command("cmd", "/C", c.Line)
	err := start(command)
	f.shell = command.Process
	return command, err
}

func (f *family) kill() { _ = f.shell.Kill() }

func (f *family) terminate() { f.kill() }

// Pause and Resume cannot be done here.
func (f *family) Pause() error { return errors.ErrUnsupported }

func (f *family) Resume() error { return errors.ErrUnsupported }

func check(context.Context, string) error { return nil }
