package checker

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// story writes a history by playing a naive, correct server that keeps a copy
// of its tree for every zxid. A test makes it misbehave by editing what it said.
type story struct {
	history.History
	ops      []*history.Op
	now      time.Duration
	arrivals int
	zxid     zk.Zxid
	trees    map[zk.Zxid]naiveTree
	sessions zk.SessionID
}

type naiveNode struct {
	data    []byte
	acl     []zk.ACL
	stat    zk.Stat
	created int
}

type naiveTree map[string]naiveNode

const testTick = 100 * time.Millisecond

func newStory(claims ...string) *story {
	s := &story{zxid: zk.MakeZxid(1, 0)}
	s.Header = history.Header{Nodes: 2, Tick: testTick, Simulated: true, Claims: append(claims, history.ExactZxids), Workloads: []history.Workload{{Kind: "test", Root: "/a"}}}
	s.trees = map[zk.Zxid]naiveTree{s.zxid: {"/": {stat: zk.Stat{Cversion: -1, NumChildren: 1}}, "/zookeeper": {}}}
	return s
}

func (s *story) tick() time.Duration { s.now += time.Millisecond; return s.now }

// commit takes the next zxid, and keeps the change only if it succeeds.
func (s *story) commit(change func(naiveTree) bool) {
	before := s.trees[s.zxid]
	after := maps.Clone(before)
	s.zxid++
	if s.trees[s.zxid] = after; !change(after) {
		s.trees[s.zxid] = before
	}
}

// elect starts a new epoch from the tree as it was at some zxid.
func (s *story) elect(from zk.Zxid) {
	s.zxid = zk.MakeZxid(s.zxid.Epoch()+1, 0)
	s.trees[s.zxid] = s.trees[from]
}

func (s *story) fault(kind string, lasts time.Duration) {
	s.Faults = append(s.Faults, history.Fault{Kind: kind, Start: s.now, End: s.now + lasts, TookEffect: true})
}

// actor is one connection. If frozen is set, its server has stopped at that zxid.
type actor struct {
	*story
	conn   int
	frozen zk.Zxid
}

func (s *story) connect(node int) *actor {
	s.sessions++
	s.commit(func(naiveTree) bool { return true })
	return s.handshake(history.Conn{Node: node, Session: s.sessions})
}

func (s *story) handshake(c history.Conn) *actor {
	c.ID, c.Client.ID, c.Timeout, c.Dialled, c.Opened = len(s.Conns), int(c.Session), 10*testTick, s.tick(), s.tick()
	s.Conns = append(s.Conns, c)
	return &actor{story: s, conn: c.ID}
}

func (a *actor) session() zk.SessionID { return a.Conns[a.conn].Session }

func (a *actor) lastSeen() (last zk.Zxid) {
	for _, op := range a.ops {
		if a.Conns[op.Conn].Session == a.session() {
			last = max(last, op.Reply.Zxid)
		}
	}
	return last
}

func (a *actor) resume(node int) *actor {
	return a.handshake(history.Conn{Node: node, Session: a.session(), Resumed: true, LastZxid: a.lastSeen()})
}

func (a *actor) toldExpired() {
	a.handshake(history.Conn{Node: 1, Session: a.session(), Resumed: true, Expired: true})
}

func (a *actor) expire() {
	a.commit(func(t naiveTree) bool { t.endSession(a.session(), a.zxid); return true })
}

func (a *actor) hangUp() { a.Conns[a.conn].Closed = a.tick() }

func (a *actor) freeze() { a.frozen = a.zxid }

func (a *actor) send(r zk.Request) *history.Op {
	op := &history.Op{ID: len(a.ops), Conn: a.conn, Call: a.tick(), Request: r}
	a.ops = append(a.ops, op)
	return op
}

// run carries out a request, whether or not its client will hear of that.
func (a *actor) run(op *history.Op) (reply zk.Reply) {
	if at := a.zxid; !op.Request.Op.IsWrite() {
		if a.frozen != 0 {
			at = a.frozen
		}
		reply = a.trees[at].read(op.Request)
		reply.Zxid = at
		return reply
	}
	a.commit(func(t naiveTree) bool {
		reply = t.write(op.Request, a.session(), a.zxid)
		return !refused(reply)
	})
	reply.Zxid = a.zxid
	return reply
}

func refused(r zk.Reply) bool {
	return r.Err != zk.OK || len(r.Results) > 0 && r.Results[0].Op == zk.OpError
}

