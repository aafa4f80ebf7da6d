// Package recipes builds locks, leader election, configuration, service discovery
// and unique ids on package client.
//
// Every recipe rides out a lost connection, also when it hides the outcome of a write. The end
// of the session is returned as an error: what the session held is gone, and the caller starts
// again with a new client. Missing parent nodes are created, open to anyone.
package recipes

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

// lost reports whether the connection broke under a request, while the caller still wants its answer.
func lost(ctx context.Context, err error) bool {
	return errors.Is(err, zk.ErrConnectionLoss) && ctx.Err() == nil
}

// repeat sends a request that does no harm if it runs twice, until it is answered.
func repeat(ctx context.Context, c *client.Client, r zk.Request, w *client.Watcher) (*zk.Reply, error) {
	for {
		if reply, err := c.Do(ctx, r, w); !lost(ctx, err) {
			return reply, err
		}
	}
}

// settle decides the session's unanswered writes. A read would not: such a
// write can still commit after the same session has seen that it had not.
func settle(ctx context.Context, c *client.Client, node string) error {
	for {
		if err := c.Barrier(ctx, node); !lost(ctx, err) {
			return err
		}
	}
}

func get(ctx context.Context, c *client.Client, node string, w *client.Watcher) (*zk.Reply, error) {
	return repeat(ctx, c, zk.Request{Op: zk.OpGetData, Path: node}, w)
}

func list(ctx context.Context, c *client.Client, dir string, w *client.Watcher) (*zk.Reply, error) {
	return repeat(ctx, c, zk.Request{Op: zk.OpGetChildren2, Path: dir}, w)
}

// makeDir creates a node and its missing ancestors.
func makeDir(ctx context.Context, c *client.Client, dir string) error {
	request := client.CreateRequest(dir, nil, client.CreateOptions{})
	_, err := repeat(ctx, c, request, nil)
	if errors.Is(err, zk.ErrNoNode) && dir != "/" {
		if err = makeDir(ctx, c, path.Dir(dir)); err == nil {
			_, err = repeat(ctx, c, request, nil)
		}
	}
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}

// checkPath refuses a path that a server would answer with NoNode whatever its parents.
func checkPath(node string) error {
	if !path.IsAbs(node) || path.Clean(node) != node {
		return fmt.Errorf("%w: the path %q must be plain and absolute, such as /locks/jobs", zk.ErrBadArguments, node)
	}
	return nil
}

// bell wakes a task when a watch fires or the client ends.
type bell struct {
	client  *client.Client
	signal  sched.Signal
	watcher *client.Watcher
}

// newBell calls changed, if not nil, before each ring for a watch.
func newBell(c *client.Client, changed func(zk.Event)) *bell {
	b := &bell{client: c, signal: c.Scheduler().NewSignal()}
	b.watcher = client.NewWatcher(func(e zk.Event) {
		if e.Type != zk.EventNone && changed != nil {
			changed(e)
		}
		// A mere disconnection needs no ring: the restored watch reports what it missed.
		if e.Type != zk.EventNone || c.Err() != nil {
			b.signal.Raise()
		}
	})
	return b
}

func (b *bell) wait(ctx context.Context) error {
	if err := b.client.Err(); err != nil {
		return err
	}
	if err := b.signal.Wait(ctx); err != nil {
		return err
	}
	return b.client.Err()
}
