package zab

import (
	"math"
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/zk"
)

// leaderPhase is how far a leader has come, on its own disk as well as in its quorum.
type leaderPhase uint8

const (
	gathering   leaderPhase = iota // hearing accepted epochs
	accepting                      // storing the new epoch
	discovering                    // hearing promises and histories
	adopting                       // storing currentEpoch
	syncing                        // waiting until a quorum holds its history
	broadcasting
)

// leadership lasts from winning a vote until the next election.
type leadership struct {
	phase    leaderPhase
	epoch    zk.Epoch
	deadline time.Duration
	// queued is the last proposal given to the disk.
	queued zk.Zxid
	// Rounds of confirming the leadership: the latest asked for, and the latest sent.
	wantedRound, sentRound uint64
	tally                  []uint64
	// retireBy is set once the leader is no longer a voter.
	retireBy time.Duration
}

func (n *Node) lead() {
	must.Hold(len(n.queue) == 0 && n.voter, "a leader votes, and has all that it says on disk")
	n.leading = &leadership{deadline: n.now + n.config.InitTimeout, queued: n.log.last()}
	n.host.Reached(StepElected, n.config.ID)
	n.establish()
}

// hasQuorum counts this node and the voting learners that pass a test.
func (n *Node) hasQuorum(test func(*learner) bool) bool {
	return n.isQuorum(func(p *peer) bool { return p.learner != nil && test(p.learner) })
}

// establish takes the leader through each phase whose quorum it has.
func (n *Node) establish() {
	l := n.leading
	switch {
	case l.phase == gathering && n.hasQuorum(func(*learner) bool { return true }):
		l.phase, l.epoch = accepting, n.nextEpoch()
		n.acceptedEpoch = l.epoch
		n.store(Write{Kind: SetAcceptedEpoch, Epoch: l.epoch}, func() { l.phase = discovering; n.establish() })
	case l.phase == discovering && n.hasQuorum(func(f *learner) bool { return f.promised }):
		l.phase, l.deadline = adopting, n.now+n.config.InitTimeout
		n.currentEpoch = l.epoch
		n.store(Write{Kind: SetCurrentEpoch, Epoch: l.epoch}, func() { l.phase = syncing; n.establish() })
	case l.phase == syncing && n.hasQuorum((*learner).synced):
		l.phase = broadcasting
		if n.applied < n.log.last() {
			n.host.Reached(StepInherited, 0)
		}
		n.committed = n.log.last()
		n.applyCommitted()
		must.Hold(n.applied == n.log.last() && n.acceptedEpoch == l.epoch, "a leader serves its whole history, in the epoch that it promised last")
		n.serving = true
		n.host.Serve(n.config.ID, l.epoch)
	}
}

func (n *Node) nextEpoch() zk.Epoch {
	highest := n.acceptedEpoch
	for _, p := range n.peers {
		// A peer outside the quorum adds no safety, but could not join a lower epoch.
		if p.objection == noObjection {
			highest = max(highest, p.status.acceptedEpoch)
		}
		if p.learner != nil {
			highest = max(highest, p.learner.acceptedEpoch)
		}
	}
	return highest + 1
}

// mayHoldQuorum reports whether enough voters are with the leader or, before it serves, might yet be.
func (n *Node) mayHoldQuorum() bool {
	if n.serving {
		return n.hasQuorum((*learner).synced)
	}
	return n.isQuorum(func(p *peer) bool {
		if p.learner != nil {
			return n.leading.phase > discovering || p.learner.phase < awaitingHistory || p.learner.promised
		}
		// One with a better history would topple this leader, or else stands back until it is gone.
		s := n.recent(p)
		mayJoin := s.looking() && s.history.compare(n.history()) <= 0
		return p.objection == noObjection && (mayJoin || s.role == roleBusy || s.role == roleFollowing && s.vote == n.config.ID)
	})
}

func (n *Node) flushLeader() {
	l := n.leading
	if !n.mayHoldQuorum() {
		n.host.Reached(StepQuorumLost, 0)
		n.look()
		return
	}
	if n.voter {
		n.establish() // news that a change is committed can complete a quorum, with no word from any learner
	}
	for _, p := range n.peers {
		if p.learner != nil {
			n.feed(p)
		}
	}
	l.sentRound = l.wantedRound
	n.storeProposed()
	if !n.voter {
		n.retire()
	} else if _, ok := n.NextZxid(); n.serving && !ok && n.applied == n.log.last() {
		n.host.Reached(StepCounterWrap, 0)
		// If every epoch were this short, none might last long enough for a member to catch up.
		n.config.InitialCounter = 0
		n.look()
	}
}

