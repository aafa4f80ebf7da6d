package zab

import (
	"errors"
	"fmt"
	"time"

	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/zk"
)

type followerPhase uint8

const (
	awaitingLeaderInfo followerPhase = iota
	storingPromise
	awaitingSync
	receivingSnapshot
	receivingHistory
	storingEpoch
	awaitingUpToDate
	upToDate
)

// followership is one attempt to follow a leader, as a voter or an observer.
type followership struct {
	leader *peer
	// attempt marks its messages. The link outlives it, and may still carry an earlier one's.
	attempt  uint64
	phase    followerPhase
	epoch    zk.Epoch
	deadline time.Duration

	// restorer takes a snapshot, and install is the write that will store it.
	restorer Restorer
	install  Write
	acked    zk.Zxid
	// serveFrom is what the leader had committed at UPTODATE.
	serveFrom zk.Zxid
}

func (n *Node) follow(leader *peer) {
	must.Hold(len(n.queue) == 0 && !n.serving, "a node joins a leader with all that it says on disk")
	n.attempts++
	n.following = &followership{leader: leader, attempt: n.attempts, deadline: n.now + n.config.InitTimeout}
	if leader.status.role == roleElected && n.history().compare(leader.status.history) > 0 {
		n.shyUntil = n.now + n.config.InitTimeout
	}
	n.host.Reached(StepFollowing, leader.id)
	n.sendLeader(Message{kind: kindFollowerInfo, acceptedEpoch: n.acceptedEpoch, data: n.claim().encode(nil)})
}

func (n *Node) sendLeader(m Message) {
	m.attempt = n.following.attempt
	n.send(n.following.leader, m)
}

func (n *Node) fromLeader(m *Message) error {
	f := n.following
	f.deadline = n.now + n.config.InitTimeout
	switch {
	case m.kind == kindDismiss:
		f.leader.status = status{} // its next one says whether it still leads
		n.look()
	case m.kind == kindLeaderInfo && f.phase == awaitingLeaderInfo && m.epoch >= n.acceptedEpoch:
		n.acceptEpoch(m.epoch)
	case (m.kind == kindDiff || m.kind == kindTrunc || m.kind == kindSnap) && f.phase == awaitingSync:
		return n.beginCatchUp(m)
	case m.kind == kindChunk && f.phase == receivingSnapshot:
		n.sendLeader(Message{kind: kindAckChunk})
		_, err := f.restorer.Write(m.data)
		return err
	case m.kind == kindSnapEnd && f.phase == receivingSnapshot:
		return n.installSnapshot()
	case m.kind == kindPropose && f.phase >= receivingHistory:
		return n.acceptProposals(m)
	case m.kind == kindCommit && f.phase >= receivingHistory:
		return n.commit(m.commit)
	case m.kind == kindNewLeader && f.phase == receivingHistory && m.epoch == f.epoch:
		n.acceptLeader()
	case m.kind == kindUpToDate && f.phase == awaitingUpToDate:
		f.phase, f.serveFrom = upToDate, m.zxid
	case m.kind == kindPing:
		n.sendLeader(Message{kind: kindPong, number: m.number})
	case m.kind == kindNotice && f.phase == upToDate:
		n.host.Deliver(f.leader.id, m.data)
	default:
		return fmt.Errorf("unexpected message from the leader: %v", m)
	}
	return nil
}

// acceptEpoch promises, on disk, to follow no earlier leader.
func (n *Node) acceptEpoch(epoch zk.Epoch) {
	f := n.following
	f.phase, f.epoch = storingPromise, epoch
	answer := func() {
		f.phase = awaitingSync
		n.sendLeader(Message{kind: kindAckEpoch, epoch: n.currentEpoch, zxid: n.log.last(), commit: n.claim().anchor.zxid})
	}
	if epoch == n.acceptedEpoch {
		answer()
		return
	}
	n.acceptedEpoch = epoch
	n.store(Write{Kind: SetAcceptedEpoch, Epoch: epoch}, answer)
}

