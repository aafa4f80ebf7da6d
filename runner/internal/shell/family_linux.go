package shell

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A process group would not hold a daemon, such as the PostgreSQL that Patroni starts. So a
// command runs under a keeper: this program again, to which Linux hands every orphan below it.
// The keeper kills them all when its lifeline closes, which it does even if the harness is killed.
const (
	keeperName = "zabotage-keeper"
	lifelineFD = 3
)

func init() {
	if len(os.Args) == 3 && os.Args[0] == keeperName {
		syscall.Exit(keep(os.Args[1], os.Args[2]))
	}
}

type family struct {
	keeper   *os.Process
	lifeline *os.File
}

func (f *family) start(c Command, start func(*exec.Cmd) error) (*exec.Cmd, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	account := ""
	if c.Account != nil {
		account = fmt.Sprint(c.Account.User, c.Account.Group)
	}
	command := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeperName, account, c.Line},
		ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := start(command); err != nil {
		ours.Close()
		return nil, err
	}
	f.keeper, f.lifeline = command.Process, ours
	return command, nil
}

func (f *family) kill() { f.lifeline.Close() }

func (f *family) terminate() { _ = f.keeper.Signal(syscall.SIGTERM) }

// Pause freezes the command, and Resume lets it go on.
func (f *family) Pause() error { return f.signalAll(syscall.SIGSTOP) }

func (f *family) Resume() error { return f.signalAll(syscall.SIGCONT) }

func (f *family) signalAll(s syscall.Signal) error {
	if f.keeper.Signal(syscall.Signal(0)) != nil {
		return nil // it has ended, and its number may be another's by now
	}
	return signalDescendants(f.keeper.Pid, s)
}

// signalDescendants goes on until it finds no new one, as they may be forking meanwhile.
func signalDescendants(root int, s syscall.Signal) error {
	for done := map[int]bool{}; ; {
		all, err := procfs.AllProcs()
		if err != nil {
			return err
		}
		children := map[int][]int{}
		for _, process := range all {
			if stat, err := process.Stat(); err == nil {
				children[stat.PPID] = append(children[stat.PPID], stat.PID)
			}
		}
		before := len(done)
		for queue := children[root]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
			if pid := queue[0]; !done[pid] {
				done[pid] = true
				_ = syscall.Kill(pid, s) // it may have just ended
			}
		}
		if len(done) == before {
			return nil
		}
	}
}

// keep runs the line, and returns its status once no descendant is left.
func keep(account, line string) (status int) {
	syscall.CloseOnExec(lifelineFD)
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	shell := exec.Command(shellPath, "-c", line)
	shell.Stdout, shell.Stderr, shell.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
	if as := new(syscall.Credential); account != "" {
		_, _ = fmt.Sscan(account, &as.Uid, &as.Gid)
		shell.SysProcAttr.Credential = as
	}
	err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 126
	}

	killAll := func() {
		for signalDescendants(os.Getpid(), syscall.SIGKILL) == nil {
			time.Sleep(50 * time.Millisecond)
		}
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // without /proc, the group is all that is known
		syscall.Exit(128 + int(syscall.SIGKILL))
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		killAll()
	}()
	// Once the command has been asked to stop, its children keep their grace even if the shell ends at once.
	var first sync.Once
	go func() {
		<-stopping
		first.Do(func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGTERM) })
	}()
	for {
		var wait syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &wait, 0, nil); {
		case err == syscall.ECHILD:
			return status
		case pid == shell.Process.Pid:
			if status = wait.ExitStatus(); wait.Signaled() {
				status = 128 + int(wait.Signal())
			}
			first.Do(func() { go killAll() })
		}
	}
}
