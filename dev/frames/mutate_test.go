package frames

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// mutant is a history in which one frame from a server is changed, dropped, repeated or swapped with the next.
type mutant struct {
	*history.History
	valid *history.History
	rand  *rand.Rand
	// change names what was done, as in "reply.mzxid" or "event.drop".
	change string
	// One of these is the frame as it was. After a swap, next is the frame that now comes first.
	frame
	next frame
	conn *history.Conn
	// step is the part of a multi that was changed, or -1.
	step int
}

// frame is a reply or an event.
type frame struct {
	op    *history.Op
	event *history.Event
}

func (f frame) String() string {
	switch {
	case f.op != nil:
		return fmt.Sprintf("request %d on connection %d: %v", f.op.ID, f.op.Conn, f.op)
	case f.event != nil:
		return fmt.Sprintf("event %+v", *f.event)
	}
	return ""
}

// edit changes one field, and reports false if this frame has no such field to change.
type edit struct {
	name  string
	apply func() bool
}

// mutate draws changes until one applies. Each kind of change is as likely as any other, however rare its frames.
func mutate(valid *history.History, r *rand.Rand) *mutant {
	h := *valid
	h.Ops, h.Events, h.Conns = slices.Clone(h.Ops), slices.Clone(h.Events), slices.Clone(h.Conns)
	m := &mutant{History: &h, valid: valid, rand: r}
	for {
		draw, which := pick(r, m.replyEdits, m.replyEdits, m.replyEdits, m.replyEdits, m.replyEdits, m.replyEdits, m.eventEdits, m.eventEdits, m.handshakeEdits), r.Int()
		for range 200 {
			m.frame, m.next, m.conn, m.step = frame{}, frame{}, nil, -1
			if edits := draw(); len(edits) > 0 && edits[which%len(edits)].apply() {
				m.change = edits[which%len(edits)].name
				return m
			}
		}
	}
}

func pick[T any](r *rand.Rand, among ...T) T { return among[r.IntN(len(among))] }

func set[T comparable](field *T, value T) bool {
	changed := *field != value
	*field = value
	return changed
}

func nudge[T ~int32 | ~int64](r *rand.Rand, field *T) bool {
	return set(field, pick(r, *field+1, *field-1, *field+1, *field-1, *field+T(r.IntN(100)-50), *field+1<<20, 0, -1))
}

var codes = []zk.Code{0, 0, 0, -1, -2, -3, -4, -5, -6, -7, -8, -12, -100, -101, -101, -102, -103, -108, -110, -111, -112, -114, -115, -118, -119, -121, -125, -127, 7}

