package workloads

import (
	"context"
	"errors"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

var registerKind = Kind{
	Name:        "register",
	Description: "writes, versioned writes and sync + read on one key at a time, with a reader on each server",
	Clients:     5, Rate: 14, ServerReaders: true,
	New: func(s Setup) Workload {
		// These limits keep the search for a linearization short.
		return &register{keys: rotation{prefix: s.Root + "/k", maxOps: 200, maxUndecided: 3}}
	},
}

// fullPipeline is how many requests an unthrottled client sends at once, so that it is the servers that set the pace.
const fullPipeline = 32

type register struct{ keys rotation }

// registerClient is what one client remembers of the key.
type registerClient struct {
	*Worker
	key     string
	version int32
}

func (r *register) Run(ctx context.Context, w *Worker) {
	c := registerClient{Worker: w}
	for w.Next(ctx) {
		key, ok := r.keys.current()
		if !ok && !w.Reader {
			// Whoever gets through first opens the next key.
			if _, err := w.session.Do(ctx, w.create(key, zk.Persistent), nil); err == nil || errors.Is(err, zk.ErrNodeExists) {
				r.keys.open(key)
			}
		}
		if !ok {
			continue
		}
		if key != c.key {
			c.key, c.version = key, 0
		}
		requests := c.draw()
		for w.unthrottled() && len(requests) < fullPipeline {
			requests = append(requests, c.draw()...)
		}
		results := w.pipeline(ctx, requests...)
		r.keys.account(key, requests, results)
		if last := results[len(results)-1]; last.err == nil {
			c.version = last.reply.Stat.Version
		}
	}
}

// draw returns the requests of one step. The last one's reply has the key's Stat.
func (c *registerClient) draw() []zk.Request {
	roll := c.Rand.IntN(10)
	switch {
	case c.Reader && roll < 2, roll == 0, !c.has(zk.OpSync) && (c.Reader || roll < 3):
		return []zk.Request{get(c.key)}
	case c.Reader, roll < 3:
		return []zk.Request{catchUp(c.key), get(c.key)}
	case roll < 5:
		return []zk.Request{client.SetRequest(c.key, c.Payload(), zk.AnyVersion)}
	case roll < 7:
		// Guessing ahead keeps versioned writes from always losing to the other clients.
		return []zk.Request{client.SetRequest(c.key, c.Payload(), c.version+c.Rand.Int32N(3))}
	case roll < 8:
		return []zk.Request{client.SetRequest(c.key, c.Payload(), c.version), get(c.key)}
	default:
		// The first read must not show the write that follows it, and the second must.
		return []zk.Request{get(c.key), client.SetRequest(c.key, c.Payload(), zk.AnyVersion), get(c.key)}
	}
}
