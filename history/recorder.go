package history

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// RecorderOptions says where a Recorder puts what it is told.
type RecorderOptions struct {
	Header Header
	// Now is the run's one monotonic clock.
	Now func() time.Duration
	// File, if set, gets the history line by line. The Recorder does not close it.
	File io.Writer
	// Keep also builds a History in memory. Without it, memory does not grow with the run.
	Keep bool
	// Observe, if set, is given each record as a Reader would give it. It runs
	// under the Recorder's lock, so every client waits for it.
	Observe func(Record)
	// Digests records the data of nodes outside the workloads' roots as digests of the same length.
	Digests bool
}

// Recorder takes down a run as it happens. It is safe for concurrent use, reads
// the clock itself, and copies what it keeps. After Close it records nothing.
type Recorder struct {
	mu            sync.Mutex
	now           func() time.Duration
	file          *encoder
	tracker       *tracker // nil unless records are kept or observed, and after Close
	observe       func(Record)
	history       *History
	digester      *digester // nil unless RecorderOptions.Digests
	flushed       time.Duration
	conns, faults int
	ops           int
	// These leave out pings.
	ok, failed, sent int
}

// flushEvery bounds how much of the run is missing from the file if the harness is killed.
const flushEvery = 250 * time.Millisecond

// NewRecorder starts a history.
func NewRecorder(opts RecorderOptions) *Recorder {
	opts.Header.Format = Format
	r := &Recorder{now: opts.Now, observe: opts.Observe}
	if opts.File != nil {
		r.file = newEncoder(opts.File, opts.Header)
		_ = r.file.flush() // Close reports the error
	}
	if opts.Digests {
		r.digester = newDigester(&opts.Header)
	}
	if opts.Keep {
		r.history = &History{Header: opts.Header}
	}
	if opts.Keep || opts.Observe != nil {
		r.tracker = &tracker{otherErrors: opts.Header.Departs(OtherErrors)}
	}
	return r
}

// pass hands a record to whoever wants it.
func (r *Recorder) pass(record Record) {
	if r.history != nil {
		r.history.Append(record)
	}
	if r.observe != nil {
		r.observe(record)
	}
}

// lock takes the lock and then the time, so that records are in order of time.
func (r *Recorder) lock() time.Duration {
	r.mu.Lock()
	return r.now()
}

func (r *Recorder) unlock(at time.Duration) {
	if at-r.flushed >= flushEvery {
		r.flushed = at
		_ = r.file.flush() // Close reports the error
	}
	r.mu.Unlock()
}

// Now is the time on the history's clock.
func (r *Recorder) Now() time.Duration { return r.now() }

// Connected records an answered handshake. It sets the ID, which it returns, and Opened.
func (r *Recorder) Connected(c Conn) (id int) {
	at := r.lock()
	defer r.unlock(at)
	c.ID, c.Opened = r.conns, at
	r.conns++
	r.file.write(line{Type: lineConnect, At: at, Connect: &c})
	if r.tracker != nil {
		r.pass(r.tracker.connect(at, &c))
	}
	return c.ID
}

// Disconnected records the end of a connection.
func (r *Recorder) Disconnected(conn int) {
	at := r.lock()
	defer r.unlock(at)
	r.file.write(line{Type: lineDisconnect, At: at, Conn: &conn})
	if r.tracker != nil {
		r.pass(r.tracker.disconnect(at, conn))
	}
}

// Sent records a request that is about to be written, and returns its ID. No
// credential is recorded: a digest one is replaced by the identity that it
// proves, as an ACL would name it, and any other is dropped.
func (r *Recorder) Sent(conn int, request *zk.Request) (op int) {
	if request.Op == zk.OpAuth || request.Op == zk.OpSASL {
		request = &zk.Request{Op: request.Op, Path: request.Path, Data: identity(request)}
	}
	at := r.lock()
	defer r.unlock(at)
	op = r.ops
	r.ops++
	if request.Op != zk.OpPing {
		r.sent++
	}
	request = r.digester.request(op, request)
	r.file.send(at, op, conn, request)
	if r.tracker != nil {
		r.pass(r.tracker.send(at, conn, cloneRequest(request)))
	}
	return op
}

func identity(auth *zk.Request) []byte {
	if auth.Op != zk.OpAuth || auth.Path != "digest" {
		return nil
	}
	user, _, named := bytes.Cut(auth.Data, []byte(":"))
	if !named {
		user = nil // it may be a bare password
	}
	sum := sha1.Sum(auth.Data)
	return base64.StdEncoding.AppendEncode([]byte(string(user)+":"), sum[:])
}

// Replied records a server's reply to the request that Sent numbered op. An
// error that the client made up is not a reply, and must not be recorded.
func (r *Recorder) Replied(op int, reply *zk.Reply) {
	if reply.Op == zk.OpSASL {
		reply = &zk.Reply{Op: reply.Op, Err: reply.Err, Zxid: reply.Zxid}
	}
	at := r.lock()
	defer r.unlock(at)
	switch {
	case reply.Op == zk.OpPing, reply.Undecided():
	case outcome(reply) == OK:
		r.ok++
	default:
		r.failed++
	}
	reply = r.digester.reply(op, reply)
	r.file.reply(at, op, reply)
	if r.tracker != nil && r.tracker.unanswered[op] != nil {
		r.pass(r.tracker.reply(at, r.tracker.unanswered[op], cloneReply(reply)))
	}
}

