package checker

import (
	"math"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// endOfTime is above every zxid.
const endOfTime = zk.Zxid(math.MaxInt64)

// state is all that the model holds for a path at one point. It is zero if no node is there.
type state struct {
	czxid, mzxid, pzxid zk.Zxid
	owner               *session
	writer              *zk.Request // holds the data
	acl                 *[]zk.ACL
	aclSet              zk.Zxid
	written             time.Duration // when the last write of the data was sent
	ttl                 int64         // milliseconds, or forever, or whileUsed
	names               uint64        // the sum of the children's hashes
	version, aversion   int32
	created, children   int32 // children ever made, and children now
	exists              bool
}

// The values of state.ttl for a node that is not a TTL node.
const (
	forever   = 0
	whileUsed = -1 // a container
)

func (s *state) data() []byte {
	if s.writer == nil {
		return nil
	}
	return s.writer.Data
}

func (s *state) stat() zk.Stat {
	stat := zk.Stat{
		Czxid: s.czxid, Mzxid: s.mzxid, Pzxid: s.pzxid, Version: s.version, Aversion: s.aversion,
		Cversion: 2*s.created - s.children, NumChildren: s.children, DataLength: int32(len(s.data())),
	}
	if s.owner != nil {
		stat.EphemeralOwner = s.owner.id
	}
	return stat
}

// node is a path that the history mentions, whether or not anything is there.
type node struct {
	state
	path, name string
	hash       uint64 // of name
	id         int
	// parent is nil for the root and for a malformed path. top is the root's child above this node.
	parent, top *node
	// horizon, on a top node, is the zxid from which nothing below it is replayed. Zero if it is never judged.
	horizon zk.Zxid
	excuses int

	// live is the children that exist, in no order. The places are this node's in such lists.
	live                    []*node
	placeInLive, placeOwned int
	everChildren            []*node

	// writers are the hidden transactions that could change this node, and
	// namers those that could change a sequential child whose name is not known.
	writers, namers []writer
	reaper          *candidate
	// guarded is set if the node may ever be unreadable to some client.
	guarded bool

	// sightings are the steps whose reply settles this node, and listings those that name its children.
	sightings []sighting
	listings  []int32
	// changes index the trail, once the search is over.
	changes []int32
	// watched is scratch space for the connection whose watches are being checked.
	watched *watched
}

// sighting is a step after which a node's state is known. stat is nil if the reply had none.
type sighting struct {
	step int32
	stat *zk.Stat
}

// session is a session as the model sees it. It is also a node outside the tree,
// so that the search can undo and blame it like one: live holds its ephemerals,
// and version the last of its unanswered writes that was applied, or ended.
type session struct {
	node
	id zk.SessionID
}

const ended = math.MaxInt32

// change is one entry of the trail: enough to undo it, and to say which event it fires.
type change struct {
	node   *node
	before state
	step   int32
	op     int32
	event  zk.EventType // zero if it fires none
}

// tree is the model: nodes, sessions, and the trail of changes that led to them.
type tree struct {
	root     *node
	nodes    map[string]*node
	sessions map[zk.SessionID]*session
	trail    []change
	count    int
	// judged, if not nil, holds the only top nodes that are.
	judged map[string]bool
}

// longestPath keeps the work on a path's ancestors, which is quadratic, small. Longer paths are not judged.
const longestPath = 1 << 14

// systemName is the top-level node under which servers keep their own affairs.
const systemName = "zookeeper"

func newTree(header *history.Header) tree {
	t := tree{nodes: map[string]*node{}, sessions: map[zk.SessionID]*session{}}
	open := new(zk.OpenACL())
	t.root = &node{path: "/", horizon: endOfTime}
	t.root.top = t.root
	t.nodes["/"] = t.root
	if header.Claimed(history.SharedTree) {
		t.root.horizon, t.judged = 0, map[string]bool{}
		for _, workload := range header.Workloads {
			t.judged[topOf(workload.Root)] = true
		}
	}
	system := t.node("/" + systemName)
	system.horizon = 0
	t.root.state = state{exists: true, acl: open, children: 1, names: system.hash}
	system.assign(state{exists: true, acl: open})
	return t
}

// node returns the model's node for a path, making an empty one if need be.
func (t *tree) node(path string) *node {
	if n := t.nodes[path]; n != nil {
		return n
	}
	t.count++
	n := &node{path: path, id: t.count, horizon: endOfTime}
	n.top = n
	t.nodes[path] = n
	switch {
	case path == "" || len(path) > longestPath:
		n.horizon = 0
	case wellFormed(path):
		var dir string
		dir, n.name = splitPath(path)
		n.parent, n.hash = t.node(dir), xxhash.Sum64String(n.name)
		n.parent.everChildren = append(n.parent.everChildren, n)
		if n.parent != t.root {
			n.top = n.parent.top
		} else if t.judged != nil && !t.judged[n.name] {
			n.horizon = 0
		}
	}
	return n
}

func (t *tree) session(id zk.SessionID) *session {
	s := t.sessions[id]
	if s == nil {
		t.count++
		s = &session{id: id, node: node{id: t.count, top: t.root}}
		t.sessions[id] = s
	}
	return s
}

// splitPath cuts a path that has a slash at its last one.
func splitPath(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 1)], path[i+1:]
}

func joinPath(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// wellFormed reports whether a path could name a node other than the root.
func wellFormed(path string) bool {
	if !strings.HasPrefix(path, "/") {
		return false
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return !strings.ContainsFunc(path, func(r rune) bool {
		return r < 0x20 || r >= 0x7f && r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0
	})
}

// assign gives a node a state, and keeps the lists of what exists in step with it.
func (n *node) assign(s state) {
	if n.owner != s.owner {
		if n.owner != nil {
			last := removeAt(&n.owner.live, n.placeOwned)
			last.placeOwned = n.placeOwned
		}
		if s.owner != nil {
			n.placeOwned, s.owner.live = len(s.owner.live), append(s.owner.live, n)
		}
	}
	switch {
	case n.exists && !s.exists:
		last := removeAt(&n.parent.live, n.placeInLive)
		last.placeInLive = n.placeInLive
	case !n.exists && s.exists:
		n.placeInLive, n.parent.live = len(n.parent.live), append(n.parent.live, n)
	}
	n.state = s
}

// removeAt fills place i with the list's last node, and returns that node.
func removeAt(list *[]*node, i int) *node {
	last := (*list)[len(*list)-1]
	(*list)[i] = last
	*list = (*list)[:len(*list)-1]
	return last
}

// undoTo takes back changes until the trail has the given length.
func (t *tree) undoTo(length int) {
	for i := len(t.trail) - 1; i >= length; i-- {
		t.trail[i].node.assign(t.trail[i].before)
	}
	t.trail = t.trail[:length]
}
