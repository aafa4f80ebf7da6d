package zab

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/zk"
)

// windowChunks bounds what a leader sends a learner ahead of its acknowledgements.
const windowChunks = 16

type learnerPhase uint8

const (
	awaitingEpoch   learnerPhase = iota // for the leader to choose one
	awaitingPromise                     // LEADERINFO is sent
	awaitingHistory                     // for the leader to finish discovery
	sendingSnapshot
	sendingHistory
	awaitingSyncAck // NEWLEADER is sent
	caughtUp
	streaming // UPTODATE is sent
)

// learner is a leader's view of one follower or observer. Catch-up and the live
// stream are one cursor, sent, so each proposal reaches the learner exactly once.
type learner struct {
	attempt  uint64
	phase    learnerPhase
	deadline time.Duration

	acceptedEpoch zk.Epoch
	// promised is true if this leader is the first that it accepted the epoch from.
	promised bool
	// last ends its log.
	last zk.Zxid

	snapshot       io.Reader
	chunksInFlight int
	// syncEnd is the leader's last zxid when catch-up began. NEWLEADER follows it.
	syncEnd                   zk.Zxid
	sent, acked, commitSent   zk.Zxid
	inFlight                  []sentBatch
	inFlightBytes             int
	askedRound, answeredRound uint64
}

type sentBatch struct {
	last  zk.Zxid
	bytes int
	at    time.Duration
}

// synced reports whether the learner has the leader's history and epoch on disk.
func (f *learner) synced() bool { return f.phase >= caughtUp }

func (n *Node) sendLearner(p *peer, m Message) {
	m.attempt = p.learner.attempt
	n.send(p, m)
}

func (n *Node) dismiss(p *peer) {
	if p.learner != nil {
		n.sendLearner(p, Message{kind: kindDismiss})
		p.learner = nil
	}
}

func (n *Node) dismissLaggards() {
	for _, p := range n.peers {
		switch f := p.learner; {
		case f == nil:
		case !f.synced() && n.now > f.deadline,
			f.synced() && len(f.inFlight) > 0 && n.now-f.inFlight[0].at > n.config.SyncTimeout:
			n.dismiss(p)
		}
	}
}

// admit answers FOLLOWERINFO.
func (n *Node) admit(p *peer, m *Message) {
	p.learner = &learner{attempt: m.attempt, acceptedEpoch: m.acceptedEpoch, deadline: n.now + n.config.InitTimeout}
	w := words(m.data)
	p.claim = w.claim()
	switch l := n.leading; {
	case l == nil, n.judge(p.claim) != noObjection:
		n.dismiss(p)
	case p.protocol < 2 && n.members.latest().Version != 0:
		n.dismiss(p) // it could not read the change
	// Where the membership can change, one that does not vote may have promised epochs while it did.
	case !p.voter && (!n.serving || m.acceptedEpoch > l.epoch && !n.dynamic()):
		n.dismiss(p)
	case l.phase > gathering && m.acceptedEpoch > l.epoch:
		// This voter could never join. A new epoch costs a moment and wins it back.
		n.host.Reached(StepNewerEpoch, p.id)
		n.look()
	default:
		n.establish()
	}
}

func (n *Node) fromLearner(p *peer, m *Message) error {
	switch f := p.learner; {
	case m.kind == kindLeave:
		p.learner = nil
	case m.kind == kindAckEpoch && f.phase == awaitingPromise:
		n.discover(p, m)
	case m.kind == kindAckChunk && f.chunksInFlight > 0:
		f.chunksInFlight--
		n.noteProgress(f)
	case m.kind == kindAck && f.phase >= sendingHistory && m.zxid <= f.sent:
		n.acknowledge(f, m.zxid)
	case m.kind == kindAckNewLeader && f.phase == awaitingSyncAck:
		f.phase = caughtUp
		n.establish()
		n.acknowledge(f, f.syncEnd)
	case m.kind == kindPong && m.number <= n.leading.sentRound:
		f.answeredRound = m.number
	case m.kind == kindRequest && f.phase == streaming:
		n.host.Deliver(p.id, m.data)
	default:
		return fmt.Errorf("unexpected message from a learner: %v", m)
	}
	return nil
}

// discover takes a learner's history, from ACKEPOCH.
func (n *Node) discover(p *peer, m *Message) {
	if p.protocol < 2 {
		p.claim = claim{anchor: point{zxid: m.commit}}
	}
	if n.leading.phase <= discovering && (history{m.epoch, m.zxid}).compare(n.history()) > 0 {
		n.host.Reached(StepBetterHistory, p.id)
		n.look()
		return
	}
	if n.judge(p.claim) != noObjection {
		n.dismiss(p)
		return
	}
	f := p.learner
	f.phase, f.last = awaitingHistory, m.zxid
	f.promised = f.acceptedEpoch < n.leading.epoch
	n.noteProgress(f)
	n.establish()
}