// Event records a watch event as it comes off the wire.
func (r *Recorder) Event(conn int, e zk.Event) {
	at := r.lock()
	defer r.unlock(at)
	r.file.event(at, conn, e)
	if r.tracker != nil {
		r.pass(r.tracker.event(at, conn, e))
	}
}

// Note records what a workload concluded. It sets At.
func (r *Recorder) Note(n Note) {
	at := r.lock()
	defer r.unlock(at)
	n.At, n.Values = at, cloneList(n.Values)
	r.file.write(line{Type: lineNote, At: at, Note: &n})
	if r.tracker != nil {
		r.pass(Record{Type: NoteRecord, At: at, Note: &n})
	}
}

// Counts returns how many requests have succeeded, been refused and been sent so far, leaving out pings.
func (r *Recorder) Counts() (ok, failed, sent int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ok, r.failed, r.sent
}

// FaultStarted records a fault that is about to be applied, and returns its index. It sets Start.
func (r *Recorder) FaultStarted(f Fault) (id int) {
	at := r.lock()
	defer r.unlock(at)
	f.Start, f.End, f.Nodes = at, 0, slices.Clone(f.Nodes)
	r.faults++
	r.file.write(line{Type: lineFault, At: at, Fault: &f})
	if r.tracker != nil {
		r.pass(r.tracker.startFault(at, &f))
	}
	return r.faults - 1
}

// FaultEnded records that a fault has been undone, and whether it bit.
func (r *Recorder) FaultEnded(id int, tookEffect bool, evidence string) {
	at := r.lock()
	defer r.unlock(at)
	r.file.write(line{Type: lineFaultEnd, At: at, ID: &id, Fault: &Fault{End: at, TookEffect: tookEffect, Evidence: evidence}})
	if r.tracker != nil {
		r.pass(r.tracker.endFault(at, id, tookEffect, evidence))
	}
}

// Role records a node's new role. It sets At if that is zero.
func (r *Recorder) Role(c RoleChange) {
	at := r.lock()
	defer r.unlock(at)
	if c.At == 0 {
		c.At = at
	}
	r.file.write(line{Type: lineRole, At: at, Role: &c})
	if r.tracker != nil {
		r.pass(Record{Type: RoleRecord, At: at, Role: &c})
	}
}

// Incident records a violation that the harness saw for itself. It sets At if that is zero.
func (r *Recorder) Incident(i Incident) {
	at := r.lock()
	defer r.unlock(at)
	if i.At == 0 {
		i.At = at
	}
	r.file.write(line{Type: lineIncident, At: at, Incident: &i})
	if r.tracker != nil {
		r.pass(Record{Type: IncidentRecord, At: at, Incident: &i})
	}
}

// Healed records that every fault has ended and every node serves again.
func (r *Recorder) Healed() {
	at := r.lock()
	defer r.unlock(at)
	r.file.write(line{Type: lineHealed, At: at})
	if r.tracker != nil {
		r.pass(Record{Type: HealedRecord, At: at})
	}
}

// Close ends the history, saying whether the run reached its end. It returns
// the first error in writing to the file.
func (r *Recorder) Close(complete bool) error {
	at := r.lock()
	defer r.unlock(at)
	r.file.write(line{Type: lineEnd, At: at, Complete: complete})
	err := r.file.flush()
	if r.tracker != nil {
		r.pass(Record{Type: EndRecord, At: at, Complete: complete})
	}
	r.file, r.tracker = nil, nil
	return err
}

// History returns what was recorded, or nil without RecorderOptions.Keep. Call it after Close.
func (r *Recorder) History() *History { return r.history }

// cloneList copies a list, and makes an empty one nil, as reading it from a file does.
func cloneList[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return slices.Clone(list)
}

func cloneRequest(r *zk.Request) zk.Request {
	c := *r
	c.Data, c.ACL, c.Ops = bytes.Clone(r.Data), cloneList(r.ACL), cloneList(r.Ops)
	for i := range c.Ops {
		c.Ops[i] = cloneRequest(&r.Ops[i])
	}
	if w := r.Watches; w != nil {
		c.Watches = &zk.WatchSet{
			Since: w.Since, Data: cloneList(w.Data), Exist: cloneList(w.Exist), Children: cloneList(w.Children),
			Persistent: cloneList(w.Persistent), Recursive: cloneList(w.Recursive),
		}
	}
	return c
}

func cloneReply(r *zk.Reply) zk.Reply {
	c := *r
	c.Data, c.Children, c.ACL = bytes.Clone(r.Data), cloneList(r.Children), cloneList(r.ACL)
	c.Identities, c.Results = cloneList(r.Identities), cloneList(r.Results)
	for i := range c.Results {
		c.Results[i] = cloneReply(&r.Results[i])
	}
	return c
}
