package host

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

// untilStopped returns a context that SIGTERM or SIGINT ends. Losing the terminal,
// or the reader of the log, is no reason for a server to leave its quorum.
func untilStopped(log *slog.Logger) (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			log.Warn("SIGHUP is ignored: zabd reads its configuration only at start, and SIGTERM stops it")
		}
	}()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// A second signal then has its usual effect, for an operator who will not wait for the disk.
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
