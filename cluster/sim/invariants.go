package sim

import (
	"fmt"
	"hash/crc32"

	"github.com/zabotage/zabotage/zk"
)

// The rules of the invariants.
const (
	ruleTwoLeaders       = "two-leaders"
	ruleCommitsDiffer    = "commits-differ"
	ruleTreesDiffer      = "trees-differ"
	ruleBrokenPromise    = "broken-promise"
	ruleNoQuorum         = "no-quorum"
	ruleCommitForgotten  = "commit-forgotten"
	ruleDamageUnnoticed  = "damage-unnoticed"
	ruleMiscounted       = "miscounted"
	ruleChoreNeglected   = "chore-neglected"
	ruleLeftWaiting      = "left-waiting"
	ruleNeedlessUpset    = "needless-upset"
	ruleInspectionFailed = "inspection-failed"
)

// invariants watches what ZAB promises of the servers' insides. It reports only
// the first that breaks, since the rest follow from it.
type invariants struct {
	cluster *Cluster
	waived  bool
	leaders map[zk.Epoch]int
	// after holds the one history that all must follow: each transaction, by the zxid before it.
	// When it is full it becomes earlier, and what was there is forgotten.
	after, earlier map[zk.Zxid]*commitBlock
	// added counts those in after.
	added int
}

// rememberedCommits is the fewest recent transactions that a server's are compared with.
const rememberedCommits = 50_000

// commitBlock holds neighbours together, as servers apply them in order. A commit with no node is not there.
type commitBlock [blockSize]commit

const blockSize = 64

// commit is a transaction as the first node to apply it saw it.
type commit struct {
	zxid    zk.Zxid
	node    int
	payload uint32
	tree    uint64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func newInvariants(c *Cluster) invariants {
	return invariants{cluster: c, waived: c.options.NoInvariants, leaders: map[zk.Epoch]int{}, after: map[zk.Zxid]*commitBlock{}}
}

func (i *invariants) broken(rule, format string, args ...any) {
	if i.waived {
		return
	}
	i.waived = true
	i.cluster.monitor.InvariantBroken(i.cluster.now(), rule, fmt.Sprintf(format, args...))
}

func (i *invariants) led(node int, epoch zk.Epoch) {
	if earlier, taken := i.leaders[epoch]; taken {
		i.broken(ruleTwoLeaders, "Node %d began to lead epoch %d, which node %d had already led.", node, epoch, earlier)
	}
	i.leaders[epoch] = node
}

func (i *invariants) applied(node int, previous zk.Zxid, proposal zk.Proposal, checksum func() uint64) {
	if i.waived {
		return
	}
	this := commit{proposal.Zxid, node, crc32.Checksum(proposal.Payload, castagnoli), checksum()}
	first := commitAfter(i.after, previous)
	if first.node == 0 {
		first = commitAfter(i.earlier, previous)
	}
	switch {
	case first.node == 0:
		i.remember(previous, this)
	case this.zxid != first.zxid:
		i.broken(ruleCommitsDiffer, "After transaction %v node %d applied %v, where node %d had applied %v.",
			previous, node, this.zxid, first.node, first.zxid)
	case this.payload != first.payload:
		i.broken(ruleCommitsDiffer, "Nodes %d and %d applied different transactions as %v.", first.node, node, this.zxid)
	case this.tree != first.tree:
		i.broken(ruleTreesDiffer, "Nodes %d and %d held different trees after transaction %v.", first.node, node, this.zxid)
	}
}

func commitAfter(blocks map[zk.Zxid]*commitBlock, previous zk.Zxid) commit {
	if block := blocks[previous/blockSize]; block != nil {
		return block[previous&(blockSize-1)]
	}
	return commit{}
}

func (i *invariants) remember(previous zk.Zxid, c commit) {
	if i.added == rememberedCommits {
		i.earlier, i.after, i.added = i.after, map[zk.Zxid]*commitBlock{}, 0
	}
	if i.after[previous/blockSize] == nil {
		i.after[previous/blockSize] = new(commitBlock)
	}
	i.after[previous/blockSize][previous&(blockSize-1)] = c
	i.added++
}
