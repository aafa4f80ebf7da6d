package checker

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/zk"
)

// InitialTree is what the servers held when a history began.
type InitialTree struct {
	// Zxid is the last transaction in it. Every reply of the history must be from then or later.
	Zxid zk.Zxid
	// Nodes is by path. It must have each node's parent, but for the root, and need not have /zookeeper.
	Nodes map[string]InitialNode
}

// InitialNode is a node that was there before a history began. A session that owns one may expire at any time.
type InitialNode struct {
	Node
	// ACL is open to all if it is empty.
	ACL []zk.ACL
	// Container and TTL are what a Stat does not show.
	Container bool
	TTL       time.Duration
}

// restore puts the nodes into the model, parents first. It returns whether each could go without being deleted.
func (t *InitialTree) restore(tree *model.Tree) (mortal map[string]bool, err error) {
	mortal = map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(t.Nodes)) {
		n := t.Nodes[path]
		ttl := n.TTL.Milliseconds()
		if n.Container {
			ttl = model.WhileUsed
		}
		if len(n.ACL) == 0 {
			n.ACL = zk.OpenACL()
		}
		if !tree.Restore(path, n.Data, n.ACL, n.Stat, ttl) {
			return nil, fmt.Errorf("the initial tree has %q, which is not the path of a child of any of its nodes", path)
		}
		mortal[path] = ttl != model.Forever || n.Stat.EphemeralOwner != 0
	}
	return mortal, nil
}
