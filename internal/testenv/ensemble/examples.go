package ensemble

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/zabotage/zabotage/internal/testenv/loopback"
)

// RunBeside is a TestMain for runnable examples, which have no testing.T to start a server with.
// It runs the package's tests while one zabd serves at *addresses.
func RunBeside(m *testing.M, addresses *[]string) {
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "zabd-examples")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	server := loopback.Server{Command: []string{self}, Env: []string{beZabd + "=1"}}
	e, err := loopback.Start(context.Background(), loopback.Options{Server: server, Dir: dir, Nodes: 1})
	if err != nil {
		log.Panic(err)
	}
	defer e.Close()
	*addresses = e.Addresses()
	m.Run()
}
