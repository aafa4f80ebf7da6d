package recipes

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// Lock waits until it has created the ephemeral node at path. Every waiter wakes when the
// node goes, and any may win; FairLock suits many waiters better. Neither is re-entrant.
// If ctx ends first, the attempt is withdrawn in the background.
func Lock(ctx context.Context, c *client.Client, path string) (*Hold, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	attempt := &lockAttempt{client: c, path: path, bell: newBell(c, nil)}
	for {
		hold, err := attempt.try(ctx)
		if hold != nil {
			return hold, nil
		}
		if err != nil {
			if len(attempt.unanswered) > 0 {
				c.Scheduler().Go(attempt.withdraw)
			}
			return nil, err
		}
	}
}

type lockAttempt struct {
	client *client.Client
	path   string
	bell   *bell
	// unanswered is the data of the creates that may have made the node. The session's id
	// would not do to recognise it, as other tasks may want the lock on the same session.
	unanswered []string
}

// try returns neither a hold nor an error when it is time to try again.
func (a *lockAttempt) try(ctx context.Context) (*Hold, error) {
	id := a.client.NewID()
	_, stat, err := a.client.Create(ctx, a.path, []byte(id), client.CreateOptions{Mode: zk.Ephemeral})
	if errors.Is(err, zk.ErrConnectionLoss) {
		a.unanswered = append(a.unanswered, id)
	}
	switch {
	case err == nil:
		return &Hold{Path: a.path, Token: stat.Czxid, Granted: stat.Czxid, client: a.client}, nil
	case lost(ctx, err):
		return nil, nil // the next create decides this one
	case errors.Is(err, zk.ErrNoNode):
		return nil, makeDir(ctx, a.client, path.Dir(a.path))
	case !errors.Is(err, zk.ErrNodeExists):
		return nil, err
	}
	hold, err := a.recognise(ctx, a.bell.watcher)
	switch {
	case errors.Is(err, zk.ErrNoNode):
		return nil, nil
	case hold != nil || err != nil:
		return hold, err
	default:
		a.unanswered = nil
		return nil, a.bell.wait(ctx)
	}
}

// recognise returns the node as a hold if one of the unanswered creates made it.
func (a *lockAttempt) recognise(ctx context.Context, w *client.Watcher) (*Hold, error) {
	reply, err := get(ctx, a.client, a.path, w)
	if err != nil || !slices.Contains(a.unanswered, string(reply.Data)) {
		return nil, err
	}
	return &Hold{Path: a.path, Token: reply.Stat.Czxid, Granted: reply.Zxid, client: a.client}, nil
}

// withdraw deletes the node if this attempt made it after all. It can fail only with the session, which does the same.
func (a *lockAttempt) withdraw() {
	ctx := context.Background()
	if settle(ctx, a.client, a.path) != nil {
		return
	}
	if hold, _ := a.recognise(ctx, nil); hold != nil {
		_ = hold.remove(ctx)
	}
}
