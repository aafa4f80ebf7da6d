package workloads

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

var largeKind = Kind{
	Name:        "large",
	Description: "values, names, families, watch sets, multis, ACLs and pipelines of every size up to the limits",
	Clients:     3, Rate: 20, Guarded: true,
	Needs: []zk.Op{zk.OpMulti, zk.OpAuth, zk.OpGetACL},
	New:   stateless(runLarge),
}

const (
	// largestValue leaves room for the rest of a request within the default jute.maxbuffer.
	largestValue = 1<<20 - 1024
	longestName  = 15_000
	// Counts go past ZooKeeper's default of 1,000 outstanding requests.
	mostNodes, deepestPipeline = 1500, 2500
	// hoardSize is enough of the largest values for a snapshot of over 4 MiB.
	hoardSize = 5
)

// largeClient tells each story on nodes of its own. Whatever the size, a story has few writes in flight, so that a
// broken connection leaves few of them undecided.
type largeClient struct {
	*Worker
	watcher *client.Watcher
	// kept are the nodes whose values stay for a while, and so reach snapshots.
	kept []string
}

func runLarge(ctx context.Context, w *Worker) {
	c := &largeClient{Worker: w, watcher: client.NewWatcher(func(zk.Event) {})}
	stories := []func(context.Context, zk.Request){c.value, c.value, c.name, c.family, c.watches, c.ephemerals, c.longMulti, c.longACL, c.deepPipeline}
	for w.Next(ctx) {
		story := pick(w, stories)
		if w.oneIn(600) {
			story = c.hoard
		}
		sent := w.sent.Load()
		story(ctx, c.fresh())
		// A story is paced as a few requests, or a deep pipeline would be followed by minutes of rest.
		w.paid = max(w.paid, w.sent.Load()-min(w.sent.Load()-sent, 16))
	}
}

// size draws from 1 to most with a heavy tail: each halving of the limit is more likely than the last.
func (c *largeClient) size(most int) int {
	if c.oneIn(200) {
		return most
	}
	halvings := 0
	for most>>halvings > 1 {
		halvings++
	}
	limit := most >> max(c.Rand.IntN(halvings+1), c.Rand.IntN(halvings+1), c.Rand.IntN(halvings+1))
	return limit - c.Rand.IntN(limit/2+1)
}

// fresh is the create of a node with a new name.
func (c *largeClient) fresh() zk.Request {
	create := c.create("", zk.Persistent)
	create.Path = c.Root + "/n" + string(create.Data)
	return create
}

func padded(payload []byte, size int) []byte {
	return append(payload, bytes.Repeat([]byte{'~'}, max(size-len(payload), 0))...)
}

func remove(path string) zk.Request { return client.DeleteRequest(path, zk.AnyVersion) }

func (c *largeClient) succeeds(ctx context.Context, request zk.Request) bool {
	return c.pipeline(ctx, request)[0].err == nil
}

func (c *largeClient) keep(ctx context.Context, create zk.Request, size int) {
	create.Data = padded(create.Data, size)
	c.pipeline(ctx, create, get(create.Path))
	c.removeLater(ctx, create.Path)
}

func (c *largeClient) removeLater(ctx context.Context, node string) {
	if c.kept = append(c.kept, node); len(c.kept) > hoardSize {
		c.pipeline(ctx, remove(c.kept[0]))
		c.kept = c.kept[1:]
	}
}

func (c *largeClient) value(ctx context.Context, create zk.Request) {
	if len(c.kept) == 0 || c.oneIn(2) {
		c.keep(ctx, create, c.size(largestValue))
		return
	}
	node := pick(c.Worker, c.kept)
	c.try(ctx, exists(node), c.watcher)
	c.pipeline(ctx, client.SetRequest(node, padded(c.Payload(), c.size(largestValue)), zk.AnyVersion), get(node))
}

func (c *largeClient) hoard(ctx context.Context, _ zk.Request) {
	for range hoardSize {
		c.keep(ctx, c.fresh(), largestValue)
	}
}

