// Package ensemble gives a test real server processes on loopback, which end with the test.
//
// zabd is the test binary started again, so it needs no build and runs under
// the race detector whenever the test does.
package ensemble

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/internal/zabd/host"
)

const (
	beZabd = "ZABOTAGE_TEST_BE_ZABD"
	// shownLog is how much of each node's log a failed test prints.
	shownLog = 4 << 10
)

func init() {
	if os.Getenv(beZabd) != "" {
		os.Exit(host.Main(os.Args[1:], host.Options{}))
	}
}

// ZabdCommand is the command that Zabd runs.
func ZabdCommand(t testing.TB) loopback.Server {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	return loopback.Server{Command: []string{self}, Env: []string{beZabd + "=1", "GORACE=atexit_sleep_ms=0"}}
}

// Zabd starts zabd, with three nodes unless opts says otherwise, and waits until all serve.
func Zabd(t testing.TB, opts loopback.Options) *loopback.Ensemble {
	t.Helper()
	opts.Server = ZabdCommand(t)
	return Start(t, opts)
}

// Apache is like Zabd, for Debian's Apache ZooKeeper on a JVM that is set to start quickly.
func Apache(t testing.TB, opts loopback.Options, jvmFlags ...string) *loopback.Ensemble {
	t.Helper()
	testenv.File(t, loopback.ApacheJar, "zookeeper")
	testenv.Command(t, "java", "default-jre-headless")
	opts.Server = loopback.Apache(append([]string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8"}, jvmFlags...)...)
	return Start(t, opts)
}

// Start is like Zabd, for the server in opts.
func Start(t testing.TB, opts loopback.Options) *loopback.Ensemble {
	t.Helper()
	opts.Nodes, opts.Dir = cmp.Or(opts.Nodes, 3), t.TempDir()
	e, err := loopback.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() {
		e.Close()
		for _, id := range e.IDs() {
			log := e.Log(id)
			if crash := max(strings.Index(log, "WARNING: DATA RACE"), strings.Index(log, "\npanic: ")); crash >= 0 {
				t.Errorf("node %d crashed:\n%s", id, log[crash:])
			} else if t.Failed() {
				t.Logf("node %d logged:\n%s", id, log[max(0, len(log)-shownLog):])
			}
		}
	})
	return e
}