func (n *Node) acknowledge(f *learner, zxid zk.Zxid) {
	f.acked = max(f.acked, zxid)
	for len(f.inFlight) > 0 && f.inFlight[0].last <= f.acked {
		f.inFlightBytes -= f.inFlight[0].bytes
		f.inFlight = f.inFlight[1:]
	}
	must.Hold(f.acked <= f.sent && (len(f.inFlight) > 0 && f.inFlight[0].last > f.acked || f.inFlightBytes == 0), "a learner's window holds what is sent and not acknowledged")
	n.noteProgress(f)
	n.advanceCommit()
	n.applyCommitted()
}

// noteProgress keeps a long catch-up alive, so that no tree is too large to transfer.
func (n *Node) noteProgress(f *learner) {
	f.deadline = n.now + n.config.InitTimeout
	n.leading.deadline = f.deadline
}

// feed sends a learner whatever it is due.
func (n *Node) feed(p *peer) {
	l, f := n.leading, p.learner
	if f.phase == awaitingEpoch && l.phase > gathering {
		f.phase = awaitingPromise
		n.sendLearner(p, Message{kind: kindLeaderInfo, epoch: l.epoch})
	}
	if f.phase == awaitingHistory && l.phase > discovering {
		n.beginSync(p)
	}
	if f.phase == sendingSnapshot {
		n.sendSnapshot(p)
	}
	if f.phase == sendingHistory {
		n.sendProposals(p, f.syncEnd)
		if f.sent == f.syncEnd {
			f.phase = awaitingSyncAck
			n.sendLearner(p, Message{kind: kindNewLeader, epoch: l.epoch})
		}
	}
	if f.phase >= awaitingSyncAck {
		n.sendProposals(p, n.log.last())
	}
	if f.phase == caughtUp && n.serving {
		f.phase = streaming
		n.sendLearner(p, Message{kind: kindUpToDate, zxid: n.committed})
	}
	if f.phase != streaming {
		return
	}
	if commit := min(n.committed, f.sent); commit > f.commitSent {
		f.commitSent = commit
		n.sendLearner(p, Message{kind: kindCommit, commit: commit})
	}
	if p.voter && f.askedRound < l.wantedRound {
		f.askedRound = l.wantedRound
		n.sendLearner(p, Message{kind: kindPing, number: l.wantedRound})
	}
}

// beginSync chooses how a learner catches up.
func (n *Node) beginSync(p *peer) {
	f := p.learner
	f.phase, f.syncEnd, f.sent = sendingHistory, n.log.last(), n.log.floor(f.last)
	kind := kindDiff
	data := appendWords(nil, n.log.pointAt(f.sent).sum)
	switch {
	case f.last < n.log.base:
		kind = kindSnap
		f.phase, f.snapshot, f.sent = sendingSnapshot, n.host.Snapshot(), n.applied
		lineage := n.Lineage()
		data = lineage.encode(appendWords(nil, flag(n.log.match(p.claim.anchor) == unknown)))
	case f.sent != f.last:
		kind = kindTrunc
	}
	n.sendLearner(p, Message{kind: kind, zxid: f.sent, data: data})
}

func (n *Node) sendSnapshot(p *peer) {
	f := p.learner
	var chunk []byte
	for f.phase == sendingSnapshot && f.chunksInFlight < windowChunks/4 {
		if chunk == nil {
			chunk = make([]byte, n.config.ChunkBytes)
		}
		size, err := io.ReadFull(f.snapshot, chunk)
		f.chunksInFlight++
		n.sendLearner(p, Message{kind: kindChunk, data: chunk[:size]})
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			f.phase, f.snapshot = sendingHistory, nil
			n.sendLearner(p, Message{kind: kindSnapEnd})
		} else if err != nil {
			panic(fmt.Sprintf("zab: reading a snapshot from memory: %v", err))
		}
	}
}

// sendProposals moves the learner's cursor towards a zxid, as far as its window allows.
func (n *Node) sendProposals(p *peer, through zk.Zxid) {
	f := p.learner
	for f.sent < through && f.inFlightBytes < windowChunks*n.config.ChunkBytes {
		proposals := n.log.after(f.sent)
		count, bytes := 0, 0
		for count < len(proposals) && proposals[count].Zxid <= through && bytes < n.config.ChunkBytes {
			bytes += proposalOverhead + len(proposals[count].Payload)
			count++
		}
		previous := f.sent
		f.sent = proposals[count-1].Zxid
		f.commitSent = min(n.committed, f.sent)
		f.inFlight = append(f.inFlight, sentBatch{last: f.sent, bytes: bytes, at: n.now})
		f.inFlightBytes += bytes
		n.sendLearner(p, Message{kind: kindPropose, zxid: previous, commit: f.commitSent, proposals: proposals[:count]})
	}
}