func (a *actor) answer(op *history.Op, reply zk.Reply) *history.Op {
	a.arrivals++
	op.Return, op.Seq, op.Reply, op.Outcome = a.tick(), a.arrivals, reply, history.OK
	if op.Reply.Op = op.Request.Op; refused(reply) {
		op.Outcome = history.Failed
	}
	return op
}

func (a *actor) do(r zk.Request) *history.Op {
	op := a.send(r)
	return a.answer(op, a.run(op))
}

// refuse answers a write with an error, whatever the tree holds.
func (a *actor) refuse(r zk.Request, code zk.Code) *history.Op {
	op := a.send(r)
	a.commit(func(naiveTree) bool { return false })
	return a.answer(op, zk.Reply{Err: code, Zxid: a.zxid})
}

func (a *actor) hears(event zk.EventType, path string) *history.Event {
	a.arrivals++
	a.Events = append(a.Events, history.Event{Conn: a.conn, At: a.tick(), Seq: a.arrivals, Event: zk.Event{Type: event, State: zk.SyncConnected, Path: path, Zxid: zk.NoZxid}})
	return &a.Events[len(a.Events)-1]
}

// readBack ends a story as a run ends, with enough work done for it to count.
func (s *story) readBack(each func(*actor)) {
	worker := s.connect(1)
	for range fewestOperations {
		worker.do(exists("/"))
	}
	for node := 1; node <= s.Header.Nodes; node++ {
		a := s.connect(node)
		a.Conns[a.conn].Client = history.Client{Workload: history.Harness, Final: true}
		a.do(multi())
		if each != nil {
			each(a)
		}
		for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
			if a.do(get(queue[0])).Reply.Stat.NumChildren > 0 {
				for _, name := range a.do(list(queue[0])).Reply.Children {
					if name != "zookeeper" {
						queue = append(queue, path.Join(queue[0], name))
					}
				}
			}
		}
	}
	s.Complete = true
}

func (s *story) history() *history.History {
	if !s.Complete {
		s.readBack(nil)
	}
	h := s.History
	for _, op := range s.ops {
		h.Ops = append(h.Ops, *op)
	}
	h.End = s.now
	return &h
}

func (t naiveTree) children(dir string) (names []string) {
	for p := range t {
		if p != "/" && path.Dir(p) == dir {
			names = append(names, path.Base(p))
		}
	}
	slices.Sort(names)
	return names
}

func (t naiveTree) read(r zk.Request) zk.Reply {
	n, found := t[r.Path]
	switch {
	case !model.IsRead(r.Op):
		return zk.Reply{Path: r.Path}
	case !found:
		return zk.Reply{Err: zk.ErrNoNode}
	case r.Op == zk.OpGetData:
		return zk.Reply{Data: n.data, Stat: n.stat}
	case r.Op == zk.OpGetChildren2:
		return zk.Reply{Children: t.children(r.Path), Stat: n.stat}
	case r.Op == zk.OpGetACL:
		return zk.Reply{ACL: n.acl, Stat: n.stat}
	}
	return zk.Reply{Stat: n.stat}
}

func (t naiveTree) write(r zk.Request, session zk.SessionID, z zk.Zxid) zk.Reply {
	n, found := t[r.Path]
	switch {
	case r.Op == zk.OpCloseSession:
		t.endSession(session, z)
	case r.Op == zk.OpMulti:
		return t.multi(r, session, z)
	case r.Op.IsCreate():
		return t.create(r, session, z)
	case !found:
		return zk.Reply{Err: zk.ErrNoNode}
	case r.Version != zk.AnyVersion && r.Version != n.stat.Version:
		return zk.Reply{Err: zk.ErrBadVersion}
	case r.Op == zk.OpDelete && n.stat.NumChildren > 0:
		return zk.Reply{Err: zk.ErrNotEmpty}
	case r.Op == zk.OpDelete:
		t.remove(r.Path, z)
	case r.Op == zk.OpSetACL:
		n.acl, n.stat.Aversion = r.ACL, n.stat.Aversion+1
		t[r.Path] = n
		return zk.Reply{Stat: n.stat}
	case r.Op == zk.OpSetData:
		n.data, n.stat.Mzxid, n.stat.Version, n.stat.DataLength = r.Data, z, n.stat.Version+1, int32(len(r.Data))
		t[r.Path] = n
		return zk.Reply{Stat: n.stat}
	}
	return zk.Reply{}
}

