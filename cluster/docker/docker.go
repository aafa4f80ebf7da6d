// Package docker runs an ensemble in containers, through the Docker API.
//
// Each node is one container on the run's private network. Its first process is a
// sidecar, which runs the server as its child and injects the faults. Images are
// made from what is on this machine, and no path of this machine is mounted.
package docker

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/zabotage/zabotage/cluster/docker/internal/engine"
	"github.com/zabotage/zabotage/cluster/docker/internal/image"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/parts"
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
	// Progress, if set, hears of slow steps, such as making an image.
	Progress func(message string)
}

// Configured reports whether a Docker engine is installed or configured, running or not.
func Configured() bool { return engine.Configured() }

var selfContained atomic.Bool

// RunInContainer plays this executable's part inside a container, if that is why it was started.
//
// A program that calls it first thing in main is copied into the containers as it
// is. For any other, such as a test, the Go toolchain builds what they need.
func RunInContainer() (exit int, handled bool) {
	selfContained.Store(true)
	if len(os.Args) < 2 || os.Args[1] != sidecar.Argument {
		return 0, false
	}
	return parts.Main(os.Args[2:]), true
}

// DefaultImage is the name that docker-compose.yml expects BuildImage to have used.
const DefaultImage = "zabotage:local"

// BuildImage makes an image of the built-in zabd for use without the harness, under
// the given name. For any other opts.Server it makes the image that runs will use,
// and gives that the name too, unless the name is empty. It returns a name of the image.
func BuildImage(ctx context.Context, name string, opts Options) (string, error) {
	server, err := resolveServer(opts.Server)
	if err != nil {
		return "", err
	}
	e, err := engine.Connect(ctx)
	if err != nil {
		return "", err
	}
	defer e.Close()
	builder := newBuilder(e, opts)
	if server.builtIn {
		if name == "" {
			name = DefaultImage
		}
		return name, builder.Everyday(ctx, name)
	}
	node, err := server.build(ctx, builder)
	if err != nil || name == "" {
		return node.Name, err
	}
	return name, e.ImageTag(ctx, node.Name, name)
}

func newBuilder(e *engine.Engine, opts Options) *image.Builder {
	builder := &image.Builder{Engine: e, SelfContained: selfContained.Load(), Progress: opts.Progress}
	if builder.Progress == nil {
		builder.Progress = func(string) {}
	}
	return builder
}
