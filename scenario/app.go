package scenario

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/nemesis"
)

// App is an application of the user's own, which runs beside the ensemble.
type App struct {
	Name     string `yaml:"name" doc:"Names the application in faults and reports."`
	Run      string `yaml:"run" doc:"The shell command of one replica, which finds its servers in $ZABOTAGE_CONNECT."`
	Replicas int    `yaml:"replicas,omitempty" doc:"How many copies run. The default is 3."`
	Acts     string `yaml:"acts,omitempty" doc:"A regular expression for the lines of output that show a replica doing what only one may do at a time."`
	// Patience is zero for a default that follows from the session timeout.
	Patience time.Duration `yaml:"patience,omitempty" doc:"How long it may take to act, at the start and after healing."`
	Restart  bool          `yaml:"restart,omitempty" doc:"Start a replica again when it exits, as a supervisor would, instead of failing the run."`
	User     string        `yaml:"user,omitempty" doc:"Who it runs as when zabotage runs as root."`
}

const (
	// appName names the built-in scenario, and an application that only the command line describes.
	appName = "app"

	defaultReplicas = 3
	maxApps         = 20
	maxReplicas     = 100

	// longestSession is granted to applications, where 20 ticks would cut most timeouts short.
	longestSession = time.Hour
)

var (
	validAppName   = regexp.MustCompile(`^[\pL\d][\pL\d_.-]{0,39}$`)
	replicaChoices = []string{"actor", "standby", "any", "all"}
)

func (o Overrides) applyToApps(s *Scenario) {
	s.RecordData = s.RecordData || o.RecordData
	if o.App == (App{}) {
		return
	}
	if len(s.Apps) == 0 {
		s.Apps = []App{{Name: appName}}
	}
	a := &s.Apps[0]
	a.Name = cmp.Or(o.App.Name, a.Name)
	a.Run, a.Replicas, a.Acts = cmp.Or(o.App.Run, a.Run), cmp.Or(o.App.Replicas, a.Replicas), cmp.Or(o.App.Acts, a.Acts)
	a.Patience, a.Restart, a.User = cmp.Or(o.App.Patience, a.Patience), o.App.Restart || a.Restart, cmp.Or(o.App.User, a.User)
}

// builtinApp repeats the script, whose steps have no times, until it fills a longer duration.
func (o Overrides) builtinApp() (*Scenario, error) {
	s, err := o.Parse(appName, Source(appName))
	if err != nil {
		return nil, err
	}
	const round = 30 * time.Second
	opening := slices.IndexFunc(s.Script, func(step nemesis.Step) bool { return step.Kind == nemesis.LoseReply }) + 1
	lasting, steps := s.Script[:opening], s.Script[opening:]
	s.Script = slices.Concat(lasting, slices.Repeat(steps, max(int(s.Duration/round), 1)))
	return s, nil
}

func (s *Scenario) checkApps(p *problems) {
	if len(s.Apps) > maxApps {
		p.add(at("apps"), "a scenario has at most %d apps, not %d", maxApps, len(s.Apps))
		return
	}
	for i, a := range s.Apps {
		path := func(key string) []string { return at("apps", strconv.Itoa(i), key) }
		if !validAppName.MatchString(a.Name) {
			p.add(path("name"), "an app needs a name of up to 40 letters, digits and hyphens, such as scheduler, not %.60q", a.Name)
		} else if slices.ContainsFunc(s.Apps[:i], func(earlier App) bool { return strings.EqualFold(earlier.Name, a.Name) }) {
			p.add(path("name"), "two apps are named %s", a.Name)
		}
		if a.Replicas < 0 || a.Replicas > maxReplicas {
			p.add(path("replicas"), "replicas must be from 1 to %d, not %d", maxReplicas, a.Replicas)
		}
		if acts, err := regexp.Compile(a.Acts); err != nil {
			p.add(path("acts"), "acts is a regular expression, and %v", err)
		} else if a.Acts != "" && acts.MatchString("") {
			p.add(path("acts"), "acts matches even an empty line: give words that a replica prints only when it acts")
		}
		if a.Patience < 0 {
			p.add(path("patience"), "patience cannot be negative")
		}
	}
	for i, fault := range s.Faults {
		s.checkReplica(p, at("faults", strconv.Itoa(i)), fault.Fault)
	}
	for i, step := range s.Script {
		s.checkReplica(p, at("script", strconv.Itoa(i)), step.Fault)
	}
}

func (s *Scenario) checkReplica(p *problems, path []string, f nemesis.Fault) {
	if f.App == "" {
		return
	}
	var names []string
	for _, a := range s.Apps {
		names = append(names, a.Name)
	}
	i := slices.Index(names, f.App)
	switch {
	case len(names) == 0:
		p.add(append(path, "app"), "there is no app %q: describe it under \"apps\"", f.App)
		return
	case i < 0:
		p.add(append(path, "app"), "unknown app %q%s", f.App, suggest.Hint(f.App, names))
		return
	}
	replicas := cmp.Or(s.Apps[i].Replicas, defaultReplicas)
	switch number, err := strconv.Atoi(f.Replica); {
	case err == nil && (number < 1 || number > replicas):
		p.add(append(path, "replica"), "there is no replica %d: those of %s are 1 to %d", number, f.App, replicas)
	case err != nil && f.Replica != "" && !slices.Contains(replicaChoices, f.Replica):
		p.add(append(path, "replica"), "unknown replica %q%s, or a replica's number", f.Replica, suggest.Hint(f.Replica, replicaChoices))
	case f.Replica == "actor" && s.Apps[i].Acts == "":
		p.add(append(path, "replica"), "nothing shows which replica of %s acts: give it \"acts\"", f.App)
	}
}
