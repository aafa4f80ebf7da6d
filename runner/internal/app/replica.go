package app

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/appcheck"
	"github.com/zabotage/zabotage/internal/proxy"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/shell"
	"github.com/zabotage/zabotage/scenario"
)

// restartPause keeps a replica that exits at once from spinning.
const restartPause = 500 * time.Millisecond

type replica struct {
	fleet   *Fleet
	app     *app
	client  history.Client
	proxy   *proxy.Proxy
	command shell.Command
	output  shell.Tail

	// turn is held while the process is started, signalled or ended. It guards what follows.
	turn    sync.Mutex
	process *shell.Process
	// crashes and pauses count the faults that hold it. It also counts as crashed before its start, and after the run.
	crashes, pauses int
	// grants is how many connections it had been granted when it was last started.
	grants int

	// These are guarded by the fleet's mutex. Silenced counts the faults in place that take it out of service.
	silenced int
	// hit is when such a fault last began or ended, and acted when it last did.
	hit, acted time.Duration
	lines      int
}

// accountOf is nil if the application runs as the harness does.
func accountOf(a scenario.App) (*shell.Account, error) {
	if a.User == "" || os.Geteuid() != 0 {
		return nil, nil
	}
	found, err := user.Lookup(a.User)
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(found.Uid)
	gid, gidErr := strconv.Atoi(found.Gid)
	return &shell.Account{User: uid, Group: gid}, cmp.Or(uidErr, gidErr)
}

func (f *Fleet) newReplica(a *app, client history.Client, servers []string) (*replica, error) {
	dir := filepath.Join(f.scratch, fmt.Sprint(a.Name, "-", client.Replica))
	account, err := accountOf(a.App)
	if err = errors.Join(err, os.Mkdir(dir, 0o700)); err == nil && account != nil {
		err = errors.Join(os.Chmod(f.scratch, 0o711), os.Chown(dir, account.User, account.Group))
	}
	if err != nil {
		return nil, err
	}
	r := &replica{fleet: f, app: a, client: client, crashes: 1}
	if r.proxy, err = proxy.Start(servers, client, f.recorder); err != nil {
		return nil, err
	}
	r.command = shell.Command{Line: a.Run, Terminal: true, Account: account, Variables: []string{
		"ZABOTAGE_CONNECT=" + strings.Join(r.proxy.Addresses(), ","), fmt.Sprint("ZABOTAGE_REPLICA=", client.Replica),
		fmt.Sprint("ZABOTAGE_SEED=", *f.scenario.Seed), "ZABOTAGE_DIR=" + dir,
		// A line counts from when it is read, so it must not wait in a buffer, even behind a pipe.
		"PYTHONUNBUFFERED=1", "TERM=dumb", "NO_COLOR=1",
	}}
	if account != nil {
		r.command.Variables = append(r.command.Variables, "HOME="+dir, "USER="+a.User, "LOGNAME="+a.User)
	}
	return r, nil
}

func (r *replica) note(n history.Note) {
	n.Client = r.client
	r.fleet.recorder.Note(n)
}

// starting reports whether it has yet to connect in this life.
func (r *replica) starting() bool {
	r.turn.Lock()
	defer r.turn.Unlock()
	return r.process != nil && r.proxy.Grants() == r.grants
}

// revive takes off one crash, and starts the process after the last.
func (r *replica) revive() error {
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.crashes--; r.crashes > 0 {
		return nil
	}
	return r.launch()
}

func (r *replica) launch() (err error) {
	r.note(history.Note{Kind: appcheck.Started})
	lines := &lineWriter{replica: r}
	command := r.command
	command.Output, r.grants = lines, r.proxy.Grants()
	if r.process, err = shell.Start(command); err != nil {
		return fmt.Errorf("start %s: %w", appcheck.Name(r.client), err)
	}
	go r.supervise(r.process, lines)
	if r.pauses > 0 {
		return r.process.Pause()
	}
	return nil
}

// supervise notices a process that ends by itself.
func (r *replica) supervise(process *shell.Process, lines *lineWriter) {
	status := process.Status()
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.process != process {
		return
	}
	lines.flush()
	r.process = nil
	exit := history.Note{Kind: appcheck.Exited, Number: int64(status), Values: r.output.LastLines()}
	switch {
	case r.proxy.Grants() == 0 && !r.wasHit():
		r.fleet.locked(func() {
			r.fleet.unstartable = cmp.Or(r.fleet.unstartable, input.Errorf(
				"%s cannot start: it exited with status %d before it had connected to $ZABOTAGE_CONNECT\n  %s",
				appcheck.Name(r.client), status, strings.Join(exit.Values, "\n  ")))
		})
	case r.app.Restart:
		exit.Kind = appcheck.Restarted
		r.note(exit)
		r.crashes++
		time.AfterFunc(restartPause, func() {
			if err := r.revive(); err != nil {
				r.note(history.Note{Kind: appcheck.Exited, Number: exit.Number, Values: []string{err.Error()}})
			}
		})
	default:
		r.note(exit)
	}
}

func (r *replica) wasHit() (hit bool) {
	r.fleet.locked(func() { hit = r.hit > 0 })
	return hit
}

// crash reports whether there was a process to kill.
func (r *replica) crash() bool {
	r.turn.Lock()
	defer r.turn.Unlock()
	r.crashes++
	process := r.process
	if r.process = nil; process != nil {
		r.note(history.Note{Kind: appcheck.Stopped, Values: []string{"killed by a fault"}})
		process.Kill()
	}
	return process != nil
}

// pause adds a pause, or takes one off, and reports whether there was a process.
func (r *replica) pause(change int) (bool, error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	switch r.pauses += change; {
	case r.process == nil:
		return false, nil
	case r.pauses > 0:
		return true, r.process.Pause()
	}
	return true, r.process.Resume()
}

// retire ends the process for good.
func (r *replica) retire() {
	r.turn.Lock()
	defer r.turn.Unlock()
	r.crashes++
	if process := r.process; process != nil {
		r.process = nil
		process.Stop(stopGrace)
	}
}

func timeoutOf(sessions []proxy.Session) time.Duration {
	if len(sessions) == 0 {
		return 0
	}
	return slices.MaxFunc(sessions, func(a, b proxy.Session) int { return cmp.Compare(a.Timeout, b.Timeout) }).Timeout
}
