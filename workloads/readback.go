package workloads

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

const (
	barrierPath = "/barrier"
	// walkWindow is how many nodes the read-back asks for at once.
	walkWindow = 256

	auditorUser, auditorPassword = "auditor", "read-back"
)

// AuditorACL lets the final read-back see a node. Every ACL that a workload sets must include it.
func AuditorACL() zk.ACL {
	return client.DigestACL(zk.PermRead|zk.PermAdmin, auditorUser, auditorPassword)
}

// readBack reads the whole tree from every server at once.
func (r *Running) readBack(ctx context.Context) error {
	group := sched.NewGroup(r.env.Scheduler)
	failures := make([]error, len(r.env.Addresses))
	leftovers := make([][]string, len(failures))
	for i := range failures {
		group.Go(func() { leftovers[i], failures[i] = r.readNode(ctx, i+1) })
	}
	_ = group.Wait(context.Background()) // each task ends with ctx
	r.watchLeftovers(ctx, leftovers[0])
	return errors.Join(failures...)
}

// readNode walks one server's tree, starting again as a new client whenever the walk breaks.
func (r *Running) readNode(ctx context.Context, node int) (leftovers []string, err error) {
	for attempt := 0; ; attempt++ {
		w := r.harnessWorker("final"+strconv.Itoa(node)+"."+strconv.Itoa(attempt), node, true)
		w.Options.Auth = r.auditor()
		err := w.walk(ctx)
		if err == nil {
			w.closeSession(ctx)
			return w.leftovers, nil
		}
		w.detach()
		if !w.Sleep(ctx, r.env.Tick) {
			return nil, fmt.Errorf("read the tree back from node %d: %w", node, errors.Join(err, ctx.Err()))
		}
	}
}

func (r *Running) auditor() []client.Credential {
	if len(r.guardedRoots) == 0 {
		return nil
	}
	return []client.Credential{client.Digest(auditorUser, auditorPassword)}
}

func (w *Worker) walk(ctx context.Context) (err error) {
	if w.session, err = w.connect(ctx, w.pinned, client.Session{}, false); err != nil {
		return err
	}
	if err := w.writeBarrier(ctx); err != nil {
		return err
	}
	for queue := []string{"/"}; len(queue) > 0; {
		batch := queue[:min(len(queue), walkWindow)]
		below, err := w.visit(ctx, batch)
		if err != nil {
			return err
		}
		queue = append(queue[len(batch):], below...)
	}
	return nil
}

// writeBarrier makes the write after which the server has applied everything. It copes with a tree that was lost.
func (w *Worker) writeBarrier(ctx context.Context) error {
	_, err := w.session.Set(ctx, barrierPath, w.Payload(), zk.AnyVersion)
	if errors.Is(err, zk.ErrNoNode) {
		w.try(ctx, w.create(barrierPath, zk.Persistent), nil)
		_, err = w.session.Set(ctx, barrierPath, w.Payload(), zk.AnyVersion)
	}
	return err
}

// visit reads some nodes, and returns the paths of their children.
func (w *Worker) visit(ctx context.Context, paths []string) (below []string, err error) {
	reads := make([]zk.Request, len(paths))
	for i, p := range paths {
		reads[i] = get(p)
	}
	var details []zk.Request
	for i, read := range w.pipeline(ctx, reads...) {
		if !answered(read) {
			return nil, read.err
		}
		if read.err == nil && w.running.leftover(paths[i], &read.reply.Stat) {
			w.leftovers = append(w.leftovers, paths[i])
		}
		if read.reply.Stat.NumChildren > 0 {
			details = append(details, children(paths[i]))
		}
		if w.running.guards(paths[i]) {
			details = append(details, zk.Request{Op: zk.OpGetACL, Path: paths[i]})
		}
	}
	for i, detail := range w.pipeline(ctx, details...) {
		if !answered(detail) {
			return nil, detail.err
		}
		slices.Sort(detail.reply.Children)
		for _, name := range detail.reply.Children {
			if child := path.Join(details[i].Path, name); child != "/zookeeper" && len(child) > len(details[i].Path) {
				below = append(below, child)
			}
		}
	}
	return below, nil
}

// answered is true of a read that says something about its node. Whether that is right is for the checks.
func answered(r result) bool {
	return r.err == nil || errors.Is(r.err, zk.ErrNoNode) || errors.Is(r.err, zk.ErrNoAuth)
}

func (r *Running) guards(path string) bool {
	return slices.ContainsFunc(r.guardedRoots, func(root string) bool { return strings.HasPrefix(path, root+"/") })
}
