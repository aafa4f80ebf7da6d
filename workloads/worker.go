package workloads

import (
	"cmp"
	"context"
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Worker is one client of a workload. It keeps a session open, paces the work and
// records it. Its methods and fields are for the task that was given it, not for watchers.
//
// About a third of the workers are pinned to one server, and so stay with a deposed
// leader. The others move every few ticks, and so meet servers that lag.
type Worker struct {
	Setup
	// Index numbers the workload's clients from 0.
	Index int
	// Reader marks the clients that Kind.ServerReaders adds.
	Reader bool
	// Rand is this client's own seeded stream.
	Rand *rand.Rand
	// Options may be given a SessionTimeout, Auth and a Watcher for the worker's next session.
	Options client.Options

	running *Running
	crew    *crew
	id      history.Client
	gate    *gate
	session *client.Client
	// pinned is the only node that the worker uses, or 0 if it roams.
	pinned int
	// A roaming worker stays meanStay with a server, and next moves at moveAt.
	meanStay, moveAt time.Duration

	// sent counts the workload's own requests. Those up to paid are accounted for in due.
	sent          atomic.Int64
	paid, limit   int64
	interval, due time.Duration
	payloads      int64
	// leftovers are the nodes that a read-back found, and that should soon be gone.
	leftovers []string
}

func (r *Running) newWorker(id history.Client, stream string) *Worker {
	hash := fnv.New64a()
	hash.Write([]byte(stream))
	id.ID = int(r.lastClientID.Add(1) - 1)
	return &Worker{
		Rand: rand.New(rand.NewPCG(r.env.Seed, hash.Sum64())), running: r, id: id,
		gate: &gate{Scheduler: r.env.Scheduler, life: r.life},
	}
}

// harnessWorker returns a client that belongs to no workload.
func (r *Running) harnessWorker(stream string, node int, final bool) *Worker {
	w := r.newWorker(history.Client{Workload: history.Harness, Final: final}, stream)
	w.Setup = Setup{Tick: r.env.Tick, Lacks: r.env.Lacks}
	w.Options.SessionTimeout, w.pinned = 20*r.env.Tick, node
	return w
}

// Next waits until the worker should take its next step, and opens a session if it has
// none that is alive. It returns false when the work is over.
func (w *Worker) Next(ctx context.Context) bool {
	if w.spent() {
		return false
	}
	// After a move the step follows at once, while the new server may still lag.
	if wait := w.pace(); !w.roam() && !w.Sleep(ctx, wait) {
		return false
	}
	return w.revive(ctx) == nil
}

// Client is the worker's session. Next replaces it once it has ended.
func (w *Worker) Client() *client.Client { return w.session }

// Payload returns data that no other write of the run carries. The checks tell writes apart by
// it, so every create and setData needs a new one, or at least data that contains one.
func (w *Worker) Payload() []byte {
	w.payloads++
	payload := strconv.AppendInt(make([]byte, 0, 16), int64(w.id.ID), 10)
	return strconv.AppendInt(append(payload, '.'), w.payloads, 10)
}

// Note records what the client concluded, for the workload's check. It fills in the time, the
// client and its session. Zxid defaults to the newest that the session has seen.
func (w *Worker) Note(note history.Note) {
	note.Client = w.id
	if w.session != nil {
		session := w.session.Session()
		note.Session, note.Zxid = session.ID, cmp.Or(note.Zxid, session.LastZxid)
	}
	w.running.env.Recorder.Note(note)
}

// Sleep waits for d, and reports whether ctx outlasted it.
func (w *Worker) Sleep(ctx context.Context, d time.Duration) bool {
	return w.gate.Sleep(ctx, d) == nil
}

// Settle is for the last words of a workload, once Next has returned false. It waits until
// the faults are healed and every client of the workload has called Settle or returned. By then
// none of their writes is in flight, and the worker has a session whose server has applied
// them all. Work goes on under the returned context; ok is false if the run was aborted.
//
// A second call holds the session open until the other clients have had their say.
func (w *Worker) Settle() (ctx context.Context, ok bool) {
	r := w.running
	r.awaitEnd(r.work)
	w.gate.open()
	w.barrier(r.life)
	w.crew.meet(r)
	return r.life, w.barrier(r.life)
}

// outOfTime reports whether the workload has used up its overtime, as opposed to being aborted.
func (w *Worker) outOfTime() bool { return w.crew.overtime.Err() != nil && w.running.life.Err() == nil }

// spent reports whether the worker has sent all that Spec.Ops allows. Watchers may call it.
func (w *Worker) spent() bool { return w.limit > 0 && w.sent.Load() >= w.limit }

func (w *Worker) unthrottled() bool { return w.interval == 0 }

// openingBurst is how many requests a worker sends without pausing, so that even
// a run whose faults begin early and never relent has something to check.
const openingBurst = 16

// pace returns how long to wait to keep to the rate.
func (w *Worker) pace() time.Duration {
	sent, now := w.sent.Load(), w.gate.Now()
	owed := time.Duration(sent - w.paid)
	w.paid = sent
	switch {
	case owed == 0: // a step that sent nothing must take time too, or a virtual clock would stand still
		return time.Millisecond + w.upTo(min(w.interval, w.Tick))
	case w.unthrottled() || sent < openingBurst:
		w.due = now
		return 0
	}
	w.due = max(w.due+w.upTo(2*w.interval*owed), now)
	if beat := 2 * w.interval; w.oneIn(2) {
		// Half the steps start on a beat that all clients share, so that they race even at a low rate.
		return max((w.due+beat/2)/beat*beat-now, 0)
	}
	return w.due - now
}

// roam moves the session to another server if it is time to.
func (w *Worker) roam() bool {
	now := w.gate.Now()
	if w.meanStay == 0 || now < w.moveAt {
		return false
	}
	w.moveAt = now + w.upTo(2*w.meanStay)
	if w.session == nil {
		return false
	}
	w.session.Reconnect()
	return true
}

// upTo draws a duration below limit, or 0.
func (w *Worker) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.Rand.Int64N(max(int64(limit), 1)))
}

