package scenario

import (
	"cmp"
	"slices"

	"github.com/zabotage/zabotage/nemesis"
)

// Upgrade is what upgrade faults move nodes to. Whatever is left zero stays as it is.
type Upgrade struct {
	Server string            `yaml:"server,omitempty" doc:"Another server, named as for --server."`
	Config map[string]string `yaml:"config,omitempty" doc:"The zoo.cfg keys of an upgraded node, in place of all of config."`
}

// reckonedWith are the settings that the checks take to be the same on every node, for the whole run.
var reckonedWith = []string{
	"tickTime", "minSessionTimeout", "maxSessionTimeout", "skipACL", "znode.container.checkIntervalMs", "znode.container.maxPerMinute",
}

func (s *Scenario) checkUpgrade(p *problems) {
	if s.Upgrade.Config == nil {
		return
	}
	var own problems
	checkConfig(s.Upgrade.Config, &own)
	before, after := s.ServerConfig(), merged(defaultConfig, s.Upgrade.Config)
	for _, key := range reckonedWith {
		if before[key] != after[key] {
			own.add(at("config", key), "the upgrade changes %s from %s to %s, and the checks cannot judge an ensemble that disagrees on it: "+
				"give both the same, as by passing today's zoo.cfg with --config", key, cmp.Or(before[key], "unset"), cmp.Or(after[key], "unset"))
		}
	}
	for _, problem := range own {
		p.add(slices.Concat(at("upgrade"), problem.Path), "%s", problem.Message)
	}
}

// applyToUpgrade puts the new zoo.cfg over the file's own config, as the old one is.
func (o Overrides) applyToUpgrade(s *Scenario, ownConfig map[string]string) {
	s.Upgrade.Server = cmp.Or(o.To, s.Upgrade.Server)
	if o.ToZooCfg != nil {
		s.Upgrade.Config = merged(ownConfig, o.ToZooCfg.Config)
	}
}

// checkUpgrade refuses overrides that would have no effect, or only part of it.
func (o Overrides) checkUpgrade(s *Scenario) error {
	upgrades := slices.ContainsFunc(slices.Collect(s.eachFault), func(f *nemesis.Fault) bool { return f.Kind == nemesis.Upgrade })
	switch to := o.ToZooCfg; {
	case !upgrades && (o.To != "" || to != nil):
		return mistake(s.Name, 0, "--to and --to-config need a scenario with an upgrade fault, such as rolling-upgrade")
	case to != nil && o.ZooCfg != nil && (to.Nodes != s.Nodes || to.Observers != s.Observers):
		return mistake(s.Name, 0, "the two zoo.cfg files list different servers, and an upgrade cannot change the membership")
	}
	return nil
}