func (m *mutant) replyEdits() []edit {
	id := m.rand.IntN(len(m.Ops))
	if m.op = &m.valid.Ops[id]; !m.op.Answered() {
		return nil
	}
	op, r := &m.Ops[id], m.rand
	request, reply := &op.Request, &op.Reply
	if len(reply.Results) > 0 && r.IntN(4) > 0 {
		m.step, reply.Results = r.IntN(len(reply.Results)), slices.Clone(reply.Results)
		request, reply = &request.Ops[m.step], &reply.Results[m.step]
	}
	// Only what the wire carries for this reply can be changed.
	carries := func(ops ...zk.Op) bool { return reply.Err == zk.OK && slices.Contains(ops, reply.Op) }
	hasStat := reply.Stat != zk.Stat{}
	edits := []edit{
		{"reply.zxid", func() bool { return nudge(r, &op.Reply.Zxid) }},
		{"reply.code", func() bool { return m.recode(op, request, reply) }},
		{"reply.type", func() bool { return m.step >= 0 && m.retype(op, reply) }},
		{"reply.path", func() bool {
			return carries(zk.OpCreate, zk.OpCreate2, zk.OpCreateContainer, zk.OpCreateTTL, zk.OpSync) && set(&reply.Path, m.otherPath(reply.Path))
		}},
		{"reply.data", func() bool { return carries(zk.OpGetData) && m.redata(reply) }},
		{"reply.children", func() bool {
			return carries(zk.OpGetChildren, zk.OpGetChildren2, zk.OpGetEphemerals) && relist(r, &reply.Children, func(name string) string { return name + "x" })
		}},
		{"reply.acl", func() bool {
			return carries(zk.OpGetACL) && relist(r, &reply.ACL, func(a zk.ACL) zk.ACL {
				return pick(r, zk.ACL{Perms: a.Perms ^ 1<<r.IntN(5), Scheme: a.Scheme, ID: a.ID}, zk.ACL{Perms: a.Perms, Scheme: a.Scheme, ID: "x" + a.ID})
			})
		}},
		{"reply.count", func() bool { return carries(zk.OpGetAllChildrenNumber) && nudge(r, &reply.Count) }},
		{"reply.czxid", func() bool { return hasStat && nudge(r, &reply.Stat.Czxid) }},
		{"reply.mzxid", func() bool { return hasStat && nudge(r, &reply.Stat.Mzxid) }},
		{"reply.pzxid", func() bool { return hasStat && nudge(r, &reply.Stat.Pzxid) }},
		{"reply.ctime", func() bool { return hasStat && nudge(r, &reply.Stat.Ctime) }},
		{"reply.mtime", func() bool { return hasStat && nudge(r, &reply.Stat.Mtime) }},
		{"reply.owner", func() bool {
			return hasStat && set(&reply.Stat.EphemeralOwner, pick(r, 0, pick(r, m.Conns...).Session))
		}},
		{"reply.version", func() bool { return hasStat && nudge(r, &reply.Stat.Version) }},
		{"reply.cversion", func() bool { return hasStat && nudge(r, &reply.Stat.Cversion) }},
		{"reply.aversion", func() bool { return hasStat && nudge(r, &reply.Stat.Aversion) }},
		{"reply.length", func() bool { return hasStat && nudge(r, &reply.Stat.DataLength) }},
		{"reply.numChildren", func() bool { return hasStat && nudge(r, &reply.Stat.NumChildren) }},
		{"reply.drop", func() bool {
			*op = history.Op{ID: op.ID, Conn: op.Conn, Call: op.Call, Request: op.Request}
			return true
		}},
		{"reply.repeat", func() bool { return m.reject(zk.FrameUnasked, op.Conn, op.Return) }},
		{"reply.swap", func() bool { return m.swap(op.Conn, &op.Seq, &op.Return) }},
	}
	// These have the most ways to go wrong.
	return append(edits, edits[0], edits[0], edits[1], edits[1], edits[1], edits[1])
}

// recode gives a reply or a step another code, and with it the body that the wire would have.
func (m *mutant) recode(op *history.Op, request *zk.Request, reply *zk.Reply) bool {
	code := pick(m.rand, codes...)
	if code == reply.Err {
		return false
	}
	*reply = zk.Reply{Op: reply.Op, Zxid: reply.Zxid, Err: code}
	if code == zk.OK && (request.Op.IsCreate() || request.Op == zk.OpSync) && reply.Op != zk.OpError {
		reply.Path = request.Path
	}
	if m.step >= 0 && code != zk.OK {
		reply.Op = zk.OpError
	}
	decide(op)
	return true
}

func (m *mutant) retype(op *history.Op, step *zk.Reply) bool {
	other := pick(m.rand, zk.OpError, zk.OpDelete, zk.OpCheck) // those without a body
	if other == step.Op || step.Err != zk.OK {
		return false
	}
	*step = zk.Reply{Op: other}
	decide(op)
	return true
}

// decide gives an op the outcome that a Recorder would.
func decide(op *history.Op) {
	r := history.NewRecorder(history.RecorderOptions{Keep: true, Now: func() time.Duration { return 0 }})
	r.Replied(r.Sent(r.Connected(history.Conn{}), &op.Request), &op.Reply)
	op.Outcome = r.History().Ops[0].Outcome
}

func (m *mutant) otherPath(path string) string {
	if len(path) < 2 {
		return "/x"
	}
	last := len(path) - 1
	return pick(m.rand, path+"x", path[:last], path[:last]+string(path[last]^1), pick(m.rand, m.Ops...).Request.Path)
}

func (m *mutant) redata(reply *zk.Reply) bool {
	data := pick(m.rand, append(slices.Clone(reply.Data), 'x'), nil, pick(m.rand, m.Ops...).Request.Data, bytes.ReplaceAll(reply.Data, []byte("1"), []byte("2")))
	changed := !bytes.Equal(data, reply.Data)
	if changed {
		reply.Data = data
	}
	return changed
}

