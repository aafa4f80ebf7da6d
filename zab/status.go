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

// nobody is the vote of a node that has none to give.
const nobody = -1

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

	// The rest is zero in protocol 1. Only a node that is looking fills in all of claim.
	claim claim
	// settled and latest are the versions of the memberships in force, if the node is dynamic.
	settled, latest zk.Zxid
	dynamic         bool
	// counts says that the sender takes the receiver for a voter, and objection why it could not lead it.
	counts    bool
	objection objection
}

func (s *status) looking() bool { return s.role == roleLooking || s.role == roleCandidate }

// swapNobody turns a vote into its number on the wire, where nobody is zero, and back.
func swapNobody(vote int) int {
	if vote == nobody || vote == 0 {
		return nobody - vote
	}
	return vote
}

func (n *Node) sendStatus(p *peer, s status) {
	p.told = s
	n.scratch = appendWords(s.claim.encode(n.scratch[:0]),
		uint64(s.settled), uint64(s.latest), flag(s.dynamic), flag(s.counts), uint64(s.objection))
	n.send(p, Message{
		kind: kindStatus, role: s.role, attempt: protocolVersion, number: uint64(swapNobody(s.vote)),
		acceptedEpoch: s.acceptedEpoch, epoch: s.history.epoch, zxid: s.history.last, data: n.scratch,
	})
}

func (p *peer) takeStatus(m *Message) {
	w := words(m.data)
	p.status = status{
		role: m.role, vote: swapNobody(int(m.number)), acceptedEpoch: m.acceptedEpoch, history: history{m.epoch, m.zxid},
		claim: w.claim(), settled: zk.Zxid(w.next()), latest: zk.Zxid(w.next()),
		dynamic: w.next() != 0, counts: w.next() != 0, objection: objection(w.next()),
	}
	p.protocol, p.reconfigurable = int(min(max(m.attempt, 1), protocolVersion)), p.status.dynamic
	if p.status.looking() {
		p.claim = p.status.claim
	}
}

func (n *Node) history() history { return history{n.currentEpoch, n.log.last()} }

func (n *Node) status() status {
	s := status{
		role: roleLooking, vote: n.vote, acceptedEpoch: n.acceptedEpoch, history: n.history(),
		claim:   claim{identity: n.log.lineage.identity},
		settled: n.members.settled().Version, latest: n.members.latest().Version, dynamic: n.dynamic(),
	}
	switch {
	case n.following != nil:
		s.role, s.vote, s.history = roleFollowing, n.following.leader.id, history{}
	case n.leading != nil && n.serving:
		s.role, s.history.last = roleEstablished, 0
	case n.leading != nil:
		s.role = roleElected
	case len(n.queue) > 0:
		s = status{role: roleBusy, vote: nobody, dynamic: s.dynamic}
	case n.viable:
		s.role, s.claim = roleCandidate, n.claim()
	default:
		s.claim = n.claim()
	}
	return s
}

func (n *Node) announce(heartbeat bool) {
	s := n.status()
	for _, p := range n.peers {
		s.counts, s.objection = p.voter, p.objection
		if heartbeat || s != p.told {
			n.sendStatus(p, s)
		}
	}
}

var silence status

// recent is the peer's status, unless it has missed heartbeats. A dead link
// takes much longer to be dropped, and must not hold up an election until then.
func (n *Node) recent(p *peer) *status {
	if n.now-p.heard > 3*n.config.Heartbeat {
		return &silence
	}
	return &p.status
}
