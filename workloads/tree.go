package workloads

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

var treeKind = Kind{
	Name:        "tree",
	Description: "random pipelined requests of every kind on shared paths, under several identities and ACLs",
	Clients:     4, Rate: 40, Guarded: true,
	Needs: []zk.Op{zk.OpMulti, zk.OpAuth, zk.OpGetACL, zk.OpSetACL},
	New: func(s Setup) Workload {
		return &tree{subtrees: rotation{prefix: s.Root + "/t", maxOps: 400, maxUndecided: 4}}
	},
}

// maxPipeline bounds how many of a client's writes one broken connection leaves undecided.
const maxPipeline = 4

type tree struct{ subtrees rotation }

type treeClient struct {
	*Worker
	watcher *client.Watcher
	// subtree is where the current step works, and visited the earlier ones.
	subtree string
	visited []string
	// seen is the last Stat of each node that the client believes to exist. It guides the choice of requests.
	seen map[string]zk.Stat
	// numbered is the sequential nodes that the client made in the current subtree.
	numbered []string
	// promoted is the session that has gained an identity.
	promoted *client.Client
	// fading is a node of the client's own whose TTL runs out by fadesBy.
	fading  string
	fadesBy time.Duration

	noTTL, orderedACLs, exactReaping bool
}

func (t *tree) Run(ctx context.Context, w *Worker) {
	w.Options.Auth = identities[w.Index%len(identities)]
	c := &treeClient{Worker: w, watcher: client.NewWatcher(func(zk.Event) {}), seen: map[string]zk.Stat{}}
	c.orderedACLs = slices.Contains(w.Claims, history.OrderedACLs)
	c.exactReaping = slices.Contains(w.Claims, history.ExactReaping)
	for w.Next(ctx) {
		subtree, ok := t.subtrees.current()
		if !ok {
			if _, err := w.session.Do(ctx, w.create(subtree, zk.Persistent), nil); err == nil || errors.Is(err, zk.ErrNodeExists) {
				t.subtrees.open(subtree)
			}
			continue
		}
		c.enter(subtree)
		c.visitFading(ctx)
		if w.oneIn(8) {
			c.aside(ctx)
			continue
		}
		requests := make([]zk.Request, 1+w.Rand.IntN(maxPipeline))
		for i := range requests {
			requests[i] = w.supported(c.draw())
		}
		results := c.send(ctx, requests)
		t.subtrees.account(c.subtree, requests, results)
		c.investigate(ctx, requests, results)
	}
}

// enter chooses the subtree for a step. Old ones are visited too: their state has by then been through snapshots.
func (c *treeClient) enter(current string) {
	if len(c.visited) == 0 || c.visited[len(c.visited)-1] != current {
		c.visited, c.numbered = append(c.visited, current), nil
		clear(c.seen)
	}
	c.subtree = current
	if c.oneIn(10) {
		c.subtree = pick(c.Worker, c.visited)
	}
}

// send pipelines the requests, with a watch on some of the reads.
func (c *treeClient) send(ctx context.Context, requests []zk.Request) []result {
	calls := make([]*client.Call, len(requests))
	for i, request := range requests {
		var watcher *client.Watcher
		if request.Watch {
			watcher = c.watcher
		}
		calls[i] = c.session.Send(request, watcher)
	}
	results := make([]result, len(calls))
	for i, call := range calls {
		if results[i].reply, results[i].err = call.Wait(ctx); results[i].reply != nil {
			c.learn(&requests[i], results[i].reply)
		}
	}
	return results
}

func (c *treeClient) learn(request *zk.Request, reply *zk.Reply) {
	switch {
	case reply.Err == zk.ErrUnimplemented && request.Op == zk.OpCreateTTL:
		c.noTTL = true
	case reply.Err == zk.ErrNoNode, reply.Err == zk.OK && request.Op == zk.OpDelete:
		delete(c.seen, request.Path)
		c.numbered = slices.DeleteFunc(c.numbered, func(p string) bool { return p == request.Path })
	case reply.Err == zk.ErrNodeExists:
		if _, seen := c.seen[request.Path]; !seen {
			c.seen[request.Path] = zk.Stat{}
		}
	case reply.Err != zk.OK, reply.Op == zk.OpError:
	case request.Op == zk.OpMulti:
		for i := range reply.Results {
			if reply.Results[i].Op != zk.OpError {
				c.learn(&request.Ops[i], &reply.Results[i])
			}
		}
	case request.Op.IsCreate():
		c.seen[reply.Path] = reply.Stat
		if request.Mode.IsSequential() {
			c.numbered = append(c.numbered, reply.Path)
		}
	case reply.Stat.Czxid != 0:
		c.seen[request.Path] = reply.Stat
	}
}

// investigate looks at what undecided writes were aimed at, before later writes cover their traces.
func (c *treeClient) investigate(ctx context.Context, requests []zk.Request, results []result) {
	var touched []string
	for i, request := range requests {
		if !request.Op.IsWrite() || !undecided(results[i].err) {
			continue
		}
		for _, step := range append([]zk.Request{request}, request.Ops...) {
			if step.Path != "" && path.Clean(step.Path) == step.Path {
				touched = append(touched, step.Path)
			}
		}
	}
	if len(touched) == 0 || c.session.Barrier(ctx, c.Root) != nil {
		return
	}
	slices.Sort(touched)
	var reads []zk.Request
	for _, node := range slices.Compact(touched) {
		reads = append(reads, get(node), children(path.Dir(node)))
	}
	c.send(ctx, reads)
}
