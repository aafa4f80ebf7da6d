package proxy

import (
	"bytes"
	"sync"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// tap records one link. A request is recorded when it leaves for the server, and
// a reply when it leaves for the client, so neither was told more than the history says.
type tap struct {
	proxy *Proxy
	// answered is closed once the handshake has been, or when there is none to wait for.
	answered chan struct{}
	asked    wire.ConnectRequest
	conn     history.Conn
	// recording is set, before answered is closed, if a session was granted.
	recording bool

	mu *sync.Mutex
	// waiting holds the unanswered requests by xid, which not every client keeps unique.
	waiting map[int32][]call
}

type call struct {
	op      int
	request *zk.Request
}

func newTap(p *Proxy, node int) tap {
	return tap{
		proxy: p, answered: make(chan struct{}), conn: history.Conn{Client: p.client, Node: node},
		mu: new(sync.Mutex), waiting: map[int32][]call{},
	}
}

func (p piece) frame() []byte {
	if !p.framed {
		return nil
	}
	return p.bytes[wire.LengthSize:]
}

func (t *tap) hello(p piece) {
	var err error
	if t.asked, err = wire.DecodeConnectRequest(p.frame()); err != nil {
		close(t.answered)
	}
	t.conn.Dialled = t.proxy.recorder.Now()
}

func (t *tap) handshake(p piece) {
	defer close(t.answered)
	granted, err := wire.DecodeConnectReply(p.frame())
	if err != nil {
		return
	}
	c := &t.conn
	c.Session, c.Timeout = granted.Session, time.Duration(granted.TimeoutMillis)*time.Millisecond
	c.Resumed, c.Expired, c.LastZxid = t.asked.Session != 0, granted.TimeoutMillis <= 0, t.asked.LastZxid
	switch {
	case c.Expired && !c.Resumed:
		t.reject(zk.SessionWithheld, 0, "a new session was refused")
	case c.Resumed && !c.Expired && c.Session != t.asked.Session:
		t.reject(zk.SessionReplaced, t.asked.Session, "a resume was answered with session "+c.Session.String())
		c.Resumed = false // the application may well go on with it
	}
	t.proxy.locked(func() {
		known, ours := t.proxy.sessions[t.asked.Session]
		c.WrongPassword = ours && !bytes.Equal(known.Password, t.asked.Password)
		if !c.Expired {
			t.proxy.grants++
			t.proxy.sessions[c.Session] = Session{c.Session, granted.Password, c.Timeout}
		} else if c.Session, c.Timeout = t.asked.Session, 0; !c.WrongPassword {
			delete(t.proxy.sessions, c.Session)
		}
	})
	c.ID, t.recording = t.proxy.recorder.Connected(*c), !c.Expired
	if c.Expired {
		t.proxy.recorder.Disconnected(c.ID)
	}
}

func (t *tap) request(p piece) {
	xid, op, ok := wire.RequestHeader(p.frame())
	request := new(zk.Request)
	if !t.recording || !ok || wire.DecodeRequest(p.frame(), request) == zk.ErrMarshalling {
		return // a server refuses what cannot be read, so it changes nothing
	}
	if op == zk.OpPing {
		xid = wire.XidPing // whatever was sent
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting[xid] = append(t.waiting[xid], call{t.proxy.recorder.Sent(t.conn.ID, request), request})
}

// reply reports whether the piece may go on to the client. A client that has hung up is not recorded as told.
func (t *tap) reply(p piece, hungUp bool) bool {
	if !closed(t.answered) {
		t.handshake(p)
		return true
	}
	xid, ok := wire.ReplyXid(p.frame())
	if !t.recording || !ok || hungUp {
		return true
	}
	if xid == wire.XidEvent {
		if event, err := wire.DecodeEvent(p.frame()); err == nil {
			t.proxy.recorder.Event(t.conn.ID, event)
		} else {
			t.malformed("an event that does not decode")
		}
		return true
	}
	c, asked := t.take(xid)
	var reply zk.Reply
	switch {
	case !asked: // the answer to a request that could not be read
	case wire.DecodeReply(p.frame(), c.request.Op, &reply) != nil:
		t.malformed("a reply to " + c.request.Op.String() + " that does not decode")
	case t.proxy.loses(t.conn.Session, c.request, &reply):
		return false
	default:
		t.proxy.recorder.Replied(c.op, &reply)
		if reply.Op == zk.OpCloseSession && reply.Err == zk.OK {
			t.proxy.forget(t.conn.Session)
		}
	}
	return true
}

func (t *tap) malformed(detail string) { t.reject(zk.FrameMalformed, t.conn.Session, detail) }

// reject leaves out the frame itself, which may hold the application's data.
func (t *tap) reject(kind zk.RejectionKind, session zk.SessionID, detail string) {
	t.proxy.recorder.Rejected(history.Rejection{Client: t.conn.Client, Node: t.conn.Node, Session: session, Kind: kind, Detail: detail})
}

func (t *tap) take(xid int32) (call, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	calls := t.waiting[xid]
	if len(calls) == 0 {
		return call{}, false
	}
	if t.waiting[xid] = calls[1:]; len(calls) == 1 {
		delete(t.waiting, xid)
	}
	return calls[0], true
}

func (t *tap) close() {
	if t.recording {
		t.proxy.recorder.Disconnected(t.conn.ID)
	}
}
