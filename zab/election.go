package zab

import "cmp"

// elect follows a leader if there is one, and otherwise votes.
func (n *Node) elect() {
	if len(n.queue) > 0 {
		return
	}
	if leader := n.findLeader(); leader != nil {
		n.follow(leader)
		return
	}
	own := n.history()
	supports := func(p *peer) bool {
		s := n.recent(p)
		return s.looking() && s.history.compare(own) <= 0 && p.objection == noObjection
	}
	// Only candidates get votes. The best history may be on a node that reaches no quorum.
	n.viable, n.vote = n.voter && n.isQuorum(supports), nobody
	if n.viable {
		n.vote = n.config.ID
	}
	best := own
	for _, p := range n.peers {
		s := n.recent(p)
		if s.role != roleCandidate || !n.mayBack(p) {
			continue
		}
		if rank := s.history.compare(best); rank > 0 || rank == 0 && (n.vote == nobody || p.id > n.vote) {
			best, n.vote = s.history, p.id
		}
	}
	if n.vote == n.config.ID && n.isQuorum(func(p *peer) bool { return supports(p) && p.status.vote == n.config.ID }) {
		n.lead()
	}
}

// mayBack reports whether this node may help a peer to become the leader.
func (n *Node) mayBack(p *peer) bool {
	switch s := &p.status; {
	case p.objectionToUs() != noObjection:
		return false
	case !n.dynamic() || !s.dynamic:
		return n.voter && p.voter
	default:
		// This node may have missed the change that made either of them a voter. But a
		// peer that has seen no change has only its own configuration's word that it is one.
		return s.counts && (p.voter || s.latest != 0 && s.latest != n.members.latest().Version)
	}
}

// findLeader picks the best of the peers that lead or are about to.
func (n *Node) findLeader() *peer {
	var best *peer
	for _, p := range n.peers {
		if !n.wouldFollow(p) {
			continue
		}
		if best == nil || cmp.Or(cmp.Compare(p.status.role, best.status.role), p.status.history.compare(best.status.history)) >= 0 {
			best = p
		}
	}
	return best
}

func (n *Node) wouldFollow(p *peer) bool {
	switch leader := n.recent(p); {
	case leader.role == roleElected:
		// A better history topples a new leader. A node that did so and did not
		// win must then stand back, or it would topple every one after.
		return n.mayBack(p) && (n.now >= n.shyUntil || n.history().compare(leader.history) <= 0)
	case leader.role != roleEstablished, p.objectionToUs() != noObjection:
		return false
	default:
		return n.dynamic() || p.voter && (n.voter || leader.acceptedEpoch >= n.acceptedEpoch)
	}
}
