package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// serverNiceness lets the sidecar act on a trigger ahead of its busy server.
// It weighs only within the container.
const serverNiceness = 10

// Launch is how to start the server.
type Launch struct {
	Command, Env []string
	User         *Account
	Capabilities []int
	// Inherit, if set, makes a file for each new process.
	Inherit func() (*os.File, error)
}

// Account is a user and a group.
type Account struct{ UID, GID uint32 }

// start runs the server in a process group of its own, writing to output.
func (l Launch) start(output *os.File) (*exec.Cmd, error) {
	cmd := exec.Command(l.Command[0], l.Command[1:]...)
	cmd.Env = append(os.Environ(), l.Env...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if l.User != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: l.User.UID, Gid: l.User.GID}
	}
	if l.Inherit != nil {
		file, err := l.Inherit()
		if err != nil {
			return nil, err
		}
		defer file.Close()
		cmd.ExtraFiles = []*os.File{file}
	}
	started := make(chan error)
	go func() {
		// A child takes after the thread that forks it. Never unlocked, this one ends with the goroutine.
		runtime.LockOSThread()
		if err := demoteThread(l.Capabilities); err != nil {
			started <- err
			return
		}
		started <- cmd.Start()
	}()
	return cmd, <-started
}

// The main goroutine keeps the first thread, which cannot end and so must never be demoted.
func init() {
	if os.Getpid() == 1 {
		runtime.LockOSThread()
	}
}

// demoteThread gives up all capabilities but some, for good: with no_new_privs, not even root regains them by exec.
func demoteThread(keep []int) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	var sets [2]unix.CapUserData
	for _, capability := range keep {
		sets[capability/32].Permitted |= 1 << (capability % 32)
		sets[capability/32].Effective |= 1 << (capability % 32)
	}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), serverNiceness)
}

// LookUpUser resolves USER[:GROUP], by name or number. It returns nil for no user.
func LookUpUser(spec string) (*Account, error) {
	if spec == "" {
		return nil, nil
	}
	name, group, _ := strings.Cut(spec, ":")
	uid, gid := name, "0"
	if found, err := user.Lookup(name); err == nil {
		uid, gid = found.Uid, found.Gid
	} else if found, err := user.LookupId(name); err == nil {
		gid = found.Gid
	}
	if found, err := user.LookupGroup(group); group != "" && err == nil {
		gid = found.Gid
	} else if group != "" {
		gid = group
	}
	u, badUser := strconv.ParseUint(uid, 10, 32)
	g, badGroup := strconv.ParseUint(gid, 10, 32)
	if badUser != nil || badGroup != nil {
		return nil, fmt.Errorf("the image has no user %q", spec)
	}
	return &Account{UID: uint32(u), GID: uint32(g)}, nil
}
