package trial

import (
	"context"
	"fmt"

	"github.com/zabotage/zabotage/runner/internal/app"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/shell"
	"github.com/zabotage/zabotage/scenario"
)

// runsPrograms reports whether programs of the user's own take part, whose data is none of the harness's business.
func (t *trial) runsPrograms() bool { return t.opts.Exec != "" || len(Commands(t.Scenario)) > 0 }

// checkPrograms refuses, before anything is started, a run with no clients or with a command that cannot start.
func (o Settings) checkPrograms(s *scenario.Scenario) error {
	if o.Exec != "" {
		if err := shell.Check(context.Background(), o.Exec); err != nil {
			return input.Errorf("--exec: %w", err)
		}
	} else if len(s.Workloads)+len(s.Apps) == 0 {
		return input.Errorf("%s has no clients: give it workloads, such as {kind: register}, or apps, or run it with --exec", s.Name)
	}
	for _, line := range StepCommands(s) {
		if err := shell.Check(context.Background(), line); err != nil {
			return input.Errorf("a run step of %s: %w", s.Name, err)
		}
	}
	return app.Check(context.Background(), s.Apps)
}

// startApps reports whether faults should follow.
func (t *trial) startApps(ctx context.Context) (working bool, err error) {
	if t.apps == nil {
		return true, nil
	}
	t.opts.Status.Update("Waiting for the replicas to connect and act")
	t.nemesis.OnReplicas(t.apps.Inject)
	if working, err = t.apps.Start(ctx, t.cluster.Addresses(), t.recorder); err != nil {
		return false, err
	}
	if !working && !t.appsBroke() {
		t.doubt("Not every replica connected, or none acted, so no faults were played. If it needs longer to start, raise its patience.")
	}
	return working, nil
}

// appsBroke ends the faults at an application's first violation, since what it does after that shows little.
func (t *trial) appsBroke() bool {
	broken := t.apps.Broken()
	if broken {
		t.stopped.Store(true)
	}
	return broken
}

func (t *trial) settleApps(ctx context.Context) {
	if t.apps != nil {
		t.opts.Status.Update("Healed; waiting for the replicas to settle")
		t.apps.Settle(ctx, t.ran)
	}
}

func (t *trial) stopApps(ctx context.Context) {
	if t.apps == nil {
		return
	}
	t.apps.Stop(ctx)
	for name, text := range t.apps.Logs() {
		t.keepOutput(name, text)
	}
}

func (o *Outcome) keepOutput(file string, text []byte) {
	if o.outputs == nil {
		o.outputs = map[string][]byte{}
	}
	o.outputs[file] = text
}

// Commands lists what a scenario runs on this machine, in a form that is safe to print.
func Commands(s *scenario.Scenario) (lines []string) {
	for _, a := range s.Apps {
		lines = append(lines, fmt.Sprintf("%d × %s: %q", a.Replicas, a.Name, a.Run))
	}
	for _, line := range StepCommands(s) {
		lines = append(lines, fmt.Sprintf("a step: %q", line))
	}
	return lines
}
