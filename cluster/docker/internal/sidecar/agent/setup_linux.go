package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/clock"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/faultfs"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/netfault"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/supervisor"
	"github.com/zabotage/zabotage/cluster/internal/tripwire"
)

// Setup prepares the node, and proves each mechanism that the run needs.
func (a *agent) Setup(setup sidecar.Setup, missing *sidecar.Missing) (err error) {
	if a.greeting != nil {
		a.greeting.Close()
	}
	a.setup = setup
	user, err := supervisor.LookUpUser(setup.User)
	if err != nil {
		return err
	}
	log, err := supervisor.NewLog(setup.Ignore, a.now)
	if err != nil {
		return err
	}
	a.server = &supervisor.Supervisor{Hooks: hooks{a}, Log: log, Launch: supervisor.Launch{
		Command: setup.Command, Env: setup.Env, User: user, Capabilities: setup.Capabilities,
	}}
	a.roles = newRoleWatcher(a)
	a.tracer = tripwire.NewTracer(setup.Traced)
	a.triggers = &triggers{server: a.server, report: a.report, dirs: setup.Dirs, armed: map[int]*armedTrigger{}, watchers: map[cluster.FileAction]*fileWatcher{}}
	a.network = netfault.New(setup.Peers, uint16(a.port()), setup.Seed)
	if setup.OwnClock {
		channel := &clock.Channel{}
		a.clock, a.server.Launch.Inherit = channel, channel.Open
	}
	if err := writeFiles(setup, user); err != nil {
		return err
	}
	for _, mechanism := range setup.Needs {
		if err := a.enable(mechanism); err != nil {
			*missing = sidecar.Missing{Mechanism: mechanism, Why: err.Error()}
			return nil
		}
	}
	go a.roles.run()
	go a.watchStart()
	return nil
}

func (a *agent) Refit(setup sidecar.Setup, _ *sidecar.None) error {
	return a.server.WhileDown(func() error {
		a.server.Launch.Command, a.server.Launch.Env = setup.Command, setup.Env
		setup.Files[setup.ConfigFile] = withStoredMembers(setup.Files[setup.ConfigFile], setup.ConfigFile)
		return writeFiles(setup, nil)
	})
}

func (a *agent) enable(mechanism cluster.Mechanism) (err error) {
	if slices.Contains(a.setup.Withheld, mechanism) {
		return errors.New("it is withheld")
	}
	switch mechanism {
	case cluster.PacketFilter:
		return a.network.EnableFilter()
	case cluster.PacketDelay:
		return a.network.EnableDelay()
	case cluster.ConnectionCut:
		return a.network.EnableCut(!slices.Contains(a.setup.Withheld, sidecar.SocketDestroy))
	case cluster.ClockControl:
		if a.clock == nil {
			a.clock, err = clock.NewPatcher(a.server, exec.Command(a.setup.Self[0], slices.Concat(a.setup.Self[1:], []string{sidecar.PartWitness})...))
		}
		return err
	case cluster.DiskControl:
		return a.mountDisk()
	case cluster.Reconfiguration:
		return nil
	case cluster.Triggers:
		return a.triggers.enable()
	}
	return fmt.Errorf("unknown mechanism %q", mechanism)
}

func (a *agent) mountDisk() error {
	a.disk = faultfs.New(a.setup.Seed, func(action cluster.FileAction, name string) {
		if a.setup.Trace {
			a.report(sidecar.Report{Step: &cluster.Step{File: name, Action: action}})
		}
		a.triggers.fileTouched(action, name)
	})
	for _, dir := range a.setup.Dirs {
		if err := a.disk.Mount(dir.Path, dir.Volume); err != nil {
			return err
		}
	}
	return nil
}

func writeFiles(setup sidecar.Setup, user *supervisor.Account) error {
	// Podman leaves the root read-only even to its owner, who has no capability to overrule that.
	if root, err := os.Stat("/"); err == nil && root.Mode()&0o200 == 0 {
		_ = os.Chmod("/", root.Mode()|0o200) // whatever needs it will say so
	}
	for _, dir := range setup.Dirs {
		if user != nil {
			if err := os.Chown(dir.Volume, int(user.UID), int(user.GID)); err != nil {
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

// hooks is the agent as its supervisor sees it.
type hooks struct{ *agent }

func (a hooks) Logged(line string) {
	a.triggers.lineLogged(line)
	if event := a.tracer.Logged(func() string { return line }); event != "" {
		a.report(sidecar.Report{Step: &cluster.Step{Event: event}})
	}
	if a.server.Log.Add(line) {
		a.roles.poke()
	}
}

func (a hooks) Changed() { a.roles.processChanged() }

func (a hooks) Dying() {
	if a.disk != nil {
		a.disk.AbandonSyncs()
	}
}

func (a hooks) Exited(how string) { a.report(sidecar.Report{Exit: how}) }
