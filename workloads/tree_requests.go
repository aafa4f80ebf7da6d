package workloads

import (
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/zk"
)

// treeNodes are the names that the clients of the tree workload share in each subtree.
var treeNodes = []string{"/a", "/b", "/c", "/a/x", "/a/y", "/b/x", "/a/x/z"}

var (
	alice, bob = client.Digest("alice", "a"), client.Digest("bob", "b")
	// The last identity has Alice's name and the wrong password.
	identities = [][]client.Credential{{alice}, {bob}, {alice, bob}, nil, {client.Digest("alice", "wrong")}}

	// treeACLs between them withhold each permission from someone, and leave someone able to change them.
	treeACLs = [][]zk.ACL{
		{AuditorACL(), client.DigestACL(zk.PermAll, "alice", "a")},
		{AuditorACL(), client.DigestACL(zk.PermAll, "alice", "a"), anyone(zk.PermRead)},
		{AuditorACL(), client.DigestACL(zk.PermAll, "bob", "b"), client.DigestACL(zk.PermRead|zk.PermWrite, "alice", "a")},
		{AuditorACL(), client.DigestACL(zk.PermAdmin, "bob", "b"), anyone(zk.PermRead | zk.PermCreate)},
		{AuditorACL(), anyone(zk.PermAll &^ zk.PermRead)},
		{AuditorACL(), anyone(zk.PermAll &^ zk.PermWrite &^ zk.PermCreate)},
		{AuditorACL(), {Perms: zk.PermAll, Scheme: "auth"}},
	}
)

func anyone(perms zk.Perm) zk.ACL { return zk.ACL{Perms: perms, Scheme: "world", ID: "anyone"} }

func (c *treeClient) draw() zk.Request {
	switch roll := c.Rand.IntN(100); {
	case roll < 40:
		return c.read()
	case roll < 50:
		return c.transaction()
	case roll < 58 && c.orderedACLs:
		node := c.node(true)
		return zk.Request{Op: zk.OpSetACL, Path: node, ACL: c.acl(), Version: c.version(c.seen[node].Aversion)}
	case roll < 60:
		return c.malformed()
	default:
		return c.write(false)
	}
}

// node draws a path, which more often than not exists, or does not, as wanted.
func (c *treeClient) node(existing bool) string {
	if existing && len(c.numbered) > 0 && c.oneIn(4) {
		if node := pick(c.Worker, c.numbered); strings.HasPrefix(node, c.subtree+"/") {
			return node
		}
	}
	var node string
	for range 3 {
		node = c.subtree + pick(c.Worker, treeNodes)
		if _, seen := c.seen[node]; seen == existing {
			break
		}
	}
	return node
}

// version is any, the one last seen, or one beside that.
func (c *treeClient) version(seen int32) int32 {
	return pick(c.Worker, []int32{zk.AnyVersion, zk.AnyVersion, zk.AnyVersion, seen, seen, seen + 1, 0})
}

func (c *treeClient) acl() []zk.ACL {
	if c.oneIn(2) {
		return zk.OpenACL()
	}
	return pick(c.Worker, treeACLs)
}

var treeReads = []zk.Op{
	zk.OpGetData, zk.OpGetData, zk.OpGetData, zk.OpExists, zk.OpGetChildren2, zk.OpGetChildren2, zk.OpGetChildren,
	zk.OpGetACL, zk.OpSync, zk.OpMultiRead, zk.OpGetAllChildrenNumber, zk.OpGetEphemerals,
}

func (c *treeClient) read() zk.Request {
	r := zk.Request{Op: pick(c.Worker, treeReads), Path: c.node(!c.oneIn(4))}
	if !c.has(r.Op) {
		r.Op = zk.OpGetData
	}
	switch r.Op {
	case zk.OpMultiRead:
		return zk.Request{Op: r.Op, Ops: []zk.Request{get(r.Path), {Op: zk.OpGetChildren, Path: c.node(true)}, get(c.node(true))}}
	case zk.OpGetEphemerals:
		r.Path = c.subtree + "/"
	case zk.OpGetData, zk.OpExists:
		r.Watch = c.oneIn(3)
	case zk.OpGetChildren, zk.OpGetChildren2, zk.OpGetAllChildrenNumber:
		if c.oneIn(3) {
			r.Path = c.subtree
		}
		r.Watch = r.Op != zk.OpGetAllChildrenNumber && c.oneIn(3)
	default:
	}
	return r
}

func (c *treeClient) write(inMulti bool) zk.Request {
	switch roll := c.Rand.IntN(10); {
	case roll < 4:
		return c.creation(c.node(false), inMulti)
	case roll < 7:
		node := c.node(true)
		return client.SetRequest(node, c.Payload(), c.version(c.seen[node].Version))
	default:
		node := c.node(true)
		return client.DeleteRequest(node, c.version(c.seen[node].Version))
	}
}

var treeModes = slices.Concat(slices.Repeat([]zk.CreateMode{zk.Persistent}, 7), []zk.CreateMode{
	zk.Ephemeral, zk.Ephemeral, zk.PersistentSequential, zk.EphemeralSequential,
	zk.Container, zk.Container, zk.PersistentTTL, zk.PersistentSequentialTTL,
})

func (c *treeClient) creation(node string, inMulti bool) zk.Request {
	opts := client.CreateOptions{Mode: pick(c.Worker, treeModes), ACL: c.acl(), TTL: time.Millisecond + c.upTo(10*c.Tick)}
	r := client.CreateRequest(node, c.Payload(), opts)
	if r.Op != zk.OpCreate2 && (!c.exactReaping || !c.offers(r.Op) || (r.Op == zk.OpCreateTTL && inMulti)) {
		r = client.CreateRequest(node, r.Data, client.CreateOptions{ACL: opts.ACL})
	}
	if r.Op == zk.OpCreate2 && c.oneIn(5) {
		r.Op = zk.OpCreate
	}
	return c.supported(r)
}

func (c *treeClient) offers(op zk.Op) bool { return c.has(op) && (op != zk.OpCreateTTL || !c.noTTL) }

// transaction draws a multi. Random steps rarely pass together, so some build on each other.
func (c *treeClient) transaction() zk.Request {
	switch c.Rand.IntN(5) {
	case 0:
		node := c.node(false)
		return multi(c.create(node, zk.Persistent), client.SetRequest(node, c.Payload(), 0), client.CheckRequest(node, 1))
	case 1:
		node := c.node(true)
		return multi(client.DeleteRequest(node, zk.AnyVersion), c.creation(node, true))
	case 2:
		node := c.node(true)
		return multi(client.CheckRequest(node, c.version(c.seen[node].Version)), c.write(true))
	default:
		steps := make([]zk.Request, 2+c.Rand.IntN(2))
		for i := range steps {
			steps[i] = c.write(true)
		}
		return multi(steps...)
	}
}

// malformed draws a write that every server must refuse whatever its state.
func (c *treeClient) malformed() zk.Request {
	create := c.create(c.node(false), zk.Persistent)
	switch c.Rand.IntN(3) {
	case 0:
		create.ACL = []zk.ACL{{Perms: zk.PermAll, Scheme: "world", ID: "someone"}}
	case 1:
		create.Path = c.subtree + "/.."
	default:
		return client.SetRequest(c.subtree+"/a/", create.Data, zk.AnyVersion)
	}
	return create
}
