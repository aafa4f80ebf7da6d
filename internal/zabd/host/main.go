// Package host runs a server.Node as a process: it gives the node sockets,
// files and a clock.
//
// One goroutine, the loop, owns the node and every established socket. Each of
// its turns reads all the sockets that are ready, then writes each socket at
// most once, so a busier server makes larger batches. Whatever may block
// (accepting, dialling, TLS, the disk) has other goroutines, which post their
// results to the loop.
package host

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/version"
	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/store/disk"
)

// The exit codes of zabd.
const (
	exitStopped = iota
	exitFailed
	exitBadConfig
)

const usage = `Usage: zabd ZOO_CFG

Runs one ZAB server that speaks ZooKeeper's client protocol. With no argument,
the ZOO_* variables of ZooKeeper's official image configure it.

  zabd --check [ZOO_CFG]   read the configuration, print it and exit
  zabd --version
  zabd import [--log-dir APACHE_LOG_DIR] APACHE_DATA_DIR ZOO_CFG
                           copy a stopped Apache ZooKeeper's data into the
                           directories that ZOO_CFG names, and exit
`

// Options replace parts of the machine. The zero value uses the real ones.
type Options struct {
	// Clock is read at the start of each turn.
	Clock func() server.Time
	// FS holds the log and the snapshots.
	FS disk.FS
}

// Main is the zabd command, given the arguments after its name. It returns the exit code.
func Main(args []string, opts Options) int {
	if len(args) > 0 && args[0] == "import" {
		return importMain(args[1:])
	}
	check := len(args) > 0 && args[0] == "--check"
	if check {
		args = args[1:]
	}
	switch {
	case len(args) == 1 && (args[0] == "--help" || args[0] == "-h"):
		fmt.Print(usage)
		return exitStopped
	case len(args) == 1 && args[0] == "--version":
		fmt.Println("zabd", version.String())
		return exitStopped
	case len(args) > 1, len(args) == 1 && strings.HasPrefix(args[0], "-"):
		fmt.Fprint(os.Stderr, usage)
		return exitBadConfig
	}

	cfg, err := configure(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "zabd:", err)
		if errors.Is(err, zoocfg.ErrNoEnvironment) {
			fmt.Fprint(os.Stderr, "\n", usage)
		}
		return exitBadConfig
	}
	log := newLogger(os.Stderr, cfg)
	for _, warning := range cfg.Warnings {
		log.Warn(warning)
	}
	if check {
		writeConfiguration(os.Stdout, cfg)
		fmt.Println()
		return exitStopped
	}

	ctx, stop := untilStopped(log)
	defer stop()
	tuneRuntime(ctx)
	if err := Run(ctx, cfg, log, opts); err != nil {
		log.Error("zabd failed", "error", err)
		return exitFailed
	}
	log.Info("zabd stopped")
	return exitStopped
}

func configure(args []string) (*zoocfg.Config, error) {
	if len(args) == 0 {
		return zoocfg.FromEnvironment(os.Getenv)
	}
	return zoocfg.Load(args[0], os.Getenv)
}

func newLogger(w io.Writer, cfg *zoocfg.Config) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	if cfg.LogJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
