package agent

import (
	"path/filepath"
	"regexp"
	"sync"
	"syscall"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/procfs"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/supervisor"
)

// triggers matches what the server does against what the harness waits for, and does the reflexes.
type triggers struct {
	server *supervisor.Supervisor
	report func(sidecar.Report)
	dirs   []sidecar.Dir

	mu    sync.Mutex
	armed map[int]*armedTrigger
}

type armedTrigger struct {
	sidecar.Trigger
	line    *regexp.Regexp
	watcher *fileWatcher
	fired   bool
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
	armed := &armedTrigger{Trigger: trigger}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case trigger.Log != "":
		armed.line, err = regexp.Compile(trigger.Log)
	case t.watched():
		// Each trigger has its own watcher, so that none hears of what came before it.
		armed.watcher, err = watchFiles(t.dirs, trigger.FileAction, func(name string) {
			t.fire(func(a *armedTrigger) bool { return a == armed && a.matchesFile(trigger.FileAction, name) })
		})
	}
	if err == nil {
		t.armed[trigger.ID] = armed
	}
	return err
}

func (t *triggers) disarm(id int) (fired bool) {
	t.mu.Lock()
	armed := t.armed[id]
	delete(t.armed, id)
	t.mu.Unlock()
	if armed == nil {
		return false
	}
	if armed.watcher != nil {
		go armed.watcher.close() // which takes the kernel some milliseconds
	}
	if armed.gone != nil {
		<-armed.gone
	}
	if armed.fired && t.server.Paused() {
		procfs.AwaitStopped(t.server.Group())
	}
	return armed.fired
}

func (a *armedTrigger) matchesFile(action cluster.FileAction, name string) bool {
	matched, _ := filepath.Match(a.File, name)
	return matched && a.FileAction == action
}

func (t *triggers) lineLogged(line string) {
	t.fire(func(a *armedTrigger) bool { return a.line != nil && a.line.MatchString(line) })
}

func (t *triggers) fileTouched(action cluster.FileAction, name string) {
	t.fire(func(a *armedTrigger) bool { return a.matchesFile(action, name) })
}

func (t *triggers) fire(matches func(*armedTrigger) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var firing []*armedTrigger
	for _, armed := range t.armed {
		if !armed.fired && matches(armed) {
			firing = append(firing, armed)
		}
	}
	// The last doings of a process that is already ending are no occasion for a reflex.
	if len(firing) == 0 || t.server.Group() == 0 {
		return
	}
	for _, armed := range firing {
		armed.fired = true
		switch armed.Reflex {
		case cluster.KillNode:
			_, armed.gone = t.server.End(syscall.SIGKILL)
		case cluster.PauseNode:
			t.server.SetPaused(true)
		}
		t.report(sidecar.Report{Fired: armed.ID})
	}
}
