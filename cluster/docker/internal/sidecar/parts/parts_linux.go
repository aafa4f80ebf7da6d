package parts

import (
	"os"

	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/agent"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/clock"
	"github.com/zabotage/zabotage/internal/zabd/host"
	"github.com/zabotage/zabotage/internal/zabd/server"
)

// clockDescriptor is the first that a child can inherit.
const clockDescriptor = 3

func runSidecar() error { return agent.Run() }

// runServer is zabd, on a clock that obeys the sidecar.
func runServer(args []string) int {
	adjustable, err := clock.Obey(os.NewFile(clockDescriptor, "clock"))
	if err != nil {
		return fail(err)
	}
	return host.Main(args, host.Options{Clock: func() server.Time {
		monotonic, wall := adjustable.Now()
		return server.Time{Monotonic: monotonic, WallMillis: wall.UnixMilli()}
	}})
}

func runWitness() int {
	clock.Witness()
	return 0
}
