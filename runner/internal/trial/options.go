package trial

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/shell"
	"github.com/zabotage/zabotage/scenario"
)

// The worlds, and the zabd that is compiled into this program.
const (
	Docker    = "docker"
	Sim       = "sim"
	OwnServer = "zabd"
)

// Options has the fields of runner.Options, which explains them.
type Options struct {
	On, Server  string
	Seed        *uint64
	Out, Exec   string
	Notes       []string
	Progress    io.Writer
	Inspect     func(*history.History)
	FailFast    bool
	ExecTimeout time.Duration
}

// Settings are resolved options.
type Settings struct {
	Options
	Status *report.Progress
	// Live writes the run's folder as it goes. Any other run is held in memory, in case it is worth saving.
	Live bool
	// NeedsTrigger is set when replaying a run in which a trigger fired.
	NeedsTrigger bool
	// Trace is as in cluster.Spec.
	Trace func(at time.Duration, node int, step cluster.Step)
}

// Resolve checks the options and settles their defaults, for runs of these scenarios.
func (options Options) Resolve(scenarios ...*scenario.Scenario) (Settings, error) {
	o := Settings{Options: options}
	o.Server = cmp.Or(o.Server, OwnServer)
	hasApps := slices.ContainsFunc(scenarios, func(s *scenario.Scenario) bool { return len(s.Apps) > 0 })
	hasCommand := o.Exec != "" || slices.ContainsFunc(scenarios, func(s *scenario.Scenario) bool { return len(StepCommands(s)) > 0 })
	needsDocker := o.Server != OwnServer || hasCommand || hasApps
	upgrades := slices.ContainsFunc(scenarios, func(s *scenario.Scenario) bool { return cmp.Or(s.Upgrade.Server, OwnServer) != OwnServer })
	needsDocker = needsDocker || upgrades
	switch {
	case o.On == Sim && upgrades:
		return o, input.Errorf("the simulator holds only this program's own zabd: upgrade to another server with --on docker")
	case o.ExecTimeout < 0 || o.ExecTimeout > 0 && o.Exec == "":
		return o, input.Errorf("--exec-timeout is a positive time, and goes with --exec")
	case o.On == Sim && hasApps:
		return o, input.Errorf("an application cannot reach simulated servers: run it with --on docker")
	case o.On == "" && !needsDocker && !docker.Configured():
		o.On = Sim
		o.Notes = append([]string{"No Docker engine is installed or configured, so the simulator stands in."}, o.Notes...)
	case o.On == "":
		o.On = Docker
	case o.On != Docker && o.On != Sim:
		return o, input.Errorf("unknown world %q for --on%s", o.On, suggest.Hint(o.On, []string{Docker, Sim}))
	case o.On == Sim && hasCommand:
		return o, input.Errorf("a command cannot reach simulated servers: use --exec and run steps with --on docker")
	case o.On == Sim && needsDocker:
		return o, input.Errorf("the simulator holds only this program's own zabd: use --server %s with --on docker", o.Server)
	}
	if o.Progress != nil {
		if o.Exec != "" {
			// This also hides a terminal, where a live line would garble the command's output.
			o.Progress = shell.Shared(o.Progress)
		}
		o.Status = report.NewProgress(o.Progress)
	}
	return o, nil
}

// Suits refuses a config that this program's zabd would, and notes what it ignores, so that a run
// does not seem to test a setting that zabd lacks. Any other server is its own judge.
func (o Settings) Suits(s *scenario.Scenario) (notes []string, err error) {
	if err := o.checkPrograms(s); err != nil {
		return nil, err
	}
	if s.Upgrade.Server == "" && s.Upgrade.Config == nil && slices.ContainsFunc(s.Script, func(step nemesis.Step) bool { return step.Kind == nemesis.Upgrade }) {
		notes = append(notes, "There is nothing to upgrade to, so the nodes only restart. Give --to or --to-config.")
	}
	if o.Server != OwnServer {
		return notes, nil
	}
	_, warnings, err := zoocfg.Tuning(s.ServerConfig())
	if err != nil {
		return nil, input.Errorf("zabd refuses the config of %s: %w", s.Name, err)
	}
	for _, warning := range warnings {
		notes = append(notes, "zabd: "+warning)
	}
	return notes, nil
}

// Where names the server and the world.
func (o Settings) Where() string {
	return o.Server + " in " + map[string]string{Docker: "Docker", Sim: "the simulator"}[o.On]
}

// Announce says what is about to be run.
func (o Settings) Announce(verb string, drawn *scenario.Scenario) {
	o.Status.Step("%s %s against %s: seed %d, %s, %s", verb, drawn.Name, o.Where(), *drawn.Seed, english.Plural(drawn.Nodes, "node", ""), drawn.Duration)
	for _, line := range Commands(drawn) {
		o.Status.Step("With %s", line)
	}
}