// retire ends the term of a leader that is no longer a voter. It first gives the
// learners a moment to finish what it proposed, so that their clients hear the outcome.
func (n *Node) retire() {
	l, last := n.leading, n.log.last()
	if l.retireBy == 0 {
		l.retireBy = n.now + n.config.Heartbeat
	}
	unfinished := n.applied < last || slices.ContainsFunc(n.peers, func(p *peer) bool {
		return p.learner != nil && p.learner.synced() && p.learner.acked < last
	})
	if !n.serving || !unfinished || n.now >= l.retireBy {
		n.host.Reached(StepRetired, 0)
		n.look()
	}
}

// NextZxid is the zxid that Propose will give. It is false unless the node is a
// leader that serves, and when the counter is spent or the node has lost its vote, after which Suspend follows.
func (n *Node) NextZxid() (zk.Zxid, bool) {
	if n.leading == nil || !n.serving || !n.voter {
		return 0, false
	}
	last := n.log.last()
	if last.Epoch() != n.leading.epoch {
		return zk.MakeZxid(n.leading.epoch, max(1, n.config.InitialCounter)), true
	}
	return last + 1, last.Counter() != math.MaxUint32
}

// Propose adds a payload to the log, and keeps it. NextZxid must allow that.
func (n *Node) Propose(payload []byte) {
	zxid, ok := n.NextZxid()
	must.Hold(ok, "Propose has a zxid to give")
	n.addToLog(zk.Proposal{Zxid: zxid, Payload: payload})
}

func (n *Node) storeProposed() {
	if proposals := n.log.after(n.leading.queued); len(proposals) > 0 {
		n.leading.queued = n.log.last()
		n.store(Write{Kind: Append, Proposals: proposals, Zxid: n.applied}, nil)
	}
}

func (n *Node) advanceCommit() {
	if n.serving {
		held := n.quorumValue(uint64(n.durable), func(f *learner) uint64 { return uint64(f.acked) })
		n.committed = max(n.committed, zk.Zxid(held))
		if n.settle(n.committed) {
			n.advanceCommit() // the new voters alone may hold more
		}
	}
}

// quorumValue is the highest value that a quorum of synchronised voters has reached.
func (n *Node) quorumValue(own uint64, of func(*learner) uint64) uint64 {
	value := uint64(math.MaxUint64)
	for i := range n.members.inForce {
		value = min(value, n.majorityValue(n.members.inForce[i].Voters, own, of))
	}
	return value
}

func (n *Node) majorityValue(voters []int, own uint64, of func(*learner) uint64) uint64 {
	tally := n.leading.tally[:0]
	if slices.Contains(voters, n.config.ID) {
		tally = append(tally, own)
	}
	for _, p := range n.peers {
		if p.learner != nil && p.learner.synced() && slices.Contains(voters, p.id) {
			tally = append(tally, of(p.learner))
		}
	}
	n.leading.tally = tally
	if len(tally) < majority(voters) {
		return 0
	}
	slices.Sort(tally)
	return tally[len(tally)-majority(voters)]
}

// Confirm asks a quorum whether this node, a leader that serves, still leads.
// Once Confirmed reaches the round returned, no later leader existed at the time of the call.
func (n *Node) Confirm() (round uint64) {
	n.leading.wantedRound = n.leading.sentRound + 1
	return n.leading.wantedRound
}

// Confirmed is the latest round of this leadership that a quorum has answered.
func (n *Node) Confirmed() (round uint64) {
	if n.leading == nil {
		return 0
	}
	return n.quorumValue(n.leading.wantedRound, func(f *learner) uint64 { return f.answeredRound })
}

// Learners counts those connected to this leader, and the voters and observers among them that are synchronised.
func (n *Node) Learners() (connected, followers, observers int) {
	for _, p := range n.peers {
		if p.learner == nil {
			continue
		}
		connected++
		if p.learner.synced() && p.voter {
			followers++
		} else if p.learner.synced() {
			observers++
		}
	}
	return connected, followers, observers
}