func (c *largeClient) name(ctx context.Context, create zk.Request) {
	create.Path += strings.Repeat("_", c.size(longestName))
	c.try(ctx, exists(create.Path), c.watcher)
	c.pipeline(ctx, create, children(c.Root), remove(create.Path))
}

// brood returns a multi that creates children of a node, and one that deletes them and it.
func (c *largeClient) brood(parent string, mode zk.CreateMode) (creates, deletes zk.Request) {
	creates, deletes = multi(), multi()
	for i := range c.size(mostNodes) {
		child := parent + "/" + strconv.Itoa(i)
		creates.Ops, deletes.Ops = append(creates.Ops, c.create(child, mode)), append(deletes.Ops, remove(child))
	}
	deletes.Ops = append(deletes.Ops, remove(parent))
	return creates, deletes
}

func (c *largeClient) family(ctx context.Context, parent zk.Request) {
	if creates, deletes := c.brood(parent.Path, zk.Persistent); c.succeeds(ctx, parent) && c.succeeds(ctx, creates) {
		c.pipeline(ctx, children(parent.Path), deletes)
	}
}

// watches sets many, moves to another server, which must be told of them all, and fires them with one write.
func (c *largeClient) watches(ctx context.Context, parent zk.Request) {
	creates, deletes := c.brood(parent.Path, zk.Persistent)
	if !c.succeeds(ctx, parent) {
		return
	}
	var last *client.Call
	for _, create := range creates.Ops {
		last = c.session.Send(exists(create.Path), c.watcher)
	}
	if _, _ = last.Wait(ctx); c.oneIn(2) { // the history has the outcomes
		c.session.Reconnect()
	}
	if c.succeeds(ctx, creates) {
		c.pipeline(ctx, deletes)
	}
}

// ephemerals leaves many to the end of one session.
func (c *largeClient) ephemerals(ctx context.Context, parent zk.Request) {
	creates, _ := c.brood(parent.Path, zk.Ephemeral)
	if !c.succeeds(ctx, parent) || !c.succeeds(ctx, creates) {
		return
	}
	if c.oneIn(8) {
		c.session.Detach()
	} else if c.succeeds(ctx, zk.Request{Op: zk.OpCloseSession}) && c.revive(ctx) == nil {
		// Until Apache's leader has itself applied the close, it counts the children still: see docs/apache.md.
		c.removeLater(ctx, parent.Path)
	}
}

// longMulti builds each step on the last, and half the time fails at the very end.
func (c *largeClient) longMulti(ctx context.Context, create zk.Request) {
	steps := []zk.Request{create}
	for version := range int32(c.size(mostNodes)) {
		steps = append(steps, client.SetRequest(create.Path, c.Payload(), version))
	}
	steps = append(steps, client.CheckRequest(create.Path, int32(len(steps)-c.Rand.IntN(2))))
	c.pipeline(ctx, multi(steps...), get(create.Path), remove(create.Path))
}

func (c *largeClient) longACL(ctx context.Context, create zk.Request) {
	create.ACL = []zk.ACL{AuditorACL()}
	for i := range c.size(mostNodes) {
		create.ACL = append(create.ACL, zk.ACL{Perms: zk.PermAll, Scheme: "digest", ID: "user" + strconv.Itoa(i) + ":hash"})
	}
	// The entry that decides comes last.
	create.ACL = append(create.ACL, anyone(pick(c.Worker, []zk.Perm{zk.PermAll, zk.PermRead | zk.PermAdmin})))
	write := client.SetRequest(create.Path, c.Payload(), zk.AnyVersion)
	c.pipeline(ctx, create, zk.Request{Op: zk.OpGetACL, Path: create.Path}, write, remove(create.Path))
}

// deepPipeline queues reads behind a write, and a second write among them.
func (c *largeClient) deepPipeline(ctx context.Context, create zk.Request) {
	reads := slices.Repeat([]zk.Request{get(create.Path)}, c.size(deepestPipeline))
	reads[c.Rand.IntN(len(reads))] = client.SetRequest(create.Path, c.Payload(), zk.AnyVersion)
	c.pipeline(ctx, slices.Concat([]zk.Request{create}, reads, []zk.Request{remove(create.Path)})...)
}
