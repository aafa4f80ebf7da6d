package replay

import (
	"strings"

	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/trial"
	"github.com/zabotage/zabotage/scenario"
)

// Consent is what may be run of a folder's applications. The folder may come from anyone.
type Consent struct {
	RunCommands bool
	// App replaces the first application's command.
	App string
}

func (c Consent) apply(dir string, s *scenario.Scenario) error {
	saved := trial.Commands(s)
	if c.App != "" {
		if len(s.Apps) == 0 {
			return input.Errorf("%s ran no application for --app to replace", dir)
		}
		s.Apps[0].Run, saved = c.App, saved[1:]
	}
	if len(saved) > 0 && !c.RunCommands {
		return input.Errorf("%s has saved commands, which would run on this machine as you:\n  %s\nIf you trust them, add --run-commands. Or give your own with --app",
			dir, strings.Join(saved, "\n  "))
	}
	return nil
}
