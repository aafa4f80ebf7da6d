// Command standalone is the sidecar and the built-in server without the harness.
// A harness that cannot put its own executable in a container builds this one.
package main

import (
	"os"

	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar/parts"
)

func main() {
	args := os.Args[1:]
	if len(args) > 0 && args[0] == sidecar.Argument {
		args = args[1:]
	}
	os.Exit(parts.Main(args))
}
