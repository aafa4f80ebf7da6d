package store

import (
	"slices"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/zk"
)

// Pending is a leader's view: the store, plus the transactions that it has
// proposed and not yet applied. Its methods that take dst append one encoded
// transaction, which must be the next that the store applies after those before.
type Pending struct {
	store    *Store
	nodes    map[string]shadow
	sessions map[zk.SessionID]shadowSession
	// created holds the paths of the ephemerals in nodes, by session.
	created map[zk.SessionID]map[string]struct{}
	// expiries lists what is in nodes and sessions, in the order proposed.
	expiries []expiry
	expired  int

	// These belong to the transaction being prepared.
	zxid      zk.Zxid
	now       int64
	aclBudget int
	inMulti   bool
	undo      []undo
	scratch   []byte
}

// shadow is as much of a node as decides whether a write is allowed.
type shadow struct {
	// zxid last changed it, and is zero for one read from the tree.
	zxid                                 zk.Zxid
	acl                                  []zk.ACL
	owner, mtime                         int64
	version, aversion, creates, children int32
	dataLength                           int32
	kind                                 kind
	exists                               bool
}

type shadowSession struct {
	Session
	zxid zk.Zxid
	open bool
}

// expiry names a node or, if path is empty, a session.
type expiry struct {
	zxid    zk.Zxid
	path    string
	session zk.SessionID
}

type undo struct {
	path   string
	before shadow
}

// NewPending returns an overlay for a leader that has applied its whole log.
func (s *Store) NewPending() *Pending {
	return &Pending{
		store: s, nodes: map[string]shadow{}, sessions: map[zk.SessionID]shadowSession{},
		created: map[zk.SessionID]map[string]struct{}{},
	}
}

// Applied forgets what the store now holds itself. Call it after each Apply.
func (p *Pending) Applied(zxid zk.Zxid) {
	for ; p.expired < len(p.expiries) && p.expiries[p.expired].zxid <= zxid; p.expired++ {
		switch e := p.expiries[p.expired]; {
		case e.path != "":
			if p.nodes[e.path].zxid <= zxid {
				p.replace(e.path, shadow{})
			}
		case p.sessions[e.session].zxid <= zxid:
			delete(p.sessions, e.session)
		}
	}
	if p.expired > len(p.expiries)/2 {
		p.expiries, p.expired = slices.Delete(p.expiries, 0, p.expired), 0
	}
	must.Hold(len(p.expiries) > 0 || len(p.nodes)+len(p.sessions)+len(p.created) == 0, "once all is applied, nothing is pending")
}

// peek returns the node at path as it will be once everything proposed is applied.
func (p *Pending) peek(path string) shadow {
	if n, ok := p.nodes[path]; ok {
		return n
	}
	at := p.store.tree.find(path)
	if at == none {
		return shadow{}
	}
	return shadowOf(p.store.tree.at(at))
}

func shadowOf(n *node) shadow {
	return shadow{
		exists: true, acl: n.acl.entries, kind: n.kind, owner: n.owner, mtime: n.mtime, dataLength: int32(n.dataLength()),
		version: n.version, aversion: n.aversion, creates: n.creates, children: n.children,
	}
}

// put records the current transaction's change to a node.
func (p *Pending) put(path string, n shadow) {
	if p.inMulti {
		p.undo = append(p.undo, undo{path, p.nodes[path]})
	}
	must.Hold(p.zxid > p.store.zxid, "a change is pending until its own transaction is applied")
	n.zxid = p.zxid
	p.replace(path, n)
	p.expiries = append(p.expiries, expiry{zxid: p.zxid, path: path})
}

// replace sets an entry of nodes, or drops it if n has no zxid, and keeps created in step.
func (p *Pending) replace(path string, n shadow) {
	if len(p.created) > 0 {
		if old := p.nodes[path]; old.kind == ephemeral {
			owner := zk.SessionID(old.owner)
			if delete(p.created[owner], path); len(p.created[owner]) == 0 {
				delete(p.created, owner)
			}
		}
	}
	if n.zxid == 0 {
		delete(p.nodes, path)
		return
	}
	p.nodes[path] = n
	if n.kind == ephemeral {
		owner := zk.SessionID(n.owner)
		if p.created[owner] == nil {
			p.created[owner] = map[string]struct{}{}
		}
		p.created[owner][path] = struct{}{}
	}
}

func (p *Pending) rollBack() {
	for _, u := range slices.Backward(p.undo) {
		p.replace(u.path, u.before)
	}
}

// remove records the deletion of a node that exists.
func (p *Pending) remove(path string) {
	parentPath, _ := splitPath(path)
	parent := p.peek(parentPath)
	parent.children--
	p.put(parentPath, parent)
	p.put(path, shadow{})
}

// Session returns a session that is open, or will be. It returns false once the close is proposed.
func (p *Pending) Session(id zk.SessionID) (Session, bool) {
	if s, ok := p.sessions[id]; ok {
		return s.Session, s.open
	}
	return p.store.Session(id)
}

func (p *Pending) isOpen(id zk.SessionID) bool {
	_, open := p.Session(id)
	return open
}

func (p *Pending) putSession(s shadowSession) {
	p.sessions[s.ID] = s
	p.expiries = append(p.expiries, expiry{zxid: s.zxid, session: s.ID})
}

// OpenSession appends the transaction that opens s or, if it is open, replaces its timeout and secret.
func (p *Pending) OpenSession(dst []byte, zxid zk.Zxid, s Session) []byte {
	p.putSession(shadowSession{Session: s, zxid: zxid, open: true})
	return appendSession(appendHeader(dst, opOpenSession, s.ID, zk.OK), &s)
}

func (p *Pending) closeSession(id zk.SessionID) {
	paths := p.store.Ephemerals(id)
	for path := range p.created[id] {
		paths = append(paths, path) // in any order, since the overlay ends the same
	}
	for _, path := range paths {
		if n := p.peek(path); n.kind == ephemeral && n.owner == int64(id) {
			p.remove(path)
		}
	}
	// Looking through many would make a mass expiry quadratic.
	if len(p.nodes) <= 64 {
		for _, n := range p.nodes {
			must.Hold(n.kind != ephemeral || n.owner != int64(id), "a close takes the session's pending nodes too")
		}
	}
	p.putSession(shadowSession{Session: Session{ID: id}, zxid: p.zxid})
}

// spent reports whether the leader should delete a node.
func (n shadow) spent(now int64) bool {
	return n.children == 0 && (n.kind == container && n.creates != 0 || n.kind == expiring && now-n.mtime > n.owner)
}

// Reapable lists, sorted, the containers that have lost their last child and the
// childless TTL nodes that have outlived their TTL. now is in Unix milliseconds.
func (p *Pending) Reapable(now int64) []string {
	var paths []string
	for at := range p.store.reapable {
		if shadowOf(p.store.tree.at(at)).spent(now) {
			paths = append(paths, p.store.tree.path(at))
		}
	}
	slices.Sort(paths)
	return paths
}

// Reap appends the deletion of a node that Reapable listed. If a proposal has
// since deleted or revived the node, it returns dst and false, and zxid is not used.
func (p *Pending) Reap(dst []byte, zxid zk.Zxid, now int64, path string) ([]byte, bool) {
	if !p.peek(path).spent(now) {
		return dst, false
	}
	p.zxid = zxid
	p.remove(path)
	return codec.AppendField(codec.AppendInts(appendHeader(dst, opReap, 0, zk.OK), now, stepDelete), path), true
}
