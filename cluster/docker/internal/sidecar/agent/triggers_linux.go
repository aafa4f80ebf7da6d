package agent

import (
	"sync"
	"syscall"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/processes"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/supervisor"
	"github.com/zabotage/zabotage/cluster/internal/tripwire"
)

// triggers matches what the server does against what the harness waits for, and does the reflexes.
type triggers struct {
	server *supervisor.Supervisor
	report func(sidecar.Report)
	dirs   []sidecar.Dir

	mu    sync.Mutex
	armed map[int]*armedTrigger
	board tripwire.Board[*armedTrigger]
	// group is the process that the board has been hearing of.
	group int
	// watchers exist while a trigger waits for their action.
	watchers map[cluster.FileAction]*fileWatcher
}

type armedTrigger struct {
	sidecar.Trigger
	fired bool
	// gone closes when a process that the reflex killed has ended.
	gone <-chan struct{}
}

// watched reports whether the kernel must tell of file actions. The file system
// for faults tells of them itself, and before the server's call returns.
func (t *triggers) watched() bool { return t.dirs[0].Path == t.dirs[0].Volume }

// enable proves that files can be watched.
func (t *triggers) enable() error {
	if !t.watched() {
		return nil
	}
	watcher, err := watchFiles(t.dirs, cluster.FileRenamed, func(string) {})
	if err == nil {
		watcher.close()
	}
	return err
}

func (t *triggers) arm(trigger sidecar.Trigger) (err error) {
	armed, action := &armedTrigger{Trigger: trigger}, trigger.Sign.Action
	t.mu.Lock()
	defer t.mu.Unlock()
	t.armed[trigger.ID] = armed
	if err = t.board.Add(armed, trigger.Sign); err == nil && trigger.Sign.File != "" && t.watched() && t.watchers[action] == nil {
		t.watchers[action], err = watchFiles(t.dirs, action, func(name string) { t.fileTouched(action, name) })
	}
	return err
}

func (t *triggers) disarm(id int) (fired bool) {
	t.mu.Lock()
	armed := t.armed[id]
	delete(t.armed, id)
	t.board.Remove(armed)
	for action, watcher := range t.watchers {
		if watcher != nil && !t.board.Waits(func(s tripwire.Sign) bool { return s.File != "" && s.Action == action }) {
			delete(t.watchers, action)
			go watcher.close() // which takes the kernel some milliseconds
		}
	}
	t.mu.Unlock()
	if armed == nil {
		return false
	}
	if armed.gone != nil {
		<-armed.gone
	}
	if armed.fired && t.server.Paused() {
		processes.AwaitStopped(t.server.Group())
	}
	return armed.fired
}

func (t *triggers) lineLogged(line string) {
	t.offer(func() *armedTrigger { return t.board.Logged(func() string { return line }) })
}

func (t *triggers) fileTouched(action cluster.FileAction, name string) {
	t.mu.Lock()
	ordered := t.board.Waits(func(s tripwire.Sign) bool { return s.After != "" && s.Action == action })
	t.mu.Unlock()
	if ordered {
		t.server.ReadLog() // the line that comes first may still be in the pipe
	}
	t.offer(func() *armedTrigger { return t.board.Touched(action, name) })
}

func (t *triggers) offer(trip func() *armedTrigger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	group := t.server.Group()
	if group == 0 {
		return // the last doings of a process that is already ending are no occasion for a reflex
	} else if group != t.group {
		t.group = group
		t.board.Restarted()
	}
	armed := trip()
	if armed == nil {
		return
	}
	armed.fired = true
	switch armed.Reflex {
	case cluster.KillNode:
		_, armed.gone = t.server.End(syscall.SIGKILL)
	case cluster.PauseNode:
		t.server.SetPaused(true)
	}
	t.report(sidecar.Report{Fired: armed.ID})
}
