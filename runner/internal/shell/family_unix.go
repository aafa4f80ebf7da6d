//go:build unix && !linux

package shell

import (
	"os/exec"
	"sync/atomic"
	"syscall"
)

// family is a process group, which a child can leave.
type family struct {
	group  int
	killed atomic.Bool
}

func (f *family) start(c Command, start func(*exec.Cmd) error) (*exec.Cmd, error) {
	command := exec.Command(shellPath, "-c", c.Line)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if c.Account != nil {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(c.Account.User), Gid: uint32(c.Account.Group)}
	}
	if err := start(command); err != nil {
		return nil, err
	}
	f.group = command.Process.Pid
	return command, nil
}

func (f *family) signal(s syscall.Signal) error {
	if f.killed.Load() {
		return nil // its number may be another's by now
	}
	return syscall.Kill(-f.group, s)
}

func (f *family) kill() {
	_ = f.signal(syscall.SIGKILL)
	f.killed.Store(true)
}

func (f *family) terminate() { _ = f.signal(syscall.SIGTERM) }

// Pause freezes the command, and Resume lets it go on.
func (f *family) Pause() error { return f.signal(syscall.SIGSTOP) }

func (f *family) Resume() error { return f.signal(syscall.SIGCONT) }
