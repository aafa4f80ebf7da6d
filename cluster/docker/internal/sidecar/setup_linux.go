package sidecar

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/clock"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/faultfs"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/netfault"
)

// Setup prepares the node, and proves each mechanism that the run needs.
func (a *agent) Setup(setup Setup, _ *None) (err error) {
	if a.greeting != nil {
		a.greeting.Close()
	}
	a.setup = setup
	user, err := lookUpUser(setup.User)
	if err != nil {
		return err
	}
	if a.log, err = newServerLog(setup.Ignore, a.now); err != nil {
		return err
	}
	a.server = &supervisor{launch: launch{
		command: setup.Command, env: setup.Env, user: user, capabilities: setup.Capabilities,
	}}
	a.roles = newRoleWatcher(a.server, setup, a.report, a.writeBack)
	a.triggers = &triggers{server: a.server, report: a.report, dirs: setup.Dirs, armed: map[int]*armedTrigger{}}
	a.server.hooks = a
	a.network = netfault.New(setup.Peers, ClientPort, setup.Seed)
	if setup.OwnClock {
		channel := &clock.Channel{}
		a.clock, a.server.launch.inherit = channel, channel.Open
	}
	if err := writeFiles(setup, user); err != nil {
		return err
	}
	for _, mechanism := range setup.Needs {
		if err := a.enable(mechanism); err != nil {
			return unsupported(mechanism, err)
		}
	}
	go a.roles.run()
	return nil
}

func (a *agent) enable(mechanism cluster.Mechanism) (err error) {
	switch mechanism {
	case cluster.PacketFilter:
		return a.network.EnableFilter()
	case cluster.PacketDelay:
		return a.network.EnableDelay()
	case cluster.ConnectionCut:
		return netfault.ProbeCut()
	case cluster.ClockControl:
		if a.clock == nil {
			a.clock, err = clock.NewPatcher(a.server, exec.Command(a.setup.Self[0], slices.Concat(a.setup.Self[1:], []string{PartWitness})...))
		}
		return err
	case cluster.DiskControl:
		return a.mountDisk()
	case cluster.Triggers:
		return a.triggers.enable()
	}
	return fmt.Errorf("unknown mechanism %q", mechanism)
}

func (a *agent) mountDisk() error {
	a.disk = faultfs.New(a.setup.Seed, a.triggers.fileTouched)
	for _, dir := range a.setup.Dirs {
		if err := a.disk.Mount(dir.Path, dir.Volume); err != nil {
			return err
		}
	}
	return nil
}

func writeFiles(setup Setup, user *account) error {
	for _, dir := range setup.Dirs {
		if user != nil {
			if err := os.Chown(dir.Volume, int(user.uid), int(user.gid)); err != nil {
				return err
			}
		}
	}
	for path, text := range setup.Files {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// The supervisor's hooks.

func (a *agent) logged(line string) {
	a.triggers.lineLogged(line)
	if a.log.add(line) {
		a.roles.poke()
	}
}

func (a *agent) changed() { a.roles.processChanged() }

func (a *agent) dying() {
	if a.disk != nil {
		a.disk.AbandonSyncs()
	}
}

func (a *agent) exited(how string, since int) {
	a.report(Report{Exit: how + "\n" + a.log.lastWords(since)})
}

func (a *agent) logPosition() int { return a.log.position() }
