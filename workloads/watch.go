package workloads

import (
	"context"
	"slices"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

var watchKind = Kind{
	Name:        "watch",
	Description: "data, child, persistent and recursive watches on nodes that change, re-armed and carried across reconnects",
	Clients:     4, Rate: 20, Unit: history.Unit{Name: "watch event"},
	New: stateless(runWatch),
}

// watchedNodes are few, so that most changes have a watcher. One name is a prefix of another on purpose.
var watchedNodes = []string{"/a", "/ab", "/a/x", "/a/y", "/ab/x", "/a/x/z"}

// oneShot is the mode of exists, getData and getChildren.
const oneShot = zk.WatchData

type watchClient struct {
	*Worker
	// paths are the root and then watchedNodes.
	paths []string
	// modes is the only mode that this client uses on each path, unless modes may be mixed.
	modes   []zk.WatchKind
	mixed   bool
	eager   bool
	owner   *client.Client // the session that watcher was made for
	watcher *client.Watcher
}

func runWatch(ctx context.Context, w *Worker) {
	c := newWatchClient(w)
	for w.Next(ctx) {
		if c.owner != w.session {
			c.owner, c.watcher = w.session, c.newWatcher(ctx, w.session)
		}
		switch roll := w.Rand.IntN(100); {
		case roll < 40:
			w.pipeline(ctx, c.change())
		case roll < 48:
			c.raceOwnWrite(ctx)
		case roll < 51:
			c.remove(ctx)
		case roll < 54:
			// Changes made while the client is away must be reported when it returns.
			w.session.Reconnect()
			w.gate.shut(w.upTo(2 * w.Tick))
		default:
			w.try(ctx, c.arm(w.Rand.IntN(len(c.paths))), c.watcher)
		}
	}
}

func newWatchClient(w *Worker) *watchClient {
	c := &watchClient{Worker: w, paths: []string{w.Root}}
	for _, node := range watchedNodes {
		c.paths = append(c.paths, w.Root+node)
	}
	// A lasting watch would hide a one-shot watch's missing event, so half the clients have none.
	lasting := w.Index%2 == 1 && w.has(zk.OpAddWatch)
	c.mixed = lasting && slices.Contains(w.Claims, history.IndependentModes)
	c.eager = !lasting && w.oneIn(2)
	for range c.paths {
		mode := oneShot
		if lasting {
			mode = c.anyMode()
		}
		c.modes = append(c.modes, mode)
	}
	return c
}

func (c *watchClient) anyMode() zk.WatchKind {
	return pick(c.Worker, []zk.WatchKind{oneShot, oneShot, oneShot, zk.WatchPersistent, zk.WatchPersistent, zk.WatchRecursive})
}

// newWatcher returns a watcher that, in an eager client, re-arms each watch the moment it fires.
func (c *watchClient) newWatcher(ctx context.Context, session *client.Client) *client.Watcher {
	var watcher *client.Watcher
	watcher = client.NewWatcher(func(e zk.Event) {
		if !c.eager || e.Type == zk.EventNone || c.spent() || ctx.Err() != nil {
			return
		}
		read := exists(e.Path)
		if e.Type == zk.NodeChildrenChanged {
			read = children(e.Path)
		}
		session.Send(c.supported(read), watcher)
	})
	return watcher
}

// arm returns a request that sets a watch on one of the paths.
func (c *watchClient) arm(i int) zk.Request {
	mode := c.modes[i]
	if c.mixed {
		mode = c.anyMode()
	}
	if mode != oneShot {
		return zk.Request{Op: zk.OpAddWatch, Path: c.paths[i], Kind: mode}
	}
	return zk.Request{Op: pick(c.Worker, []zk.Op{zk.OpExists, zk.OpGetData, zk.OpGetChildren2}), Path: c.paths[i]}
}

// change returns a write. Many are refused, and those must fire nothing.
func (c *watchClient) change() zk.Request {
	if c.has(zk.OpMulti) && c.oneIn(8) {
		return multi(c.changeOf(c.anyNode()), c.changeOf(c.anyNode()))
	}
	return c.changeOf(c.anyNode())
}

func (c *watchClient) anyNode() string { return pick(c.Worker, c.paths[1:]) }

func (c *watchClient) changeOf(path string) zk.Request {
	switch roll := c.Rand.IntN(10); {
	case roll < 4:
		return client.SetRequest(path, c.Payload(), zk.AnyVersion)
	case roll < 7:
		return c.create(path, zk.Persistent)
	default:
		return client.DeleteRequest(path, zk.AnyVersion)
	}
}

// raceOwnWrite pipelines a watch and a change of its node: the event must come between their replies.
func (c *watchClient) raceOwnWrite(ctx context.Context) {
	i := 1 + c.Rand.IntN(len(watchedNodes))
	armed := c.session.Send(c.supported(c.arm(i)), c.watcher)
	c.pipeline(ctx, c.changeOf(c.paths[i]), exists(c.paths[i]))
	_, _ = armed.Wait(ctx) // withdraws it if the run ended first
}

// remove takes watches off a path. ZooKeeper 3.8 removes by mode, and checks, only in part.
func (c *watchClient) remove(ctx context.Context) {
	request := zk.Request{Op: zk.OpRemoveWatches, Path: pick(c.Worker, c.paths), Kind: zk.WatchAny}
	if slices.Contains(c.Claims, history.IndependentModes) {
		request.Kind = zk.WatchChildren + zk.WatchKind(c.Rand.IntN(int(zk.WatchRecursive)))
		if c.oneIn(3) {
			request.Op = zk.OpCheckWatches
		}
	}
	if c.has(request.Op) {
		c.try(ctx, request, nil)
	}
}
