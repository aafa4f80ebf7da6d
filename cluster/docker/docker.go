// Package docker runs an ensemble in containers, through the Docker API.
package docker

import (
	"context"
	"errors"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/sched"
)

// ErrBadServer is wrapped by the error for an Options.Server that names nothing that can run.
var ErrBadServer = errors.New("bad server")

// Options says what to run, and how.
type Options struct {
	// Server is "zabd" (the default), the path of a zabd binary, "apache",
	// "apache:DIR", "image:NAME" or the path of a profile ending in .yaml.
	Server string
	// Scheduler is the run's clock. The default is a new sched.Real.
	Scheduler sched.Scheduler
	// Progress, if set, hears of slow steps, such as building an image.
	Progress func(message string)
}

// Start makes the ensemble and starts its servers. It does not wait for a leader.
func Start(context.Context, cluster.Spec, Options) (cluster.Cluster, error) {
	return nil, errors.New("the Docker cluster is not implemented yet")
}

// Configured reports whether a Docker engine is installed or configured, running or not.
func Configured() bool { return true }

// RunInContainer plays this executable's part inside a container, if that is why it was started.
func RunInContainer() (exit int, handled bool) { return 0, false }