func (t naiveTree) multi(r zk.Request, session zk.SessionID, z zk.Zxid) (reply zk.Reply) {
	for i, part := range r.Ops {
		result := t.write(part, session, z)
		if result.Op = part.Op; result.Err != zk.OK {
			reply.Results = slices.Repeat([]zk.Reply{{Op: zk.OpError}}, len(r.Ops))
			reply.Results[i].Err = result.Err
			for i++; i < len(r.Ops); i++ {
				reply.Results[i].Err = zk.ErrRuntimeInconsistency
			}
			return reply
		}
		reply.Results = append(reply.Results, result)
	}
	return reply
}

func (t naiveTree) create(r zk.Request, session zk.SessionID, z zk.Zxid) zk.Reply {
	dir := path.Dir(r.Path)
	parent, found := t[dir]
	if r.Mode.IsSequential() {
		r.Path += fmt.Sprintf("%010d", parent.created)
	}
	switch _, taken := t[r.Path]; {
	case !found:
		return zk.Reply{Err: zk.ErrNoNode}
	case taken:
		return zk.Reply{Err: zk.ErrNodeExists}
	case parent.stat.EphemeralOwner != 0:
		return zk.Reply{Err: zk.ErrNoChildrenForEphemerals}
	}
	n := naiveNode{data: r.Data, acl: r.ACL, stat: zk.Stat{Czxid: z, Mzxid: z, Pzxid: z, DataLength: int32(len(r.Data))}}
	if r.Mode.IsEphemeral() {
		n.stat.EphemeralOwner = session
	}
	parent.created++
	parent.stat.Pzxid, parent.stat.Cversion, parent.stat.NumChildren = z, parent.stat.Cversion+1, parent.stat.NumChildren+1
	t[dir], t[r.Path] = parent, n
	return zk.Reply{Path: r.Path, Stat: n.stat}
}

func (t naiveTree) remove(p string, z zk.Zxid) {
	parent := t[path.Dir(p)]
	parent.stat.Pzxid, parent.stat.Cversion, parent.stat.NumChildren = z, parent.stat.Cversion+1, parent.stat.NumChildren-1
	t[path.Dir(p)] = parent
	delete(t, p)
}

func (t naiveTree) endSession(session zk.SessionID, z zk.Zxid) {
	for p, n := range t {
		if n.stat.EphemeralOwner == session {
			t.remove(p, z)
		}
	}
}

func create(path, data string, mode zk.CreateMode) zk.Request {
	return zk.Request{Op: zk.OpCreate2, Path: path, Data: []byte(data), Mode: mode, ACL: zk.OpenACL()}
}

func swap(path, data string, version int32) zk.Request {
	return zk.Request{Op: zk.OpSetData, Path: path, Data: []byte(data), Version: version}
}

func set(path, data string) zk.Request { return swap(path, data, zk.AnyVersion) }
func get(path string) zk.Request       { return zk.Request{Op: zk.OpGetData, Path: path} }
func exists(path string) zk.Request    { return zk.Request{Op: zk.OpExists, Path: path} }
func list(path string) zk.Request      { return zk.Request{Op: zk.OpGetChildren2, Path: path} }
func remove(path string) zk.Request {
	return zk.Request{Op: zk.OpDelete, Path: path, Version: zk.AnyVersion}
}
func watching(r zk.Request) zk.Request { r.Watch = true; return r }

func multi(parts ...zk.Request) zk.Request { return zk.Request{Op: zk.OpMulti, Ops: parts} }

func addWatch(path string, kind zk.WatchKind) zk.Request {
	return zk.Request{Op: zk.OpAddWatch, Path: path, Kind: kind}
}

func restore(watches zk.WatchSet) zk.Request {
	return zk.Request{Op: zk.OpSetWatches2, Watches: &watches}
}

// restrict leaves a node to one user, but for the right to change that.
func restrict(path string) zk.Request {
	return zk.Request{Op: zk.OpSetACL, Path: path, Version: zk.AnyVersion, ACL: []zk.ACL{
		{Perms: zk.PermAll, Scheme: "digest", ID: "ann:hash"}, {Perms: zk.PermAdmin, Scheme: "world", ID: "anyone"},
	}}
}

var (
	syncUp  = zk.Request{Op: zk.OpSync, Path: "/"}
	ping    = zk.Request{Op: zk.OpPing}
	closing = zk.Request{Op: zk.OpCloseSession}
	beAnn   = zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte("ann:hash")}
)