// oneIn is true once in n calls.
func (w *Worker) oneIn(n int) bool { return w.Rand.IntN(n) == 0 }

func pick[T any](w *Worker, choices []T) T { return choices[w.Rand.IntN(len(choices))] }

// undecided reports whether a request was sent and not answered.
func undecided(err error) bool { return errors.Is(err, zk.ErrConnectionLoss) }

// create is a create with a payload, in the richest form that the server has.
func (w *Worker) create(path string, mode zk.CreateMode) zk.Request {
	return w.supported(client.CreateRequest(path, w.Payload(), client.CreateOptions{Mode: mode}))
}

// supported falls back to an older form of a request if the server lacks the newer one.
func (w *Worker) supported(r zk.Request) zk.Request {
	switch {
	case w.has(r.Op):
	case r.Op == zk.OpCreate2:
		r.Op = zk.OpCreate
	case r.Op == zk.OpGetChildren2:
		r.Op = zk.OpGetChildren
	}
	return r
}

// result is how a request ended. reply is nil unless a server answered.
type result struct {
	reply *zk.Reply
	err   error
}

// pipeline sends the requests back to back, and then waits for them all.
func (w *Worker) pipeline(ctx context.Context, requests ...zk.Request) []result {
	calls := make([]*client.Call, 0, 8)
	for _, request := range requests {
		calls = append(calls, w.session.Send(w.supported(request), nil))
	}
	results := make([]result, len(calls))
	for i, call := range calls {
		results[i].reply, results[i].err = call.Wait(ctx)
	}
	return results
}

// try sends a request whose outcome matters only to the checks, which get it from the history.
func (w *Worker) try(ctx context.Context, request zk.Request, watcher *client.Watcher) {
	_, _ = w.session.Do(ctx, w.supported(request), watcher)
}

func get(path string) zk.Request      { return zk.Request{Op: zk.OpGetData, Path: path} }
func exists(path string) zk.Request   { return zk.Request{Op: zk.OpExists, Path: path} }
func children(path string) zk.Request { return zk.Request{Op: zk.OpGetChildren2, Path: path} }
func catchUp(path string) zk.Request  { return zk.Request{Op: zk.OpSync, Path: path} }

func multi(steps ...zk.Request) zk.Request { return zk.Request{Op: zk.OpMulti, Ops: steps} }