func (n *Node) beginCatchUp(m *Message) error {
	f := n.following
	w := words(m.data)
	switch m.kind {
	case kindSnap:
		return n.beginSnapshot(m)
	case kindTrunc:
		if m.zxid < n.applied || n.log.floor(m.zxid) != m.zxid || differ(n.log.pointAt(m.zxid).sum, w.next()) {
			// Only lost data on some disk leads here.
			n.diverged = true
			return fmt.Errorf("told to truncate to %v, which is not in the open part of this log", m.zxid)
		}
		n.host.Reached(StepTrunc, f.leader.id)
		n.log.truncate(m.zxid)
		n.durable = m.zxid
		n.store(Write{Kind: Truncate, Zxid: m.zxid}, nil)
		n.loadMembership()
	default:
		if m.zxid != n.log.last() {
			return fmt.Errorf("offered a DIFF from %v, but the log ends at %v", m.zxid, n.log.last())
		}
		n.host.Reached(StepDiff, f.leader.id)
	}
	f.phase, f.acked, n.diverged = receivingHistory, m.zxid, false
	return nil
}

func (n *Node) beginSnapshot(m *Message) error {
	f := n.following
	if m.zxid < n.applied {
		f.leader.shunned = true
		n.look()
		return nil
	}
	w, lineage := words(m.data), LineageFrom(m.zxid)
	f.install = Write{Kind: Install, Zxid: m.zxid, Lineage: &lineage, Unverified: w.next() != 0}
	if len(w) > 0 {
		if err := lineage.UnmarshalBinary(w); err != nil {
			return err
		}
	}
	f.phase, f.restorer = receivingSnapshot, n.host.Restore()
	n.host.Reached(StepSnap, f.leader.id)
	return nil
}

func (n *Node) installSnapshot() error {
	f, zxid := n.following, n.following.install.Zxid
	if err := f.restorer.Finish(zxid); err != nil {
		return fmt.Errorf("loading the leader's snapshot: %w", err)
	}
	f.phase, f.restorer, f.acked = receivingHistory, nil, zxid
	n.log.reset(zxid, *f.install.Lineage)
	n.diverged = false
	n.committed, n.applied, n.durable = zxid, zxid, 0
	n.store(f.install, nil)
	n.loadMembership()
	return nil
}

func (n *Node) acceptProposals(m *Message) error {
	previous := m.zxid
	if previous != n.log.last() {
		return fmt.Errorf("proposals follow %v, but the log ends at %v", previous, n.log.last())
	}
	for _, proposal := range m.proposals {
		if !follows(previous, proposal.Zxid) || proposal.Zxid.Epoch() > n.following.epoch {
			return fmt.Errorf("proposal %v cannot follow %v in epoch %d", proposal.Zxid, previous, n.following.epoch)
		}
		previous = proposal.Zxid
	}
	for _, proposal := range m.proposals {
		n.addToLog(proposal)
	}
	n.store(Write{Kind: Append, Proposals: m.proposals, Zxid: n.applied}, nil)
	return n.commit(m.commit)
}

func (n *Node) commit(zxid zk.Zxid) error {
	if zxid > n.log.last() {
		return errors.New("commit of a proposal that was never sent")
	}
	n.committed = max(n.committed, zxid)
	n.applyCommitted()
	return nil
}

// acceptLeader answers NEWLEADER. The queue makes the history durable before the
// epoch: an epoch without its history could win a vote and erase committed writes.
func (n *Node) acceptLeader() {
	f := n.following
	must.Hold(n.acceptedEpoch == f.epoch, "a follower takes the history of the epoch that it promised last")
	f.phase = storingEpoch
	n.host.Reached(StepNewLeader, f.leader.id)
	n.currentEpoch = f.epoch
	n.store(Write{Kind: SetCurrentEpoch, Epoch: f.epoch}, func() {
		f.phase = awaitingUpToDate
		n.sendLeader(Message{kind: kindAckNewLeader})
	})
}

func (n *Node) flushFollower() {
	f := n.following
	if f.phase >= receivingHistory && n.durable > f.acked {
		f.acked = n.durable
		n.sendLeader(Message{kind: kindAck, zxid: f.acked})
	}
	if f.phase == upToDate && !n.serving && n.applied >= f.serveFrom {
		n.serving = true
		n.host.Serve(f.leader.id, f.epoch)
	}
}
