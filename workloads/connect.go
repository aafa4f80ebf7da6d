package workloads

import (
	"context"
	"errors"
	"slices"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// connect opens a recorded client with the worker's options: to one node or, for 0, to any.
func (w *Worker) connect(ctx context.Context, node int, resume client.Session, wrongPassword bool) (*client.Client, error) {
	opts := w.Options
	opts.Addresses, opts.NoCreate2 = w.running.env.Addresses, slices.Contains(w.running.env.Lacks, zk.OpCreate2)
	if node > 0 {
		opts.Addresses = opts.Addresses[node-1 : node]
	}
	dialler := &dialler{gate: w.gate}
	opts.Scheduler, opts.Seed, opts.Resume = dialler, w.Rand.Uint64()|1, resume
	tap := &tap{worker: w, recorder: w.running.env.Recorder, firstNode: max(node, 1), wrongPassword: wrongPassword}
	opts.Tap = tap
	c, err := client.Connect(ctx, opts)
	tap.client.Store(c)
	return c, err
}

// revive opens a session unless the worker has one that is alive. Only the end of ctx stops it.
func (w *Worker) revive(ctx context.Context) error {
	for ctx.Err() == nil && (w.session == nil || w.session.Err() != nil) {
		session, err := w.connect(ctx, w.pinned, client.Session{}, false)
		if err == nil {
			w.session = session
		} else {
			w.Sleep(ctx, w.Tick)
		}
	}
	return ctx.Err()
}

// insist repeats an attempt, on a new session if need be, until a server decides it or ctx ends.
func (w *Worker) insist(ctx context.Context, attempt func() error) error {
	for {
		if err := w.revive(ctx); err != nil {
			return err
		}
		err := attempt()
		if errors.Is(err, zk.ErrSessionExpired) || errors.Is(err, zk.ErrSessionMoved) {
			w.session.Reconnect() // the handshake tells whether the session is still there
		} else if !undecided(err) && !errors.Is(err, client.ErrClosed) {
			return err
		}
	}
}

// ensure makes a create until the node is there.
func (w *Worker) ensure(ctx context.Context, create zk.Request) error {
	data := create.Data
	err := w.insist(ctx, func() error {
		_, err := w.session.Do(ctx, w.supported(create), nil)
		if len(data) > 0 { // a second attempt must not carry the same payload
			create.Data = append(append(data[:len(data):len(data)], ' '), w.Payload()...)
		}
		return err
	})
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}

// barrier commits a write, which decides the session's earlier ones and brings its server up to date.
func (w *Worker) barrier(ctx context.Context) bool {
	return w.insist(ctx, func() error { return w.session.Barrier(ctx, w.Root) }) == nil
}

// closeSession asks for the session's end until a server confirms it or ctx ends.
func (w *Worker) closeSession(ctx context.Context) {
	defer w.detach()
	w.gate.open()
	for w.session != nil && w.session.Err() == nil {
		if _, err := w.session.Do(ctx, zk.Request{Op: zk.OpCloseSession}, nil); !undecided(err) {
			return
		}
	}
}

func (w *Worker) detach() {
	if w.session != nil {
		w.session.Detach()
	}
}
