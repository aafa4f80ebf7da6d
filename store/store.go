// Package store is the replicated state of a zabd node: the znode tree and the
// sessions, and the transactions that change them.
//
// A leader turns each write into a transaction with a Pending, every server
// applies the committed ones with Store.Apply, and a View and a Loader carry the
// whole state as a snapshot. The package is pure and deterministic. Only a View
// may be used from another goroutine.
package store

import (
	"time"

	"github.com/zabotage/zabotage/zk"
)

// Options are a server's own settings. They decide which requests a leader
// accepts and what a read may see, but never how a transaction applies.
type Options struct {
	// ExtendedTypes allows TTL nodes.
	ExtendedTypes bool
	// EnforceQuota refuses writes that pass a hard quota.
	EnforceQuota bool
	// SkipACL grants everyone every permission.
	SkipACL bool
	// Config is the data of /zookeeper/config. It is not part of a snapshot.
	Config string
	// MaxACLBytes is how much the "auth" entries of one request may grow when they
	// are replaced by the caller's identities. Zero means 1 MiB.
	MaxACLBytes int
	// SASL and X509 allow ACLs with the schemes "sasl" and "x509".
	SASL, X509 bool
}

// Caller is who sent a request.
type Caller struct {
	Session zk.SessionID
	// Identities have the schemes "ip", "digest", "sasl", "x509" and "super".
	Identities []zk.Identity
}

// Session is the replicated part of a client's session.
type Session struct {
	ID      zk.SessionID
	Timeout time.Duration
	// Secret is what the server needs to check the session's password.
	Secret [32]byte
}

// Counts measures a store.
type Counts struct {
	// Nodes includes the four system nodes.
	Nodes, Ephemerals, Sessions int
	// DataBytes adds up every node's path and data.
	DataBytes int64
}

// Store is the state after some transaction.
type Store struct {
	options    Options
	zxid       zk.Zxid
	tree       tree
	acls       aclTable
	sessions   sessionTable
	dataBytes  int64
	ephemerals int
	// reapable holds the container and TTL nodes.
	reapable map[slot]struct{}
	// quotas and config are where /zookeeper/quota and /zookeeper/config lie.
	quotas, config slot
}

const (
	systemPath = "/zookeeper"
	quotaPath  = "/zookeeper/quota"
	configPath = "/zookeeper/config"
)

func isSystemPath(path string) bool {
	return path == "/" || path == systemPath || path == quotaPath || path == configPath
}

// New returns a store that holds only the system nodes.
func New(options Options) *Store {
	s := newEmpty(options)
	add := func(parent slot, path string, acl []zk.ACL) slot {
		_, name := splitPath(path)
		n := node{acl: s.acls.intern(appendACL(nil, acl))}
		n.setBlob(name, []byte{})
		return s.insert(parent, len(path), &n)
	}
	system := add(add(none, "/", openACL), systemPath, openACL)
	s.quotas = add(system, quotaPath, openACL)
	s.config = add(system, configPath, []zk.ACL{{Perms: zk.PermRead, Scheme: "world", ID: "anyone"}})
	s.tree.edit(s.config).aversion = -1
	return s
}

func newEmpty(options Options) *Store {
	if options.MaxACLBytes == 0 {
		options.MaxACLBytes = 1 << 20
	}
	return &Store{
		options:  options,
		tree:     newTree(0),
		acls:     aclTable{},
		sessions: sessionTable{byID: map[zk.SessionID]*sessionEntry{}},
		reapable: map[slot]struct{}{},
	}
}

// Zxid is that of the last transaction applied.
func (s *Store) Zxid() zk.Zxid { return s.zxid }

// Counts returns the store's size.
func (s *Store) Counts() Counts {
	return Counts{Nodes: s.tree.count, Ephemerals: s.ephemerals, Sessions: len(s.sessions.list), DataBytes: s.dataBytes}
}

// insert adds a node to the tree and to the lists for its kind. An ephemeral's session must exist.
func (s *Store) insert(parent slot, pathLength int, n *node) slot {
	at := s.tree.insert(parent, n)
	s.dataBytes += int64(pathLength + n.dataLength())
	switch n.kind {
	case ephemeral:
		s.sessions.byID[zk.SessionID(n.owner)].own(at)
		s.ephemerals++
	case container, expiring:
		s.reapable[at] = struct{}{}
	}
	return at
}

// remove undoes insert, for a node without children.
func (s *Store) remove(at slot, pathLength int) {
	n := s.tree.at(at)
	s.dataBytes -= int64(pathLength + n.dataLength())
	switch n.kind {
	case ephemeral:
		delete(s.sessions.byID[zk.SessionID(n.owner)].ephemerals, at)
		s.ephemerals--
	case container, expiring:
		delete(s.reapable, at)
	}
	s.acls.release(n.acl)
	s.tree.remove(at)
}

// replaceData changes a node's data and nothing else about it.
func (s *Store) replaceData(at slot, data []byte) *node {
	n := s.tree.edit(at)
	s.dataBytes += int64(len(data) - n.dataLength())
	n.setBlob(n.name(), data)
	return n
}
