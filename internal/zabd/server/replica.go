package server

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/must"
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

func cutOrigin(payload []byte) (from origin, txn []byte) {
	r := codec.Reader{Rest: payload}
	from = origin{server: int(r.Uint()), conn: ConnID(r.Uint())}
	return from, r.Rest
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

func (r *replica) Snapshot() io.Reader {
	(*Node)(r).logTree("sending a snapshot")
	return r.tree.Freeze().Reader()
}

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
	n.storage.unsealed = true
	if reply := &n.result.Reply; reply.Op == zk.OpReconfig && reply.Err == zk.OK {
		// The old voters may now be shut down, so a restart must not find the change undecided.
		n.storage.nextJob().commit = true
	}
	n.reportDigests()
}

// applyToTree is the one way in which recovery, catch-up and broadcast change the tree. It fills n.result.
func (n *Node) applyToTree(proposal zk.Proposal) (origin, error) {
	from, txn := cutOrigin(proposal.Payload)
	previous := n.tree.Zxid()
	if err := n.tree.Apply(proposal.Zxid, txn, &n.result); err != nil {
		return from, fmt.Errorf("applying transaction %v: %w", proposal.Zxid, err)
	}
	n.logJump(previous, proposal.Zxid)
	n.storage.loggedCount++
	n.storage.loggedBytes += int64(len(proposal.Payload))
	n.env.Observer.Applied(previous, proposal, n.checksum)
	return from, nil
}

// sumUp covers the tree's counts too, which a server that loads a snapshot makes afresh.
func (n *Node) sumUp() uint64 {
	counts := n.tree.Counts()
	return n.tree.Checksum() + uint64(counts.DataBytes)<<32 + uint64(counts.Ephemerals)<<16 + uint64(counts.Nodes)
}

func (r *replica) Serve(leader int, epoch zk.Epoch) {
	n := (*Node)(r)
	n.led, n.leaderID, n.epoch = true, leader, epoch
	n.auditee.due = nil // an earlier leader may have named a zxid that never comes
	if leader == n.config.ID {
		n.sequencer = newSequencer(n)
		n.sequencer.overrideMembership()
	} else if n.needsAudit() {
		n.toLeader(&errand{kind: errandAudit})
		return
	}
	n.openToClients()
}

func (n *Node) openToClients() {
	must.Hold(n.led && !n.open, "a node opens once for each leader")
	n.open = true
	lineage := n.zab.Lineage()
	n.note(MarkServing, "role", n.role(), "leader", n.leaderID, "epoch", n.epoch, zxidAttr("zxid", n.tree.Zxid()), ensembleAttr(&lineage))
	n.announceRole()
}

// ensembleAttr is empty, and so is not logged, while the identity is unknown.
func ensembleAttr(lineage *zab.Lineage) slog.Attr {
	if lineage.Identity() == 0 {
		return slog.Attr{}
	}
	return slog.String("ensemble", fmt.Sprintf("%016x", lineage.Identity()))
}

func (r *replica) Suspend() {
	n := (*Node)(r)
	if n.sequencer != nil && n.sequencer.lastExpiry > n.tree.Zxid() {
		n.reach(MarkExpiryInterrupt)
	}
	n.led, n.leaderID, n.epoch, n.sequencer = false, 0, 0, nil
	n.closeToClients()
	n.errands = nil
}

// closeToClients closes every connection. The clients' writes are now undecided,
// and their watches must be checked again against whatever tree comes next.
func (n *Node) closeToClients() {
	n.open = false
	for _, c := range n.sortedConns() {
		n.closeConn(c)
	}
	n.barriers, n.touched = nil, nil
	n.announceRole()
}

// Conflict implements zab.ConflictReporter.
func (r *replica) Conflict(peer int, refusing bool, finding string) {
	n := (*Node)(r)
	if refusing {
		n.env.Log.Warn(string(MarkKeptOut), "peer", peer, "found", finding, "advice", "its log says what to do")
		n.reach(MarkKeptOut)
		return
	}
	n.env.Log.Error(string(MarkStayingOut), "peer", peer, "found", finding, "advice", fmt.Sprintf(
		"this server has kept its files. To take the peer's data, stop this server and move the files in %s aside, all but myid. "+
			"To keep this server's data, do that on the servers that differ from it, and start them one at a time while this one runs", n.directories()))
	n.reach(MarkStayingOut)
}

func (n *Node) announceRole() { n.env.Observer.RoleChanged(n.role(), n.epoch) }

var loggedSteps = map[zab.Step]Mark{
	zab.StepElection: MarkElection, zab.StepElected: MarkElected, zab.StepFollowing: MarkFollowing,
	zab.StepDiff: MarkDiff, zab.StepTrunc: MarkTrunc, zab.StepSnap: MarkSnap, zab.StepNewLeader: MarkNewLeader,
	zab.StepBetterHistory: MarkBetterHistory, zab.StepNewerEpoch: MarkNewerEpoch,
	zab.StepQuorumLost: MarkQuorumLost, zab.StepCounterWrap: MarkCounterWrap, zab.StepRetired: MarkRetired,
}

func (r *replica) Reached(step zab.Step, peer int) {
	switch n := (*Node)(r); {
	case step == zab.StepSyncBroken:
		n.reach(MarkSyncBroken)
	case step == zab.StepInherited:
		n.reach(MarkInheritedCommit)
	case step == zab.StepElection && n.zab != nil: // at start-up, recovery has just said where the log ends
		n.note(MarkElection, zxidAttr("last", n.zab.Last()))
	case step == zab.StepElection, step == zab.StepQuorumLost, step == zab.StepCounterWrap, step == zab.StepRetired:
		n.note(loggedSteps[step])
	default:
		n.note(loggedSteps[step], "peer", peer, zxidAttr("last", n.zab.Last()))
	}
}
