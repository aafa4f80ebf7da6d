// Package supervisor runs a server as a child process, signals it, and keeps its log.
package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/processes"
)

// stopGrace is how long a server may linger after SIGTERM.
const stopGrace = 10 * time.Second

// Hooks hear from a supervisor, which holds none of its state's lock meanwhile.
type Hooks interface {
	Logged(line string)
	// Changed follows each start, pause, resumption and exit.
	Changed()
	// Dying follows SIGKILL, which cannot end a process that waits for the disk.
	Dying()
	// Exited is an end that nobody asked for, with the server's last words.
	Exited(how string)
}

// Supervisor owns the server's process.
type Supervisor struct {
	Launch Launch
	Hooks  Hooks
	// Log is what the Logged hook has kept.
	Log *Log

	// turn orders the harness's actions, which wait for their effect. Reflexes skip it.
	turn sync.Mutex

	mu      sync.Mutex
	current *process // nil when down
	changes int
}

type process struct {
	group  int
	output *output
	gone   chan struct{}
	paused bool
	// told is the signal that was sent to end it, if any.
	told        syscall.Signal
	askedToStop bool
}

func (p *process) signal(signal syscall.Signal) { _ = syscall.Kill(-p.group, signal) }

// Act waits for the action's effect, and reports whether it changed anything.
func (s *Supervisor) Act(action sidecar.Action) (bool, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	switch action {
	case sidecar.Start:
		return s.start()
	case sidecar.Kill:
		killed, gone := s.End(syscall.SIGKILL)
		<-gone
		return killed, nil
	case sidecar.Stop:
		stopped, gone := s.End(syscall.SIGTERM)
		defer time.AfterFunc(stopGrace, func() { s.End(syscall.SIGKILL) }).Stop()
		<-gone
		return stopped, nil
	case sidecar.Pause:
		paused := s.SetPaused(true)
		if paused {
			processes.AwaitStopped(s.Group())
		}
		return paused, nil
	case sidecar.Resume:
		return s.SetPaused(false), nil
	}
	return false, fmt.Errorf("unknown action %q", action)
}

func (s *Supervisor) start() (bool, error) {
	if s.settle() {
		return false, nil
	}
	pipe, input, err := os.Pipe()
	if err != nil {
		return false, err
	}
	defer input.Close()
	since := s.Log.position()
	cmd, err := s.Launch.start(input)
	if err != nil {
		pipe.Close()
		return false, fmt.Errorf("start the server: %w", err)
	}
	p := &process{group: cmd.Process.Pid, output: newOutput(pipe, s.Hooks.Logged), gone: make(chan struct{})}
	s.replace(p)
	go s.follow(p, cmd, pipe, since)
	return true, nil
}

// settle waits out a process that was told to end, and reports whether one still runs.
func (s *Supervisor) settle() (running bool) {
	s.mu.Lock()
	p := s.current
	ending := p != nil && p.told != 0
	s.mu.Unlock()
	if ending {
		<-p.gone
	}
	return p != nil && !ending
}

func (s *Supervisor) replace(p *process) {
	s.mu.Lock()
	s.current = p
	s.changes++
	s.mu.Unlock()
	s.Hooks.Changed()
}

// follow reads a process's log and waits for its end.
func (s *Supervisor) follow(p *process, cmd *exec.Cmd, pipe *os.File, since int) {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer pipe.Close()
		p.output.follow()
	}()
	_ = cmd.Wait()
	s.mu.Lock()
	told, askedToStop := p.told, p.askedToStop
	p.told = syscall.SIGKILL
	s.mu.Unlock()

	// A wrapper's children fall to the container's first process.
	p.signal(syscall.SIGKILL)
	s.Hooks.Dying()
	for {
		if _, err := syscall.Wait4(-p.group, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	_ = pipe.SetReadDeadline(time.Now().Add(time.Second)) // in case something that left the group holds the pipe
	<-drained

	// A process that was already on its way out has an exit status of its own, and SIGKILL must not hide that.
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if told == 0 || told == syscall.SIGKILL && status.Signal() != syscall.SIGKILL && !askedToStop {
		s.Hooks.Exited(cmd.ProcessState.String() + "\n" + s.Log.lastWords(since))
	}
	s.replace(nil)
	close(p.gone)
}

// End signals the process. It does not wait, but returns a channel that closes when none is left.
func (s *Supervisor) End(signal syscall.Signal) (changed bool, gone <-chan struct{}) {
	s.mu.Lock()
	p := s.current
	if p == nil {
		s.mu.Unlock()
		closed := make(chan struct{})
		close(closed)
		return false, closed
	}
	changed = p.told == 0
	if p.told != syscall.SIGKILL {
		p.told = signal
		p.askedToStop = p.askedToStop || signal == syscall.SIGTERM
		p.signal(signal)
	}
	if p.paused {
		p.paused = false
		p.signal(syscall.SIGCONT)
	}
	s.mu.Unlock()
	if signal == syscall.SIGKILL {
		s.Hooks.Dying()
	}
	return changed, p.gone
}

// SetPaused sends SIGSTOP or SIGCONT, and does not wait.
func (s *Supervisor) SetPaused(paused bool) (changed bool) {
	s.mu.Lock()
	p := s.current
	if changed = p != nil && p.told == 0 && p.paused != paused; changed {
		p.paused = paused
		s.changes++
		if paused {
			p.signal(syscall.SIGSTOP)
		} else {
			p.signal(syscall.SIGCONT)
		}
	}
	s.mu.Unlock()
	if changed {
		s.Hooks.Changed()
	}
	return changed
}

// State also returns a number that differs after any change.
func (s *Supervisor) State() (running, paused bool, changes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current != nil, s.current != nil && s.current.paused, s.changes
}

// WhileDown calls do, unless the server runs. It is not started meanwhile.
func (s *Supervisor) WhileDown(do func() error) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.settle() {
		return errors.New("the server must be down for that")
	}
	return do()
}

// Group is the server's process group, or zero if it is down or on its way.
func (s *Supervisor) Group() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil || s.current.told != 0 {
		return 0
	}
	return s.current.group
}

// Paused reports whether the harness or a reflex has stopped the server.
func (s *Supervisor) Paused() bool {
	_, paused, _ := s.State()
	return paused
}

// Frozen calls do with the server's process group while none of it runs. A paused server stays paused.
func (s *Supervisor) Frozen(do func(group int)) {
	s.turn.Lock()
	defer s.turn.Unlock()
	group := s.Group()
	if group == 0 {
		return
	}
	_ = syscall.Kill(-group, syscall.SIGSTOP)
	if processes.AwaitStopped(group) {
		do(group)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && !s.current.paused {
		s.current.signal(syscall.SIGCONT)
	}
}

// ReadLog returns once the hooks have heard every line that the server has finished.
func (s *Supervisor) ReadLog() {
	s.mu.Lock()
	p := s.current
	s.mu.Unlock()
	if p != nil {
		p.output.catchUp()
	}
}
