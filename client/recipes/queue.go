package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// A queue's nodes are named HOST-R-SEQUENCE if they can share its head, and otherwise
// HOST-W-SEQUENCE. HOST is from Client.NewID, so that a client knows its node without a reply.
const (
	shared    = "-R-"
	exclusive = "-W-"

	sequenceDigits = 10
)

// FairLock queues under dir and waits to reach the head. Clients are served in order of arrival, and a
// release wakes only the next one. If ctx ends first, the client leaves the queue in the background.
//
// It is also the writer's side of ReadLock.
func FairLock(ctx context.Context, c *client.Client, dir string) (*Hold, error) {
	return takeTurn(ctx, c, dir, exclusive, nil)
}

// WriteLock is FairLock, under the name that goes with ReadLock.
func WriteLock(ctx context.Context, c *client.Client, dir string) (*Hold, error) {
	return FairLock(ctx, c, dir)
}

// ReadLock shares dir with other readers. It waits for every writer that came before it, so none is overtaken.
func ReadLock(ctx context.Context, c *client.Client, dir string) (*Hold, error) {
	return takeTurn(ctx, c, dir, shared, nil)
}

func takeTurn(ctx context.Context, c *client.Client, dir, kind string, data []byte) (*Hold, error) {
	hold, err := join(ctx, c, dir, kind, data)
	if err != nil {
		return nil, err
	}
	if err := hold.awaitTurn(ctx); err != nil {
		c.Scheduler().Go(func() { _ = hold.remove(context.Background()) }) // it fails only with the session
		return nil, err
	}
	return hold, nil
}

// join adds exactly one ephemeral sequential node to dir. Without data, the node carries its own name.
func join(ctx context.Context, c *client.Client, dir, kind string, data []byte) (*Hold, error) {
	if err := checkPath(dir); err != nil {
		return nil, err
	}
	for {
		prefix := c.NewID() + kind
		content := data
		if content == nil {
			content = []byte(prefix)
		}
		node, stat, err := c.Create(ctx, path.Join(dir, prefix), content, client.CreateOptions{Mode: zk.EphemeralSequential})
		var hold *Hold
		switch {
		case err == nil:
			hold = &Hold{Path: node, Token: stat.Czxid, Granted: stat.Czxid, client: c}
		case errors.Is(err, zk.ErrNoNode):
			err = makeDir(ctx, c, dir)
		case errors.Is(err, zk.ErrConnectionLoss):
			if hold, err = find(ctx, c, dir, prefix); err != nil {
				c.Scheduler().Go(func() { discard(c, dir, prefix) })
			}
		}
		if hold != nil || err != nil {
			return hold, err
		}
	}
}

// find returns the node that an unanswered create made, or nil if it made none and never will.
func find(ctx context.Context, c *client.Client, dir, prefix string) (*Hold, error) {
	if err := settle(ctx, c, dir); err != nil {
		return nil, err
	}
	listing, err := list(ctx, c, dir, nil)
	if err != nil {
		return nil, unlessMissing(err)
	}
	i := slices.IndexFunc(listing.Children, func(name string) bool { return strings.HasPrefix(name, prefix) })
	if i < 0 {
		return nil, nil
	}
	node := path.Join(dir, listing.Children[i])
	reply, err := get(ctx, c, node, nil)
	if err != nil {
		return nil, unlessMissing(err)
	}
	return &Hold{Path: node, Token: reply.Stat.Czxid, Granted: reply.Zxid, client: c}, nil
}

// discard deletes the node that an unanswered create made, if any. It can fail only with the session, which does the same.
func discard(c *client.Client, dir, prefix string) {
	ctx := context.Background()
	if hold, _ := find(ctx, c, dir, prefix); hold != nil {
		_ = hold.remove(ctx)
	}
}

func unlessMissing(err error) error {
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

// awaitTurn returns once nothing ahead of the node conflicts with it.
func (h *Hold) awaitTurn(ctx context.Context) error {
	dir, own := path.Dir(h.Path), path.Base(h.Path)
	if _, err := sequence(own); err != nil {
		return err
	}
	bell := newBell(h.client, nil)
	for {
		listing, err := list(ctx, h.client, dir, nil)
		if err != nil {
			return cmp.Or(unlessMissing(err), ErrLost)
		}
		queue := inOrder(listing.Children)
		place := slices.Index(queue, own)
		if place < 0 {
			return ErrLost
		}
		ahead := queue[:place]
		if isShared(own) {
			ahead = slices.DeleteFunc(ahead, isShared)
		}
		if len(ahead) == 0 {
			h.Granted = listing.Zxid
			return nil
		}
		// Unlike exists, getData leaves no watch behind on a node that has already gone.
		if _, err = get(ctx, h.client, path.Join(dir, ahead[len(ahead)-1]), bell.watcher); err == nil {
			err = bell.wait(ctx)
		}
		if unlessMissing(err) != nil {
			return err
		}
	}
}

func isShared(name string) bool { return strings.HasSuffix(name[:len(name)-sequenceDigits], shared) }

// sequence is the number at the end of a sequential node's name.
func sequence(name string) (int64, error) {
	cut := max(len(name)-sequenceDigits, 0)
	number, err := strconv.ParseUint(name[cut:], 10, 31)
	// Past 2^31 a server's counter turns negative, which puts a second hyphen in the name.
	if err != nil || len(name) < sequenceDigits || strings.HasSuffix(name[:cut], "--") {
		return 0, fmt.Errorf("%q does not end in a sequence number from 0 to 2^31-1; if its parent's are used up, use a new parent", name)
	}
	return int64(number), nil
}

// inOrder sorts the names of sequential nodes by arrival, and drops any others.
func inOrder(names []string) []string {
	names = slices.DeleteFunc(names, func(name string) bool {
		_, err := sequence(name)
		return err != nil
	})
	slices.SortFunc(names, func(a, b string) int {
		return strings.Compare(a[len(a)-sequenceDigits:], b[len(b)-sequenceDigits:])
	})
	return names
}
