package takeover

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/zabotage/zabotage/internal/apachedata"
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// A store is filled through format 1 of its snapshots, which every release reads, and whose loader checks each node.
const snapshotFormat = 1

// The kinds of node in that format.
const (
	persistent = iota
	ephemeral
	container
	expiring
)

// converter writes records to a loader, which keeps its first error.
type converter struct {
	loader *store.Loader
	// acls numbers the encoded lists already written.
	acls        map[string]int64
	record, acl []byte
}

// convert takes state's tree apart as it goes, so that the two are not whole in memory at once.
// The same state always gives the same store.
func convert(state *apachedata.State) (*store.Store, error) {
	addSystemNodes(state.Root)
	var nodes int64
	for range state.Root.All() {
		nodes++
	}
	c := converter{loader: store.NewLoader(store.Options{}), acls: map[string]int64{}}
	c.write(codec.AppendInts(c.begin(), snapshotFormat, int64(state.Zxid), int64(len(state.Sessions)), nodes))
	for _, id := range slices.Sorted(maps.Keys(state.Sessions)) {
		secret := sha256.Sum256(apachedata.SessionPassword(id))
		c.write(codec.AppendField(codec.AppendInts(c.begin(), int64(id), int64(state.Sessions[id])), secret[:]))
	}
	c.writeTree(0, "", state.Root)
	return c.loader.Finish()
}

// addSystemNodes also empties /zookeeper/config, since the members are now those of zabd's own configuration.
func addSystemNodes(root *apachedata.Node) {
	ensure := func(parent *apachedata.Node, name string, acl []zk.ACL) *apachedata.Node {
		if parent.Children[name] == nil {
			parent.Adopt(name, &apachedata.Node{Data: []byte{}, ACL: acl})
		}
		return parent.Children[name]
	}
	system := ensure(root, "zookeeper", zk.OpenACL())
	ensure(system, "quota", zk.OpenACL())
	config := ensure(system, "config", []zk.ACL{{Perms: zk.PermRead, Scheme: "world", ID: "anyone"}})
	*config = apachedata.Node{Data: []byte{}, ACL: config.ACL, Aversion: -1, Children: config.Children, Creates: config.Creates, Pzxid: config.Pzxid}
}

func (c *converter) begin() []byte {
	record, _ := codec.BeginFrame(c.record[:0])
	return record
}

func (c *converter) write(record []byte) {
	c.record = codec.EndFrame(record, 0)
	_, _ = c.loader.Write(c.record)
}

func (c *converter) writeTree(depth int64, name string, n *apachedata.Node) {
	c.write(c.appendNode(codec.AppendField(codec.AppendInts(c.begin(), depth), name), n))
	type child struct {
		name  string
		czxid zk.Zxid
		node  *apachedata.Node
	}
	children := make([]child, 0, len(n.Children))
	for name, node := range n.Children {
		children = append(children, child{name, node.Czxid, node})
	}
	n.Children = nil
	slices.SortFunc(children, func(a, b child) int { return cmp.Or(cmp.Compare(a.czxid, b.czxid), cmp.Compare(a.name, b.name)) })
	for _, next := range children {
		c.writeTree(depth+1, next.name, next.node)
	}
}

func (c *converter) appendNode(dst []byte, n *apachedata.Node) []byte {
	if n.Data == nil {
		dst = codec.AppendInts(dst, -1)
	} else {
		dst = codec.AppendField(dst, n.Data)
	}
	switch {
	case n.Owner != 0:
		dst = codec.AppendInts(dst, ephemeral, int64(n.Owner))
	case n.Container:
		dst = codec.AppendInts(dst, container, 0)
	case n.TTLMillis != 0:
		dst = codec.AppendInts(dst, expiring, n.TTLMillis)
	default:
		dst = codec.AppendInts(dst, persistent, 0)
	}
	dst = codec.AppendInts(dst, int64(n.Czxid), int64(n.Mzxid-n.Czxid), int64(n.Pzxid-n.Czxid), n.Ctime, n.Mtime-n.Ctime,
		int64(n.Version), int64(n.Aversion), int64(n.Creates))

	c.acl = c.acl[:0]
	for _, entry := range n.ACL {
		c.acl = codec.AppendField(codec.AppendField(codec.AppendInts(c.acl, int64(entry.Perms)), entry.Scheme), entry.ID)
	}
	if number, written := c.acls[string(c.acl)]; written {
		return codec.AppendInts(dst, number)
	}
	number := int64(len(c.acls))
	c.acls[string(c.acl)] = number
	return codec.AppendField(codec.AppendInts(dst, number), c.acl)
}