// relist drops, repeats, alters or adds an item. Lists have no order to get wrong.
func relist[T any](r *rand.Rand, list *[]T, alter func(T) T) bool {
	items := slices.Clone(*list)
	if len(items) == 0 {
		var none T
		*list = []T{alter(none)}
		return true
	}
	switch i := r.IntN(len(items)); r.IntN(4) {
	case 0:
		items = slices.Delete(items, i, i+1)
	case 1:
		items = append(items, items[i])
	case 2:
		items = append(items, alter(items[i]))
	default:
		items[i] = alter(items[i])
	}
	*list = items
	return true
}

// reject records what the client does of a frame that it has no use for.
func (m *mutant) reject(kind zk.RejectionKind, conn int, at time.Duration) bool {
	c := &m.Conns[conn]
	m.Rejections = append(slices.Clip(m.Rejections), history.Rejection{At: at, Client: c.Client, Node: c.Node, Session: c.Session, Kind: kind})
	return true
}

// swap exchanges a frame's place with that of the next on its connection, if that one's request had been sent.
func (m *mutant) swap(conn int, seq *int, at *time.Duration) bool {
	var nextSeq *int
	var nextAt *time.Duration
	consider := func(f frame, itsConn int, itsSeq *int, itsAt *time.Duration) {
		if itsConn == conn && *itsSeq > *seq && (nextSeq == nil || *itsSeq < *nextSeq) {
			m.next, nextSeq, nextAt = f, itsSeq, itsAt
		}
	}
	for i := range m.Ops {
		consider(frame{op: &m.valid.Ops[i]}, m.Ops[i].Conn, &m.Ops[i].Seq, &m.Ops[i].Return)
	}
	for i := range m.Events {
		consider(frame{event: &m.valid.Events[i]}, m.Events[i].Conn, &m.Events[i].Seq, &m.Events[i].At)
	}
	if nextSeq == nil || m.event != nil && m.next.event != nil && m.event.Event == m.next.event.Event {
		return false
	}
	// The later frame comes no sooner than it did, so that it cannot come before its cause.
	*seq, *nextSeq, *at = *nextSeq, *seq, *nextAt
	slices.SortFunc(m.Events, func(a, b history.Event) int { return a.Seq - b.Seq })
	return true
}

func (m *mutant) eventEdits() []edit {
	if len(m.Events) == 0 {
		return nil
	}
	i := m.rand.IntN(len(m.Events))
	e, r := &m.Events[i], m.rand
	m.event = &m.valid.Events[i]
	return []edit{
		{"event.type", func() bool { return set(&e.Type, pick[zk.EventType](r, -1, 0, 1, 2, 3, 4, 1, 2, 3, 4, 5)) }},
		{"event.state", func() bool { return set(&e.State, pick(r, zk.Disconnected, zk.Expired, 5)) }},
		{"event.path", func() bool { return set(&e.Path, m.otherPath(e.Path)) }},
		{"event.zxid", func() bool { return nudge(r, &e.Zxid) }},
		{"event.drop", func() bool { m.Events = slices.Delete(m.Events, i, i+1); return true }},
		{"event.repeat", func() bool { m.repeatEvent(i); return true }},
		{"event.swap", func() bool { return m.swap(e.Conn, &e.Seq, &e.At) }},
	}
}

func (m *mutant) repeatEvent(i int) {
	m.Events = slices.Insert(m.Events, i, m.Events[i])
	for later := i + 1; later < len(m.Events); later++ {
		m.Events[later].Seq++
	}
	for id := range m.Ops {
		if m.Ops[id].Seq > m.event.Seq {
			m.Ops[id].Seq++
		}
	}
}

func (m *mutant) handshakeEdits() []edit {
	id := m.rand.IntN(len(m.Conns))
	c, r := &m.Conns[id], m.rand
	m.conn = &m.valid.Conns[id]
	return []edit{
		{"handshake.session", func() bool {
			if c.Resumed && !c.Expired {
				return m.reject(zk.SessionReplaced, id, c.Opened)
			}
			return !c.Expired && set(&c.Session, pick(r, c.Session^1<<40, pick(r, m.Conns[:id+1]...).Session))
		}},
		{"handshake.timeout", func() bool { return !c.Expired && set(&c.Timeout, pick(r, c.Timeout/2, c.Timeout*2, time.Millisecond)) }},
		{"handshake.expired", func() bool { return c.Resumed && set(&c.Expired, true) }},
		{"handshake.granted", func() bool { return set(&c.Expired, false) && set(&c.Timeout, m.Conns[0].Timeout) }},
		{"handshake.repeat", func() bool { return !c.Expired && m.reject(zk.FrameUnasked, id, c.Opened) }},
	}
}
