package trial

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/appcheck"
	"github.com/zabotage/zabotage/runner/internal/folder"
	"github.com/zabotage/zabotage/runner/internal/input"
	"github.com/zabotage/zabotage/runner/internal/shell"
)

const (
	// commandOvertime is how long a command may outlast the scenario, unless Options.ExecTimeout says otherwise.
	commandOvertime = 10 * time.Minute
	// commandStart is how soon a shell that finds no program must say so, for that to be a mistake in the line.
	commandStart = 5 * time.Second
	commandGrace = 5 * time.Second
)

// disturbCommand plays the script while Options.Exec runs: once in full, and then over again until the command ends.
func (t *trial) disturbCommand(ctx context.Context) (err error) {
	ctx, stopCommand := context.WithCancel(ctx)
	defer stopCommand()
	// unstartable ends even the first playing, and ended any other.
	unstartable, refuse := context.WithCancelCause(context.Background())
	defer refuse(nil)
	ended, end := context.WithCancel(unstartable)
	go func() {
		defer end()
		if err := t.runCommand(ctx); err != nil {
			refuse(err)
		}
	}()
	release := t.stopFaultsWhen(func() bool { return unstartable.Err() != nil })
	t.script, err = t.nemesis.Run(ctx, t.Scenario.Script, t.Scenario.Duration)
	release()
	defer t.stopFaultsWhen(func() bool { return ended.Err() != nil })()
	for err == nil && !t.stopped.Load() && ended.Err() == nil {
		_, err = t.nemesis.Run(ctx, t.Scenario.Script, t.Scenario.Duration)
	}
	stopCommand()
	<-ended.Done()
	return cmp.Or(context.Cause(unstartable), err)
}

// stopFaultsWhen ends the script, even one that has yet to begin, while the condition holds. It is for real runs only.
func (t *trial) stopFaultsWhen(condition func() bool) (release func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for t.sched.Sleep(ctx, 50*time.Millisecond) == nil {
			if condition() {
				t.nemesis.Stop()
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// runCommand records how the command ended. An error means that it could not start.
func (t *trial) runCommand(ctx context.Context) error {
	output, began := &shell.Tail{Also: t.opts.Progress}, t.sched.Now()
	process, err := shell.Start(shell.Command{Line: t.opts.Exec, Output: output, Variables: t.variables()})
	if err != nil {
		return fmt.Errorf("start the command given to --exec: %w", err)
	}
	defer func() { t.keepOutput(folder.CommandLog, output.Bytes()) }()
	limit := cmp.Or(t.opts.ExecTimeout, t.Scenario.Duration+commandOvertime)
	note := history.Note{Client: history.Client{Workload: history.Harness}, Kind: appcheck.CommandEnded}
	select {
	case <-ctx.Done():
		process.Stop(commandGrace)
		return nil
	case <-time.After(limit):
		note.Kind, note.Number, note.Values = appcheck.CommandTimedOut, int64(limit), output.LastLines()
		process.Stop(commandGrace)
	case <-process.Done():
		note.Number, note.Values = int64(process.Status()), output.LastLines()
		if shell.CouldNotStart(process.Status()) && t.sched.Now()-began < commandStart {
			return input.Errorf("the command given to --exec cannot start: %s", strings.Join(note.Values, "\n"))
		}
	}
	t.recorder.Note(note)
	return nil
}
