package recipes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"sync"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// Member is a registered service or a candidate in an election.
type Member struct {
	Path string
	Data []byte
}

// Register makes the client a member of the service under dir, until the hold is released or the session ends.
func Register(ctx context.Context, c *client.Client, dir string, data []byte) (*Hold, error) {
	return join(ctx, c, dir, "-member-", nonNil(data))
}

// Update replaces the data of a member or a candidate. It returns ErrLost if the node is gone.
func (h *Hold) Update(ctx context.Context, data []byte) error {
	err := overwrite(ctx, h.client, h.Path, data)
	if errors.Is(err, zk.ErrNoNode) {
		return ErrLost
	}
	return err
}

// Directory follows the members of a service and their data. It is for one task at a time.
type Directory struct {
	client *client.Client
	dir    string
	bell   *bell

	// names is the latest listing, data what was read of those members, and last what Next returned.
	names   []string
	data    map[string][]byte
	last    []Member
	started bool

	mu sync.Mutex
	// watched is the paths, dir included, whose last read still stands and has a watch.
	watched map[string]bool
}

// Follow returns a directory of the members under dir. It needs no closing.
func Follow(c *client.Client, dir string) *Directory {
	d := &Directory{client: c, dir: dir, data: map[string][]byte{}, watched: map[string]bool{}}
	d.bell = newBell(c, func(e zk.Event) { d.forget(e.Path) })
	return d
}

// Next returns the members, oldest first: the current ones at first, and then whenever they
// or their data have changed. Passing states may be skipped, but the last always arrives.
func (d *Directory) Next(ctx context.Context) ([]Member, error) {
	if err := checkPath(d.dir); err != nil {
		return nil, err
	}
	if !d.started {
		// As a write, this also brings a lagging server up to date.
		if err := makeDir(ctx, d.client, d.dir); err != nil {
			return nil, err
		}
	}
	for {
		members, err := d.refresh(ctx)
		if err != nil {
			return nil, err
		}
		if !d.started || !slices.EqualFunc(members, d.last, sameMember) {
			d.started, d.last = true, members
			return slices.Clone(members), nil
		}
		if err := d.bell.wait(ctx); err != nil {
			return nil, err
		}
	}
}

func sameMember(a, b Member) bool { return a.Path == b.Path && bytes.Equal(a.Data, b.Data) }

// refresh reads again whatever has changed.
func (d *Directory) refresh(ctx context.Context) ([]Member, error) {
	if d.claim(d.dir) {
		if err := d.relist(ctx); err != nil {
			d.forget(d.dir)
			return nil, err
		}
	}
	// The reads are pipelined, so that a large service costs one round trip.
	calls := make([]*client.Call, len(d.names))
	for i, name := range d.names {
		if node := path.Join(d.dir, name); d.claim(node) {
			calls[i] = d.client.Send(zk.Request{Op: zk.OpGetData, Path: node}, d.bell.watcher)
		}
	}
	var members []Member
	var failure error
	known := make(map[string][]byte, len(d.names))
	for i, name := range d.names {
		node := path.Join(d.dir, name)
		data := d.data[name]
		if calls[i] != nil {
			reply, err := calls[i].Wait(ctx)
			if lost(ctx, err) {
				reply, err = get(ctx, d.client, node, d.bell.watcher)
			}
			if err != nil {
				d.forget(node)
				failure = cmp.Or(failure, unlessMissing(err))
				continue
			}
			data = reply.Data
		}
		known[name] = data
		members = append(members, Member{Path: node, Data: data})
	}
	d.data = known
	return members, failure
}

func (d *Directory) relist(ctx context.Context) error {
	for {
		listing, err := list(ctx, d.client, d.dir, d.bell.watcher)
		if err == nil {
			d.names = inOrder(listing.Children)
			return nil
		}
		if errors.Is(err, zk.ErrNoNode) {
			err = makeDir(ctx, d.client, d.dir)
		}
		if err != nil {
			return err
		}
	}
}

// claim reports whether a path must be read, and counts it as watched from now on.
// Doing so before the read keeps an event that comes right after its reply.
func (d *Directory) claim(node string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	stale := !d.watched[node]
	d.watched[node] = true
	return stale
}

func (d *Directory) forget(node string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.watched, node)
}
