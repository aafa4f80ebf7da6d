package recipes

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

// ErrLost says that a client's node is gone, and with it the lock, leadership or membership that it stood for.
var ErrLost = errors.New("the node was deleted")

// Hold is an ephemeral node that stands for a lock, a leadership or a membership.
//
// A holder that is paused or cut off can lose its node without knowing, so for a while two
// clients may both believe that they hold a lock. Protect writes to the ensemble with Guard,
// and have any other resource refuse a Token lower than one it has seen.
type Hold struct {
	// Path is the node.
	Path string
	// Token is the zxid that created the node. It rises from each exclusive holder to the next.
	Token zk.Zxid
	// Granted is the state of the tree that showed the client to be the holder.
	Granted zk.Zxid

	client *client.Client

	releasing atomic.Bool

	// Wait keeps one watcher, so that calling it often does not pile up watches.
	watcher *client.Watcher
	changed sched.Signal
	broke   atomic.Bool
}

// Guard is a step that makes a Multi fail unless the node still exists.
// It is good for the holder's own client, until Release is called.
func (h *Hold) Guard() zk.Request { return client.CheckRequest(h.Path, zk.AnyVersion) }

// Release deletes the node, and never a successor's. If ctx ends first, it goes on
// trying in the background for as long as the client lives. Later calls do nothing.
func (h *Hold) Release(ctx context.Context) error {
	if h.releasing.Swap(true) {
		return nil
	}
	s := h.client.Scheduler()
	done := s.NewSignal()
	var failure error
	s.Go(func() {
		failure = h.remove(context.Background())
		done.Raise()
	})
	if err := done.Wait(ctx); err != nil {
		return err
	}
	return failure
}

// remove does not simply repeat a lost delete, because by then the path may be another holder's.
func (h *Hold) remove(ctx context.Context) error {
	for {
		err := h.present(ctx)
		if err == nil {
			err = h.client.Delete(ctx, h.Path, zk.AnyVersion)
		}
		if lost(ctx, err) {
			if err = settle(ctx, h.client, h.Path); err == nil {
				continue
			}
		}
		if errors.Is(err, ErrLost) || errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrSessionExpired) {
			return nil
		}
		return err
	}
}

// present returns ErrLost unless the path still has this very node.
func (h *Hold) present(ctx context.Context) error {
	reply, err := get(ctx, h.client, h.Path, nil)
	if errors.Is(err, zk.ErrNoNode) || (err == nil && reply.Stat.Czxid != h.Token) {
		return ErrLost
	}
	return err
}

// Wait blocks for as long as the node is known to be held. It returns ErrLost once the node is gone,
// the client's error once that has ended, and zk.ErrConnectionLoss as soon as the connection breaks.
// The hold is then in doubt: stop acting on it, and call Confirm to learn whether it survived.
// Only one task at a time may wait.
func (h *Hold) Wait(ctx context.Context) error {
	if h.watcher == nil {
		h.changed = h.client.Scheduler().NewSignal()
		h.watcher = client.NewWatcher(func(e zk.Event) {
			if e.State != zk.SyncConnected {
				h.broke.Store(true)
			}
			h.changed.Raise()
		})
	}
	h.broke.Store(false)
	for h.client.State() == zk.SyncConnected && !h.broke.Load() {
		_, stat, err := h.client.Get(ctx, h.Path, h.watcher)
		if errors.Is(err, zk.ErrNoNode) || (err == nil && stat.Czxid != h.Token) {
			return ErrLost
		}
		if err == nil {
			err = h.changed.Wait(ctx)
		}
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return cmp.Or(h.client.Err(), error(zk.ErrConnectionLoss))
}

// Confirm asks the leader, by way of a write, whether the node is still held. It returns nil or why not.
func (h *Hold) Confirm(ctx context.Context) error {
	if err := settle(ctx, h.client, h.Path); err != nil {
		return err
	}
	return h.present(ctx)
}
