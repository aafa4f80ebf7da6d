package workloads

import (
	"context"
	"errors"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/client/recipes"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// The nodes of the lock and election workloads: the lock or its queue, and what it protects.
const (
	lockNode     = "/lock"
	resourceNode = "/resource"
)

// The notes of the lock and election workloads.
const (
	noteGranted = "granted" // Path is the holder's node, Number its token, and Zxid the state that it read
	noteFenced  = "fenced"  // a guarded write succeeded: Number is the token, and Zxid the write's
	noteStuck   = "stuck"   // the client was still waiting long after the faults were healed
)

var (
	lockKind = contest("lock", "an exclusive lock on one ephemeral node, with holders that die or freeze", lockCheck,
		func(ctx context.Context, w *Worker) (*recipes.Hold, error) {
			return recipes.Lock(ctx, w.session, w.Root+lockNode)
		})
	fairLockKind = contest("fair-lock", "a queue of ephemeral sequential nodes, with fencing tokens", lockCheck,
		func(ctx context.Context, w *Worker) (*recipes.Hold, error) {
			return recipes.FairLock(ctx, w.session, w.Root+lockNode)
		})
	rwLockKind = contest("rwlock", "a lock that readers share and a writer holds alone", lockCheck,
		func(ctx context.Context, w *Worker) (*recipes.Hold, error) {
			if w.oneIn(3) {
				return recipes.WriteLock(ctx, w.session, w.Root+lockNode)
			}
			return recipes.ReadLock(ctx, w.session, w.Root+lockNode)
		})
	electionKind = contest("election", "leader election, with leaders that resign, die or freeze", electionCheck,
		func(ctx context.Context, w *Worker) (*recipes.Hold, error) {
			if _, err := recipes.Leader(ctx, w.session, w.Root+lockNode); err != nil && !errors.Is(err, recipes.ErrNoLeader) {
				return nil, err
			}
			return recipes.Campaign(ctx, w.session, w.Root+lockNode, w.Payload())
		})
)

// contender is a workload whose clients take turns at a hold.
type contender func(ctx context.Context, w *Worker) (*recipes.Hold, error)

func contest(name, description string, check checker.Check, acquire contender) Kind {
	return Kind{
		Name: name, Description: description, Clients: 4, Rate: 25, Needs: recipesNeed, Checks: []checker.Check{check},
		Unit: history.Unit{Name: "grant", Note: noteGranted},
		Prepare: func(root string) []zk.Request {
			return []zk.Request{client.CreateRequest(root+resourceNode, nil, client.CreateOptions{})}
		},
		New: func(Setup) Workload { return acquire },
	}
}

func (acquire contender) Run(ctx context.Context, w *Worker) {
	w.useShortSessions()
	for w.Next(ctx) {
		hold := acquire.await(w)
		if hold == nil {
			continue
		}
		w.writeFenced(ctx, hold)
		switch roll := w.Rand.IntN(25); {
		case ctx.Err() != nil:
		case roll == 0:
			w.session.Detach()
			continue
		case roll == 1:
			// The holder wakes up none the wiser, and acts on a hold that it may have lost.
			w.freeze(ctx)
			w.writeFenced(ctx, hold)
		case roll < 8:
			w.holdOn(ctx, hold)
		}
		if hold.Release(w.crew.overtime) != nil {
			w.session.Detach()
		}
	}
}

// await waits for the hold. The end of the run does not interrupt it, so that a waiter that is never woken shows.
func (acquire contender) await(w *Worker) *recipes.Hold {
	ctx, cancel := w.crew.overtime, func() {}
	impatient := w.oneIn(8)
	if impatient {
		ctx, cancel = w.gate.WithTimeout(ctx, w.upTo(w.Tick))
	}
	defer cancel()
	if w.oneIn(12) {
		w.dropSoon()
	}
	hold, err := acquire(ctx, w)
	switch {
	case err == nil:
		w.Note(history.Note{Kind: noteGranted, Path: hold.Path, Number: int64(hold.Token), Zxid: hold.Granted})
	case !impatient && w.outOfTime():
		w.Note(history.Note{Kind: noteStuck, Path: w.Root + lockNode})
	}
	return hold
}

// writeFenced uses the resource as a holder should: only while its node exists. Readers just read.
func (w *Worker) writeFenced(ctx context.Context, hold *recipes.Hold) {
	resource := w.Root + resourceNode
	if isReader(hold.Path) {
		w.try(ctx, get(resource), nil)
		return
	}
	write := multi(hold.Guard(), client.SetRequest(resource, w.Payload(), zk.AnyVersion))
	if reply, err := w.session.Do(ctx, write, nil); err == nil {
		w.Note(history.Note{Kind: noteFenced, Path: resource, Number: int64(hold.Token), Zxid: reply.Zxid})
	}
}

// holdOn keeps a hold for up to a tick.
func (w *Worker) holdOn(ctx context.Context, hold *recipes.Hold) {
	term, cancel := w.gate.WithTimeout(ctx, w.upTo(w.Tick))
	defer cancel()
	if undecided(hold.Wait(term)) && hold.Confirm(ctx) == nil {
		w.writeFenced(ctx, hold)
	}
}
