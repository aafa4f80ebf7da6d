package zab

import (
	"slices"

	"github.com/zabotage/zabotage/zk"
)

// Membership is who votes, from some proposal on. Any other node may follow without a vote.
type Membership struct {
	// Version is the zxid of the proposal that brought it, or zero for the one that a node was configured with.
	Version zk.Zxid
	Voters  []int
	// Detail is opaque. It is for the Host to find the members by.
	Detail string
}

// Reconfigurable is a Host whose proposals can change the membership. Its node ignores Config's lists.
//
// From the moment that a change is in a node's log until the node knows it to be
// committed, every quorum must be a majority of the old voters and of the new. A
// leader may propose a change only once Committed has reached the one before.
type Reconfigurable interface {
	// Membership is that of the state after the last Apply or Restore.
	Membership() Membership
	// Change reports whether a proposal changes the membership. It must depend on nothing but the proposal.
	Change(proposal zk.Proposal) (from, to Membership, ok bool)
	// Seek gives the Detail of each membership whose members the node needs links to, oldest first.
	Seek(details []string)
}

// members is a node's view of who votes.
type members struct {
	// host is nil if the membership is fixed.
	host Reconfigurable
	// inForce is the latest membership known to be committed, and then the one proposed, if any.
	inForce []Membership
	// rumour is a later one that a peer has told of. It serves only to find the leader.
	rumour Membership
}

func (m *members) settled() *Membership { return &m.inForce[0] }
func (m *members) latest() *Membership  { return &m.inForce[len(m.inForce)-1] }
func (m *members) changing() bool       { return len(m.inForce) > 1 }

func (m *members) votes(id int) bool {
	return slices.Contains(m.settled().Voters, id) || slices.Contains(m.latest().Voters, id)
}

func (n *Node) dynamic() bool { return n.members.host != nil }

// loadMembership starts from the application's state, and takes in the changes that the log holds beyond it.
func (n *Node) loadMembership() {
	if !n.dynamic() {
		n.enforce(Membership{Voters: n.config.Voters})
		return
	}
	n.enforce(n.members.host.Membership())
	for _, proposal := range n.log.after(n.applied) {
		n.noteChange(proposal)
	}
}

func (n *Node) addToLog(proposal zk.Proposal) {
	n.log.add(proposal)
	n.noteChange(proposal)
}

func (n *Node) noteChange(proposal zk.Proposal) {
	if !n.dynamic() {
		return
	}
	// That a change was proposed shows that the one before it was committed.
	if from, to, ok := n.members.host.Change(proposal); ok {
		n.enforce(from, to)
	}
}

// settle ends the change under way, if zxid's being committed shows that it is.
func (n *Node) settle(zxid zk.Zxid) bool {
	done := n.members.changing() && n.members.latest().Version <= zxid
	if done {
		n.enforce(*n.members.latest())
	}
	return done
}

func (n *Node) enforce(inForce ...Membership) {
	n.members.inForce = inForce
	n.voter = n.members.votes(n.config.ID)
	for _, p := range n.peers {
		p.voter = n.members.votes(p.id)
	}
	n.seek()
}

func (n *Node) seek() {
	m := &n.members
	if !n.dynamic() {
		return
	}
	var details []string
	for _, membership := range m.inForce {
		details = append(details, membership.Detail)
	}
	if m.rumour.Version > m.latest().Version {
		details = append(details, m.rumour.Detail)
	}
	m.host.Seek(details)
}

// gossip spreads the news of a committed change. The old voters may be gone by
// now, and a node that still waited for a majority of them would wait for ever.
func (n *Node) gossip() {
	for _, p := range n.peers {
		if !p.status.dynamic || p.objection > lacking || p.status.objection > lacking {
			continue
		}
		if p.status.settled == n.members.latest().Version {
			n.settle(p.status.settled)
		}
		if settled := n.members.settled(); p.status.looking() && settled.Version > max(p.status.settled, p.toldOf) {
			p.toldOf = settled.Version
			n.send(p, Message{kind: kindMembers, zxid: settled.Version, data: []byte(settled.Detail)})
		}
	}
}

func (n *Node) hearOfMembers(m *Message) {
	if m.zxid > n.members.rumour.Version {
		n.members.rumour = Membership{Version: m.zxid, Detail: string(m.data)}
		n.seek()
	}
}

func majority(voters []int) int { return len(voters)/2 + 1 }

// isMajority counts this node, and the peers that pass a test.
func (n *Node) isMajority(voters []int, test func(*peer) bool) bool {
	count := 0
	for _, id := range voters {
		if p := n.peer(id); id == n.config.ID || p != nil && test(p) {
			count++
		}
	}
	return count >= majority(voters)
}

func (n *Node) isQuorum(test func(*peer) bool) bool {
	for _, membership := range n.members.inForce {
		if !n.isMajority(membership.Voters, test) {
			return false
		}
	}
	return true
}

func (n *Node) isOnlyVoter() bool { return n.isQuorum(func(*peer) bool { return false }) }

// Voters returns each set of which a quorum needs a majority: one, or two while the membership changes.
func (n *Node) Voters() [][]int {
	var sets [][]int
	for _, membership := range n.members.inForce {
		sets = append(sets, slices.Clone(membership.Voters))
	}
	return sets
}

// Peer is what a node knows of another to which it has a link.
type Peer struct {
	ID int
	// Protocol is the version that the two have agreed on, or zero before they have.
	Protocol int
	// Reconfigurable says that its Host is.
	Reconfigurable bool
	// Synced says that it follows this node, and holds its history.
	Synced bool
}

// Peers lists the linked peers, by id.
func (n *Node) Peers() []Peer {
	var peers []Peer
	for _, p := range n.peers {
		if p.linked {
			peers = append(peers, Peer{p.id, p.protocol, p.reconfigurable, p.learner != nil && p.learner.synced()})
		}
	}
	return peers
}
