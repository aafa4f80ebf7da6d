package workloads

import (
	"context"
	"slices"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

var sweepKind = Kind{
	Name:        "sweep",
	Description: "leaves many spent containers and, once the server starts to reap them, puts ordinary nodes in their place",
	Clients:     1, Rate: 200,
	Needs: []zk.Op{zk.OpMulti, zk.OpCreateContainer},
	New:   stateless(runSweep),
}

const (
	// A server that takes its candidates all at once needs a while to work through mostSpent.
	mostSpent = 100
	// sweepPatience is how many ticks a client waits for a sweep to begin, and then for it to end.
	sweepPatience = 10
)

func runSweep(ctx context.Context, w *Worker) {
	for w.Next(ctx) {
		dir := w.element()
		if w.pipeline(ctx, dir)[0].err != nil {
			continue
		}
		spent := w.spendContainers(ctx, dir.Path)
		w.awaitChildren(ctx, dir.Path, func(left int) bool { return left < len(spent) })
		for _, node := range slices.Backward(spent) {
			if !w.Next(ctx) {
				return
			}
			w.pipeline(ctx, zk.Request{Op: zk.OpMulti, Ops: []zk.Request{client.DeleteRequest(node, zk.AnyVersion), w.create(node, zk.Persistent)}})
		}
		w.awaitChildren(ctx, dir.Path, func(left int) bool { return left == 0 })
	}
}

// spendContainers gives each of some new containers a child, and takes it away. All are spent at one moment.
func (w *Worker) spendContainers(ctx context.Context, dir string) (containers []string) {
	var emptying []zk.Request
	for count := 1 + w.Rand.IntN(mostSpent); len(containers) < count && w.Next(ctx); {
		container := w.create("", zk.Container)
		container.Path = dir + "/" + string(container.Data)
		child := w.create(container.Path+"/child", zk.Persistent)
		if w.pipeline(ctx, container, child)[1].err != nil {
			break
		}
		containers, emptying = append(containers, container.Path), append(emptying, client.DeleteRequest(child.Path, zk.AnyVersion))
	}
	if len(emptying) > 0 {
		w.pipeline(ctx, zk.Request{Op: zk.OpMulti, Ops: emptying})
	}
	return containers
}

// awaitChildren lists a node until the number of its children will do, or patience runs out.
// The Stat tells the checker which zxids the reapings took.
func (w *Worker) awaitChildren(ctx context.Context, dir string, done func(int) bool) {
	for range 4 * sweepPatience {
		listed := w.pipeline(ctx, children(dir))[0]
		if listed.err != nil || done(len(listed.reply.Children)) || !w.Sleep(ctx, w.Tick/4) {
			return
		}
	}
}
