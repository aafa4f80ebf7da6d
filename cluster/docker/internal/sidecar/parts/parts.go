// Package parts is the entry point inside a container, where one executable is the sidecar or the built-in server.
package parts

import (
	"errors"
	"fmt"
	"os"

	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/agent"
	"github.com/zabotage/zabotage/internal/zabd/host"
)

// Main plays the part that args name, which are those after sidecar.Argument, and returns the exit status.
func Main(args []string) int {
	if len(args) == 0 {
		return fail(errors.New("no part to play"))
	}
	switch args[0] {
	case sidecar.PartSidecar:
		return fail(runSidecar())
	case sidecar.PartServer:
		return runServer(args[1:])
	case sidecar.PartEntrypoint:
		return host.Main(args[1:], host.Options{})
	case sidecar.PartWitness:
		return runWitness()
	case sidecar.PartHealth:
		return fail(checkHealth())
	}
	return fail(fmt.Errorf("unknown part %q", args[0]))
}

func fail(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "zabotage:", err)
	return 1
}

// checkHealth succeeds while the server in this container serves clients.
func checkHealth() error {
	if status, _ := agent.AskServer(sidecar.ClientPort); !status.Serving() {
		return fmt.Errorf("the server is %s", status.Role)
	}
	return nil
}
