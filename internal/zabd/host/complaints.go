package host

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/zabotage/zabotage/internal/zabd/server"
)

const complaintInterval = time.Second

// complaints logs what strangers can cause, at a rate that cannot fill a disk.
type complaints struct {
	log *slog.Logger

	mu    sync.Mutex
	kinds map[string]complaint // by message
}

type complaint struct {
	logged   time.Time
	unlogged int
}

func (c *complaints) warn(message string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kinds == nil {
		c.kinds = map[string]complaint{}
	}
	kind := c.kinds[message]
	if time.Since(kind.logged) < complaintInterval {
		kind.unlogged++
		c.kinds[message] = kind
		return
	}
	if kind.unlogged > 0 {
		args = append(args, "unlogged", kind.unlogged)
	}
	c.kinds[message] = complaint{logged: time.Now()}
	c.log.Warn(message, args...)
}

// nodeLog is the node's log, in which what a stranger can cause is a complaint.
type nodeLog struct {
	slog.Handler
	complaints *complaints
}

func (l nodeLog) Handle(ctx context.Context, record slog.Record) error {
	if mark := server.Mark(record.Message); mark != server.MarkConnectionAbused && mark != server.MarkLoginFailed && mark != server.MarkReconfigRefused {
		return l.Handler.Handle(ctx, record)
	}
	var args []any
	for attr := range record.Attrs {
		args = append(args, attr)
	}
	l.complaints.warn(record.Message, args...)
	return nil
}
