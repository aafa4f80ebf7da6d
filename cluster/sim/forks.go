package sim

import (
	"hash/crc32"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

// forks holds the invariants of a rehearsal, in which there may be several histories: no server
// leaves the one that it has applied, and those that serve under one leader hold one tree.
type forks struct {
	*invariants
	// parents has the state that each followed, where some process has shown it.
	parents map[state]state
	latest  map[*process]state
	served  map[servedAt]commit
}

// state is where a transaction left a tree.
type state struct {
	zxid    zk.Zxid
	payload uint32
	tree    uint64
}

type servedAt struct {
	leader int
	epoch  zk.Epoch
	zxid   zk.Zxid
}

func newForks(i *invariants) forks {
	return forks{i, map[state]state{}, map[*process]state{}, map[servedAt]commit{}}
}

func (f *forks) applied(p *process, previous zk.Zxid, proposal zk.Proposal, checksum func() uint64) {
	if f.waived {
		return
	}
	this := state{proposal.Zxid, crc32.Checksum(proposal.Payload, castagnoli), checksum()}
	before, hasApplied := f.latest[p]
	f.latest[p] = this
	if _, known := f.parents[this]; !known && hasApplied && before.zxid == previous {
		f.parents[this] = before
	}
	if hasApplied && !f.mayDescend(this, before) {
		f.broken(ruleCommitsDiffer, "Node %d had applied %v, and then applied %v of another history.", p.config.ID, before.zxid, this.zxid)
		return
	}
	if p.node == nil {
		return
	}
	if status := p.node.Status(); status.Role != server.Looking {
		at := servedAt{status.Leader, status.Epoch, this.zxid}
		if first, seen := f.served[at]; seen && first.tree != this.tree {
			f.broken(ruleTreesDiffer, "Nodes %d and %d served different trees after transaction %v.", first.node, p.config.ID, this.zxid)
		}
		f.served[at] = commit{node: p.config.ID, tree: this.tree}
	}
}

// mayDescend is false only if the known ancestors of a state pass another by.
func (f *forks) mayDescend(s, ancestor state) bool {
	for s.zxid > ancestor.zxid {
		parent, known := f.parents[s]
		if !known {
			return true
		}
		s = parent
	}
	return s == ancestor
}
