// Package scenario is the YAML file that describes a run, its validation, and the built-in scenarios.
package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
)

// Scenario is an ensemble, what its clients do, and what goes wrong meanwhile.
type Scenario struct {
	Name        string `yaml:"name,omitempty" doc:"Names the run in reports. The default is the file's name."`
	Description string `yaml:"description,omitempty" doc:"What the scenario is for."`
	// Nodes counts all servers. The last Observers of them do not vote.
	Nodes     int `yaml:"nodes" doc:"How many servers, observers included."`
	Observers int `yaml:"observers,omitempty" doc:"How many of the nodes, the last ones, do not vote."`
	// Duration is how long faults and workloads go on. Ordered steps that take longer extend it.
	Duration time.Duration `yaml:"duration" doc:"How long workloads and faults go on."`
	// Seed is used if the run is given none. A saved run's scenario has its own here.
	Seed            *uint64             `yaml:"seed,omitempty" doc:"The seed to use when the command line gives none."`
	Config          map[string]string   `yaml:"config,omitempty" doc:"zoo.cfg keys, passed to every server."`
	Upgrade         Upgrade             `yaml:"upgrade,omitempty" doc:"What upgrade faults move nodes to."`
	Claims          []string            `yaml:"claims,omitempty" doc:"Promises to hold the server to, beyond those of its profile."`
	Sim             Sim                 `yaml:"sim,omitempty" doc:"Tuning of the simulator; Docker runs ignore it."`
	Workloads       []Workload          `yaml:"workloads" doc:"What the clients do."`
	Apps            []App               `yaml:"apps,omitempty" doc:"Applications of your own, to run and to judge."`
	RecordData      bool                `yaml:"recordData,omitempty" doc:"Record the data of your own programs as it is, instead of as digests."`
	Faults          []nemesis.Recurring `yaml:"faults,omitempty" doc:"Faults that recur, drawn from the seed and free to overlap."`
	Respite         nemesis.Range       `yaml:"respite,omitempty" doc:"How often new faults are held back until every node serves again."`
	Script          []nemesis.Step      `yaml:"script,omitempty" doc:"Steps at set times or in order, for exact reproductions."`
	Limits          *history.Limits     `yaml:"limits,omitempty" doc:"How long the ensemble may be without service. A breach makes the run invalid."`
	Known           []history.Known     `yaml:"known,omitempty" doc:"Failures that are reported, but do not fail the build."`
	Without         []nemesis.Kind      `yaml:"without,omitempty" doc:"Kinds of fault that a run leaves out, as --without does."`
	SkipUnsupported bool                `yaml:"skipUnsupported,omitempty" doc:"Leave out the kinds of fault that the machine cannot inject, and say so, instead of refusing to run."`

	// forSeed, if set, gives each seed a scenario of its own in place of this one.
	forSeed func(seed uint64) *Scenario
}

// Workload is one workload of a scenario.
type Workload struct {
	Kind    string `yaml:"kind" doc:"The kind of workload."`
	Clients int    `yaml:"clients,omitempty" doc:"How many clients."`
	Rate    int    `yaml:"rate,omitempty" doc:"Operations a second for each client; -1 is as fast as it can."`
	Ops     int    `yaml:"ops,omitempty" doc:"Each client stops after this many operations."`
	// Params is nil, or of the type of the kind's own.
	Params any `yaml:"params,omitempty" doc:"The kind's own parameters, if it has any."`
}

// defaultConfig is short on time, so that a run of seconds sees many elections.
var defaultConfig = map[string]string{"tickTime": "200", "initLimit": "10", "syncLimit": "5"}

// ServerConfig is Config, with the defaults of the keys that it leaves out.
func (s *Scenario) ServerConfig() map[string]string {
	config := maps.Clone(defaultConfig)
	if len(s.Apps) > 0 {
		config["maxSessionTimeout"] = strconv.FormatInt(longestSession.Milliseconds(), 10)
	}
	maps.Copy(config, s.Config)
	return config
}

// Tick is the servers' tickTime.
func (s *Scenario) Tick() time.Duration {
	return time.Duration(s.setting("tickTime")) * time.Millisecond
}

// InitLimit is how long a follower has to join its leader.
func (s *Scenario) InitLimit() time.Duration { return s.Tick() * time.Duration(s.setting("initLimit")) }

// Ensemble is what a fault plan needs to know of the servers.
func (s *Scenario) Ensemble() nemesis.Ensemble {
	tick := s.Tick()
	return nemesis.Ensemble{Nodes: s.Nodes, Observers: s.Observers, Tick: tick, SyncLimit: tick * time.Duration(s.setting("syncLimit"))}
}

// setting is a positive number of the config. Validation reports a value that is not one.
func (s *Scenario) setting(key string) int {
	if n, err := strconv.Atoi(s.Config[key]); err == nil && n > 0 {
		return n
	}
	n, _ := strconv.Atoi(defaultConfig[key])
	return n
}

// Clone returns a copy whose lists and config can be changed freely.
func (s *Scenario) Clone() *Scenario {
	c := *s
	c.Config = maps.Clone(s.Config)
	c.Upgrade.Config = maps.Clone(s.Upgrade.Config)
	c.Claims = slices.Clone(s.Claims)
	c.Workloads = slices.Clone(s.Workloads)
	c.Apps = slices.Clone(s.Apps)
	c.Faults = slices.Clone(s.Faults)
	c.Script = slices.Clone(s.Script)
	c.Without = slices.Clone(s.Without)
	c.Known = slices.Clone(s.Known)
	if s.Limits != nil {
		c.Limits = &history.Limits{Bounds: s.Limits.Bounds, ByFault: maps.Clone(s.Limits.ByFault)}
	}
	return &c
}

// Drawn returns the scenario of one run: its faults drawn into the script, and
// its seed and config written out. Drawing that again changes nothing.
func (s *Scenario) Drawn(seed uint64) *Scenario {
	if asked := s; s.forSeed != nil {
		s = s.forSeed(seed)
		s.Without, s.SkipUnsupported, s.Limits, s.Known = asked.Without, asked.SkipUnsupported, asked.Limits, asked.Known
	}
	c := s.Clone()
	c.Seed = &seed
	c.Config = s.ServerConfig()
	if c.Upgrade.Config != nil {
		c.Upgrade.Config = merged(defaultConfig, c.Upgrade.Config)
	}
	for i := range c.Apps {
		c.Apps[i].Replicas = cmp.Or(c.Apps[i].Replicas, defaultReplicas)
	}
	c.Script = nemesis.Draw(s.plan(), s.Ensemble(), seed)
	c.Faults, c.Respite = nil, nemesis.Range{}
	return c
}

// eachFault yields the steps of the script, and then the recurring faults.
func (s *Scenario) eachFault(yield func(*nemesis.Fault) bool) {
	for i := range s.Script {
		if !yield(&s.Script[i].Fault) {
			return
		}
	}
	for i := range s.Faults {
		if !yield(&s.Faults[i].Fault) {
			return
		}
	}
}

func (s *Scenario) plan() nemesis.Plan {
	return nemesis.Plan{Faults: s.Faults, Script: s.Script, Duration: s.Duration, Respite: s.Respite}
}
