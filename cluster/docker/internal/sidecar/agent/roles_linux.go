package agent

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/supervisor"
	"github.com/zabotage/zabotage/zk"
)

// A server is asked for its role this often, and sooner when it has logged something.
const (
	askAtLeastEvery = 200 * time.Millisecond
	askAtMostEvery  = 20 * time.Millisecond
)

// roleWatcher reports each change of the server's role. It asks from inside the
// container, so no damage to the network hides the answer.
type roleWatcher struct {
	server    *supervisor.Supervisor
	epochFile string
	askServer func() (cluster.Status, string)
	report    func(sidecar.Report)
	// booted is called when the server first serves from an empty disk.
	booted func()
	poked  chan struct{}
	// slowest is the longest time.Duration that an answer has taken, since the stalls were last measured.
	slowest atomic.Int64

	mu        sync.Mutex
	last      cluster.Status
	version   string
	firstBoot bool
}

func newRoleWatcher(a *agent) *roleWatcher {
	setup := a.setup
	w := &roleWatcher{
		server: a.server, askServer: a.askServer, report: a.report, booted: a.writeBack, poked: make(chan struct{}, 1),
		last: cluster.Status{Role: cluster.Down}, firstBoot: true,
	}
	if setup.EpochFile != "" {
		w.epochFile = filepath.Join(setup.Dirs[0].Volume, setup.EpochFile)
	}
	return w
}

func (w *roleWatcher) run() {
	for {
		began := time.Now()
		w.ask()
		// A server that is slow to answer has better things to do, such as starting.
		time.Sleep(min(max(askAtMostEvery, 4*time.Since(began)), answerTimeout))
		select {
		case <-w.poked:
		case <-time.After(askAtLeastEvery - askAtMostEvery):
		}
	}
}

func (w *roleWatcher) poke() {
	select {
	case w.poked <- struct{}{}:
	default:
	}
}

func (w *roleWatcher) expectFirstBoot() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.firstBoot = true
}

// processChanged reports what is known without asking. A process that has just started or resumed has not answered yet.
func (w *roleWatcher) processChanged() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if running, _, _ := w.server.State(); running {
		w.publish(cluster.Status{Role: cluster.Unreachable})
	} else {
		w.publish(cluster.Status{Role: cluster.Down})
	}
	w.poke()
}

// ask returns the server's status now, and its version if it has ever said.
func (w *roleWatcher) ask() (cluster.Status, string) {
	running, paused, before := w.server.State()
	status, version := cluster.Status{Role: cluster.Down}, ""
	switch {
	case paused:
		status.Role = cluster.Unreachable
	case running:
		stored, asked := w.storedEpoch(), time.Now()
		if status, version = w.askServer(); status.Role != cluster.Unreachable {
			w.slowest.Store(max(w.slowest.Load(), int64(time.Since(asked))))
		}
		if status.Serving() {
			if w.storedEpoch() != stored {
				return w.ask() // the role may be of one epoch, and the file of the next
			}
			status.Epoch = max(status.Epoch, stored)
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if version != "" {
		w.version = version
	}
	// An answer from before a kill or a pause is no longer true.
	if _, _, after := w.server.State(); after != before {
		return w.last, w.version
	}
	w.publish(status)
	return status, w.version
}

// storedEpoch helps with a follower whose last zxid is still of an earlier epoch.
func (w *roleWatcher) storedEpoch() zk.Epoch {
	if w.epochFile == "" {
		return 0
	}
	text, _ := os.ReadFile(w.epochFile)
	epoch, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	return zk.Epoch(epoch)
}

func (w *roleWatcher) publish(status cluster.Status) {
	if status.Serving() && w.firstBoot {
		w.firstBoot = false
		w.booted()
	}
	if status.Role != w.last.Role || status.Epoch != w.last.Epoch {
		w.report(sidecar.Report{Status: &status, Version: w.version})
	}
	w.last = status
}
