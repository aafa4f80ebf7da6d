package store

import (
	"errors"
	"fmt"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/zk"
)

// Change is something that watchers may hear of.
type Change struct {
	Type zk.EventType
	Path string
	// ACL must grant READ to whoever hears.
	ACL []zk.ACL
}

// Result is what a transaction did.
type Result struct {
	// Session made the request. It is zero when the leader reaped a node.
	Session zk.SessionID
	// Opened and Closed say that Session was opened (or given a new timeout), or closed.
	Opened, Closed bool
	// Reply answers the request.
	Reply zk.Reply
	// Changes are in the order in which watches fire.
	Changes []Change
}

var errMalformed = errors.New("it is malformed")

// Apply applies a committed transaction, and overwrites *out, reusing its slices.
// It fails only for a transaction that is malformed or was not prepared against
// this state, and the store must then be discarded.
func (s *Store) Apply(zxid zk.Zxid, txn []byte, out *Result) error {
	if zxid <= s.zxid {
		return fmt.Errorf("transaction %v cannot follow %v", zxid, s.zxid)
	}
	a := applier{Store: s, decoder: decoder{codec.Reader{Rest: txn}}, out: out}
	op, session, code := zk.Op(a.Int()), zk.SessionID(a.Int()), zk.Code(a.Int())
	*out = Result{
		Session: session, Changes: out.Changes[:0],
		Reply: zk.Reply{Op: op, Err: code, Zxid: zxid, Results: out.Reply.Results[:0]},
	}
	s.zxid = zxid
	var err error
	if code == zk.OK && !a.Failed {
		err = a.run(op)
	}
	if a.Failed || err == nil && len(a.Rest) > 0 {
		err = errMalformed
	}
	if err != nil {
		return fmt.Errorf("transaction %v (%v): %w", zxid, op, err)
	}
	return nil
}

// applier is the state of one call to Apply.
type applier struct {
	*Store
	decoder
	out *Result
	now int64
}

func (a *applier) run(op zk.Op) error {
	switch op {
	case opOpenSession:
		a.sessions.put(a.session())
		a.out.Opened = true
		return nil
	case zk.OpCloseSession:
		return a.closeSession(a.out.Session)
	}
	a.now = a.Int()
	reply := &a.out.Reply
	if op == zk.OpReconfig {
		a.reconfigure(reply)
		return nil
	}
	if op != zk.OpMulti {
		_, err := a.step(reply)
		return err
	}
	for len(a.Rest) > 0 {
		reply.Results = append(reply.Results, zk.Reply{})
		result := &reply.Results[len(reply.Results)-1]
		var err error
		if result.Op, err = a.step(result); err != nil {
			return err
		}
	}
	return nil
}

// step applies the next step, and returns the type that it has in a multi's reply.
func (a *applier) step(reply *zk.Reply) (zk.Op, error) {
	switch a.Int() {
	case stepCreate:
		return zk.OpCreate, a.create(reply, false)
	case stepCreateWithStat:
		return zk.OpCreate2, a.create(reply, true)
	case stepDelete:
		return zk.OpDelete, a.delete(string(a.Field()))
	case stepSetData:
		return zk.OpSetData, a.setData(reply)
	case stepSetACL:
		return zk.OpSetACL, a.setACL(reply)
	case stepCheck:
		return zk.OpCheck, nil
	case stepFailed:
		reply.Err = zk.Code(a.Int())
		return zk.OpError, nil
	}
	return zk.OpError, errMalformed
}

func misfit(path string, code zk.Code) error {
	return fmt.Errorf("it does not fit the tree: %w at %q", code, path)
}

func (a *applier) changed(typ zk.EventType, path string, n *node) {
	a.out.Changes = append(a.out.Changes, Change{Type: typ, Path: path, ACL: n.acl.entries})
}

func (a *applier) create(reply *zk.Reply, withStat bool) error {
	path, data := string(a.Field()), a.Field()
	n := node{
		acl: a.acls.intern(a.Field()), kind: a.kind(), owner: a.Int(),
		czxid: a.zxid, mzxid: a.zxid, pzxid: a.zxid, ctime: a.now, mtime: a.now,
	}
	if a.Failed || n.acl == nil || !validPath(path) || path == "/" {
		return errMalformed
	}
	parentPath, name := splitPath(path)
	parent := a.tree.find(parentPath)
	switch {
	case parent == none:
		return misfit(parentPath, zk.ErrNoNode)
	case a.tree.at(parent).kind == ephemeral:
		return misfit(path, zk.ErrNoChildrenForEphemerals)
	case a.tree.child(parent, name) != none:
		return misfit(path, zk.ErrNodeExists)
	case n.kind == ephemeral && a.sessions.byID[zk.SessionID(n.owner)] == nil:
		return misfit(path, zk.ErrSessionExpired)
	}
	n.setBlob(name, data)
	at := a.insert(parent, len(path), &n)
	p := a.tree.edit(parent)
	p.creates++
	p.pzxid = a.zxid
	if reply.Path = path; withStat {
		reply.Stat = n.stat()
	}
	a.changed(zk.NodeCreated, path, &n)
	a.changed(zk.NodeChildrenChanged, parentPath, p)
	a.startUsage(at, parentPath, name)
	a.addUsage(path, 1, len(data))
	return nil
}

func (a *applier) delete(path string) error {
	at := a.tree.find(path)
	if at == none || at == root || isSystemPath(path) {
		return misfit(path, zk.ErrNoNode)
	}
	n := *a.tree.at(at)
	if n.children > 0 {
		return misfit(path, zk.ErrNotEmpty)
	}
	a.remove(at, len(path))
	p := a.tree.edit(n.parent)
	p.pzxid = a.zxid
	parentPath, _ := splitPath(path)
	a.changed(zk.NodeDeleted, path, &n)
	a.changed(zk.NodeChildrenChanged, parentPath, p)
	a.addUsage(path, -1, -n.dataLength())
	return nil
}

func (a *applier) setData(reply *zk.Reply) error {
	path, data := string(a.Field()), a.Field()
	at := a.tree.find(path)
	if at == none {
		return misfit(path, zk.ErrNoNode)
	}
	growth := len(data) - a.tree.at(at).dataLength()
	n := a.replaceData(at, data)
	n.version, n.mzxid, n.mtime = nextVersion(n.version), a.zxid, a.now
	reply.Stat = n.stat()
	a.changed(zk.NodeDataChanged, path, n)
	a.addUsage(path, 0, growth)
	return nil
}

func (a *applier) setACL(reply *zk.Reply) error {
	path, acl := string(a.Field()), a.acls.intern(a.Field())
	if acl == nil {
		return errMalformed
	}
	at := a.tree.find(path)
	if at == none {
		return misfit(path, zk.ErrNoNode)
	}
	n := a.tree.edit(at)
	a.acls.release(n.acl)
	n.acl, n.aversion = acl, nextVersion(n.aversion)
	reply.Stat = a.stat(at)
	return nil
}

// closeSession finds the ephemerals itself. Listing them in the transaction would let it grow without bound.
func (a *applier) closeSession(id zk.SessionID) error {
	if a.sessions.byID[id] == nil {
		return fmt.Errorf("session %v is not open", id)
	}
	for _, path := range a.Ephemerals(id) {
		if err := a.delete(path); err != nil {
			return err
		}
	}
	must.Hold(len(a.sessions.byID[id].ephemerals) == 0, "a session's nodes end with it")
	a.sessions.remove(id)
	a.out.Closed = true
	return nil
}
