package runner

import (
	"context"
	"io"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/runner/internal/replay"
	"github.com/zabotage/zabotage/runner/internal/shrink"
	"github.com/zabotage/zabotage/runner/internal/trial"
)

// ReplayOptions says how a saved run is repeated. The zero value repeats it once, as it was.
type ReplayOptions struct {
	// On and Server default to the saved run's. A server that the simulator does not hold moves the run to Docker.
	On, Server string
	// Out, Progress and Inspect are as in Options.
	Out      string
	Progress io.Writer
	Inspect  func(*history.History)
	// Times is how often to run the plan. That tells something only in Docker, where no two runs are alike.
	Times int
	// RunCommands allows the saved commands of applications and steps to be run. Without it they are only shown, in
	// the error, since a folder may come from anyone. App is a command to run in place of the first one.
	RunCommands bool
	App         string
}

// Replay runs the plan of a run folder again. It saves and returns the worst of
// its runs, whose notes say how often the failure came back. Errors are as for Run.
func Replay(ctx context.Context, dir string, o ReplayOptions) (*result.Run, error) {
	return replay.Run(ctx, dir, trial.Options{On: o.On, Server: o.Server, Out: o.Out, Progress: o.Progress, Inspect: o.Inspect},
		replay.Consent{RunCommands: o.RunCommands, App: o.App}, o.Times)
}

// ShrinkOptions says how a saved failure is shrunk.
type ShrinkOptions struct {
	// On and Server are as in ReplayOptions, and Out, Progress and Inspect as in Options.
	On, Server string
	Out        string
	Progress   io.Writer
	Inspect    func(*history.History)
	// For is the time after which no more candidates are tried. The default is 50 s in the simulator, and 10 minutes in Docker.
	For time.Duration
	// RunCommands and App are as in ReplayOptions.
	RunCommands bool
	App         string
}

// Shrink removes faults, clients, operations and time from an invalid run's plan while it still
// breaks the same rule, and saves the smallest such run. If the failure does not come back at
// all, it saves a run of the whole plan. If ctx ends, the best so far comes with the error.
func Shrink(ctx context.Context, dir string, o ShrinkOptions) (*result.Run, error) {
	return shrink.Run(ctx, dir, trial.Options{On: o.On, Server: o.Server, Out: o.Out, Progress: o.Progress, Inspect: o.Inspect},
		replay.Consent{RunCommands: o.RunCommands, App: o.App}, o.For)
}
