package zab

import (
	"cmp"

	"github.com/zabotage/zabotage/zk"
)

// role is what a node tells its peers that it is doing.
type role uint8

const (
	roleUnknown role = iota
	roleBusy         // looking, once its disk has caught up
	roleLooking
	roleCandidate // looking, and in touch with a quorum that could follow it
	roleElected
	roleEstablished
	roleFollowing
	roleCount
)

// history ranks logs: by the last leader that they were synchronised with, then by length.
type history struct {
	epoch zk.Epoch
	last  zk.Zxid
}

func (h history) compare(other history) int {
	return cmp.Or(cmp.Compare(h.epoch, other.epoch), cmp.Compare(h.last, other.last))
}

// status is a node's whole part in the election. Links are ordered, so the
// latest status replaces all earlier ones and there is no need for rounds.
type status struct {
	role          role
	vote          int // for a follower, its leader
	acceptedEpoch zk.Epoch
	history       history
}

func (s status) looking() bool { return s.role == roleLooking || s.role == roleCandidate }

func (s status) message() Message {
	return Message{
		kind: kindStatus, role: s.role, number: uint64(s.vote),
		acceptedEpoch: s.acceptedEpoch, epoch: s.history.epoch, zxid: s.history.last,
	}
}

func statusOf(m *Message) status {
	return status{role: m.role, vote: int(m.number), acceptedEpoch: m.acceptedEpoch, history: history{m.epoch, m.zxid}}
}

func (n *Node) history() history { return history{n.currentEpoch, n.log.last()} }

func (n *Node) status() status {
	s := status{role: roleLooking, vote: n.vote, acceptedEpoch: n.acceptedEpoch, history: n.history()}
	switch {
	case n.following != nil:
		s.role, s.vote, s.history = roleFollowing, n.following.leader.id, history{}
	case n.leading != nil && n.serving:
		s.role, s.history.last = roleEstablished, 0
	case n.leading != nil:
		s.role = roleElected
	case len(n.queue) > 0:
		s = status{role: roleBusy}
	case n.viable:
		s.role = roleCandidate
	}
	return s
}

func (n *Node) announce(heartbeat bool) {
	if s := n.status(); heartbeat || s != n.announced {
		n.announced = s
		for _, p := range n.peers {
			n.send(p, s.message())
		}
	}
}

// recent is the peer's status, unless it has missed heartbeats. A dead link
// takes much longer to be dropped, and must not hold up an election until then.
func (n *Node) recent(p *peer) status {
	if n.now-p.heard > 3*n.config.Heartbeat {
		return status{}
	}
	return p.status
}

// elect follows a leader if there is one, and otherwise votes.
func (n *Node) elect() {
	if len(n.queue) > 0 {
		return
	}
	if leader := n.findLeader(); leader != nil {
		n.follow(leader)
		return
	}
	if !n.voter {
		return
	}
	own := n.history()
	supporters, votes := 1, 1
	for _, p := range n.peers {
		if s := n.recent(p); p.voter && s.looking() && s.history.compare(own) <= 0 {
			supporters++
			if s.vote == n.config.ID {
				votes++
			}
		}
	}
	// Only candidates get votes. The best history may be on a node that reaches no quorum.
	n.viable, n.vote = supporters >= n.quorum, 0
	if n.viable {
		n.vote = n.config.ID
	}
	best := own
	for _, p := range n.peers {
		s := n.recent(p)
		if p.voter && s.role == roleCandidate && cmp.Or(s.history.compare(best), p.id-n.vote) > 0 {
			best, n.vote = s.history, p.id
		}
	}
	if n.vote == n.config.ID && votes >= n.quorum {
		n.lead()
	}
}

// findLeader picks the best of the peers that lead or are about to.
func (n *Node) findLeader() *peer {
	var best *peer
	for _, p := range n.peers {
		if !p.voter || !n.wouldFollow(n.recent(p)) {
			continue
		}
		if best == nil || cmp.Or(cmp.Compare(p.status.role, best.status.role), p.status.history.compare(best.status.history)) >= 0 {
			best = p
		}
	}
	return best
}

func (n *Node) wouldFollow(leader status) bool {
	switch {
	case !n.voter:
		return leader.role == roleEstablished && leader.acceptedEpoch >= n.acceptedEpoch
	case leader.role == roleElected:
		// A better history topples a new leader. A node that did so and did not
		// win must then stand back, or it would topple every one after.
		return n.now >= n.shyUntil || n.history().compare(leader.history) <= 0
	default:
		return leader.role == roleEstablished
	}
}
