package workloads

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// patienceTicks is how long a session may go without a connection before its worker takes a new
// one. Servers that lost their data refuse it for ever, as it has seen a later zxid than theirs.
const patienceTicks = 25

// tap records one client.Client's frames in the history.
type tap struct {
	worker   *Worker
	recorder *history.Recorder
	// firstNode is the node behind the client's first address.
	firstNode     int
	wrongPassword bool

	// client is set once it has connected.
	client atomic.Pointer[client.Client]
	// keep stops the timer that gives a disconnected client up.
	keep func() bool

	conn    int
	session zk.SessionID
	timeout time.Duration
}

func (t *tap) Connected(h client.Handshake) {
	if t.keep != nil {
		t.keep()
	}
	t.session, t.timeout = h.Session, h.Timeout
	if c := t.worker.crew; c != nil && int64(h.Timeout) > c.longestTimeout.Load() {
		c.longestTimeout.Store(int64(h.Timeout))
	}
	// The recorder's clock may start elsewhere than the scheduler's. Reading it first errs on the early side.
	offset := t.recorder.Now() - t.worker.gate.Now()
	t.conn = t.recorder.Connected(history.Conn{
		Client: t.worker.id, Node: t.firstNode + h.Server, Session: h.Session, Resumed: h.Resumed, Expired: h.Expired,
		WrongPassword: t.wrongPassword, Timeout: h.Timeout, LastZxid: h.LastZxid, Dialled: max(h.Sent+offset, 0),
	})
	if h.Expired && !t.wrongPassword {
		t.setLingering(false)
	}
}

func (t *tap) Disconnected() {
	t.recorder.Disconnected(t.conn)
	t.keep = t.worker.gate.AfterFunc(patienceTicks*t.worker.Tick, func() {
		if c := t.client.Load(); c != nil {
			c.Detach()
		}
	})
}

func (t *tap) Sent(r *zk.Request) int {
	switch r.Op {
	case zk.OpPing, zk.OpAuth, zk.OpSetWatches, zk.OpSetWatches2: // the client's doing, not the workload's
	default:
		t.worker.sent.Add(1)
	}
	if r.Mode.IsEphemeral() || slices.ContainsFunc(r.Ops, func(step zk.Request) bool { return step.Mode.IsEphemeral() }) {
		t.setLingering(true)
	}
	return t.recorder.Sent(t.conn, r)
}

func (t *tap) Replied(op int, r *zk.Reply) {
	if r.Op == zk.OpCloseSession && r.Err == zk.OK {
		t.setLingering(false)
	}
	if r.Err == zk.OK && (r.Op == zk.OpCreateContainer || r.Op == zk.OpCreateTTL) {
		t.worker.running.noteMortal(mortal{czxid: r.Stat.Czxid, ttl: r.Op == zk.OpCreateTTL})
	}
	if r.Err == zk.OK && (r.Op.IsWrite() || t.worker.id.Final && r.Op != zk.OpPing) {
		t.worker.running.progress.Add(1)
	}
	t.recorder.Replied(op, r)
}

func (t *tap) Notified(e zk.Event) { t.recorder.Event(t.conn, e) }

func (t *tap) Rejected(r client.Rejection) {
	t.recorder.Rejected(history.Rejection{
		Client: t.worker.id, Node: t.firstNode + r.Server, Session: r.Session, Kind: r.Kind, Detail: r.Err.Error(), Frame: r.Frame,
	})
	if c := t.client.Load(); c != nil && r.Kind == zk.SessionReplaced {
		t.worker.gate.AfterFunc(0, func() { c.Detach() }) // the worker goes on with a new session
	}
}

func (t *tap) setLingering(lingers bool) {
	r := t.worker.running
	r.mu.Lock()
	defer r.mu.Unlock()
	if lingers {
		r.lingering[t.session] = t.timeout
	} else {
		delete(r.lingering, t.session)
	}
}
