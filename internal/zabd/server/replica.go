package server

import (
	"fmt"
	"io"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zab"
	"github.com/zabotage/zabotage/zk"
)

// replica is a Node as package zab sees it. The type keeps these methods from drivers.
type replica Node

// origin heads each proposal's payload, and says which connection awaits the result.
type origin struct {
	server int
	conn   ConnID // zero if none does
}

func (o origin) encode(dst []byte) []byte {
	return codec.AppendUints(dst, uint64(o.server), uint64(o.conn))
}

func (r *replica) Send(peer int, message *zab.Message) {
	if r.failed {
		return
	}
	frame, start := codec.BeginFrame(r.frame[:0])
	r.frame = codec.EndFrame(message.Encode(frame), start)
	r.env.Driver.SendPeer(peer, r.frame)
}

func (r *replica) Disconnect(peer int, reason string) {
	(*Node)(r).note(MarkLinkDropped, "peer", peer, "reason", reason)
	r.env.Driver.ClosePeer(peer)
}

func (r *replica) Store(write zab.Write) { (*Node)(r).queueWrite(write) }

func (r *replica) Snapshot() io.Reader { return r.tree.Freeze().Reader() }

func (r *replica) Restore() zab.Restorer { return (*Node)(r).newRestorer() }

func (r *replica) Deliver(peer int, payload []byte) { (*Node)(r).takeErrands(peer, payload) }

func (r *replica) Apply(proposal zk.Proposal) {
	n := (*Node)(r)
	if n.failed {
		return
	}
	from, err := n.applyToTree(proposal)
	if err != nil {
		n.fail(err)
		return
	}
	if n.sequencer != nil {
		n.sequencer.pending.Applied(proposal.Zxid)
	}
	// Events go first: no reply may show a change before its event has arrived.
	n.fireWatches(proposal.Zxid, n.result.Changes)
	if c := n.conns[from.conn]; from.server == n.config.ID && c != nil && c.session == n.result.Session {
		n.completeWrite(c)
	}
	if n.result.Closed {
		if c := n.bySession[n.result.Session]; c != nil {
			n.closeConn(c)
		}
	}
}

// applyToTree is the one way in which recovery, catch-up and broadcast change the tree. It fills n.result.
func (n *Node) applyToTree(proposal zk.Proposal) (origin, error) {
	payload := codec.Reader{Rest: proposal.Payload}
	from := origin{server: int(payload.Uint()), conn: ConnID(payload.Uint())}
	previous := n.tree.Zxid()
	if err := n.tree.Apply(proposal.Zxid, payload.Rest, &n.result); err != nil {
		return from, fmt.Errorf("applying transaction %v: %w", proposal.Zxid, err)
	}
	n.storage.loggedCount++
	n.storage.loggedBytes += int64(len(proposal.Payload))
	if n.env.Observer != nil {
		n.env.Observer.Applied(previous, proposal, n.tree.Checksum)
	}
	return from, nil
}

func (r *replica) Serve(leader int, epoch zk.Epoch) {
	n := (*Node)(r)
	n.leaderID, n.epoch = leader, epoch
	if leader == n.config.ID {
		n.sequencer = newSequencer(n)
	}
	n.note(MarkServing, "role", n.role(), "leader", leader, "epoch", epoch, zxidAttr("zxid", n.tree.Zxid()))
	n.announceRole()
}

// Suspend closes every connection. The clients' writes are now undecided, and
// their watches must be checked again against whatever tree comes next.
func (r *replica) Suspend() {
	n := (*Node)(r)
	if n.sequencer != nil && n.sequencer.lastExpiry > n.tree.Zxid() {
		n.reach(MarkExpiryInterrupt)
	}
	n.leaderID, n.epoch, n.sequencer = 0, 0, nil
	for _, c := range n.sortedConns() {
		n.closeConn(c)
	}
	n.barriers, n.touched, n.errands = nil, nil, nil
	n.announceRole()
}

func (n *Node) announceRole() {
	if n.env.Observer != nil {
		n.env.Observer.RoleChanged(n.role(), n.epoch)
	}
}

var loggedSteps = map[zab.Step]Mark{
	zab.StepElection: MarkElection, zab.StepElected: MarkElected, zab.StepFollowing: MarkFollowing,
	zab.StepDiff: MarkDiff, zab.StepTrunc: MarkTrunc, zab.StepSnap: MarkSnap, zab.StepNewLeader: MarkNewLeader,
	zab.StepBetterHistory: MarkBetterHistory, zab.StepNewerEpoch: MarkNewerEpoch,
	zab.StepQuorumLost: MarkQuorumLost, zab.StepCounterWrap: MarkCounterWrap,
}

func (r *replica) Reached(step zab.Step, peer int) {
	switch n := (*Node)(r); {
	case step == zab.StepSyncBroken:
		n.reach(MarkSyncBroken)
	case step == zab.StepInherited:
		n.reach(MarkInheritedCommit)
	case peer == 0:
		n.note(loggedSteps[step])
	default:
		n.note(loggedSteps[step], "peer", peer)
	}
}
