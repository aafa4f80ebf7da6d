//go:build unix

package shell

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand runs in a process group of its own, so that ending it ends its children too.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	return command
}
