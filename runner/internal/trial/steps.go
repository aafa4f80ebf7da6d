package trial

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/shell"
	"github.com/zabotage/zabotage/scenario"
)

// StepCommands are those of a scenario's run steps, each once.
func StepCommands(s *scenario.Scenario) (lines []string) {
	for _, step := range s.Script {
		lines = append(lines, step.Run)
	}
	for _, fault := range s.Faults {
		lines = append(lines, fault.Run)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lines))), func(line string) bool { return line == "" })
}

// variables tell a user's command where the servers are.
func (t *trial) variables() []string {
	return []string{"ZABOTAGE_CONNECT=" + strings.Join(t.cluster.Addresses(), ","), fmt.Sprint("ZABOTAGE_SEED=", *t.Scenario.Seed)}
}

// playCommands has the nemesis run the script's commands. Keep saves what they printed.
func (t *trial) playCommands() (keep func()) {
	if len(StepCommands(t.Scenario)) == 0 {
		return func() {}
	}
	log := &shell.Tail{}
	t.nemesis.OnCommands(func(ctx context.Context, f nemesis.Fault, nodes []int) (string, error) {
		return t.runStep(ctx, f, nodes, &shell.Tail{Also: log})
	})
	return func() { t.keepOutput(folder.StepLog, log.Bytes()) }
}

func (t *trial) runStep(ctx context.Context, f nemesis.Fault, nodes []int, output *shell.Tail) (outcome string, err error) {
	var targets []string
	for _, node := range nodes {
		targets = append(targets, t.cluster.Addresses()[node-1])
	}
	process, err := shell.Start(shell.Command{Line: f.Run, Output: output, Variables: append(t.variables(), "ZABOTAGE_TARGET="+strings.Join(targets, ","))})
	if err != nil {
		return "", err
	}
	defer process.Stop(commandGrace)
	limit := cmp.Or(f.For.Min, commandOvertime)
	select {
	case <-ctx.Done():
		return "", nil
	case <-time.After(limit):
		t.doubt(fmt.Sprintf("The command %q was stopped at its limit of %s, which \"for\" sets.", f.Run, limit))
		return "stopped at its limit", nil
	case <-process.Done():
	}
	outcome = fmt.Sprint("exit status ", process.Status())
	if process.Status() != 0 {
		t.monitor.incident(history.Incident{At: t.sched.Now(), Rule: history.CommandFailed,
			Message: fmt.Sprintf("The command %q failed: %s.\n%s", f.Run, outcome, strings.Join(output.LastLines(), "\n"))})
	}
	return outcome, nil
}
