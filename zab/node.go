package zab

import (
	"cmp"
	"slices"
	"time"

	"github.com/zabotage/zabotage/internal/must"
	"github.com/zabotage/zabotage/zk"
)

// Node is one member of an ensemble.
type Node struct {
	config  Config
	host    Host
	now     time.Duration
	members members
	// voter, here and in a peer, says that it votes in a membership that is in force.
	voter bool
	peers []*peer // by id

	// The epochs and the log run ahead of the disk by the writes in queue. A node
	// neither votes nor follows until that is empty, so what it then says is on disk.
	acceptedEpoch, currentEpoch zk.Epoch
	log                         recentLog
	queue                       []queuedWrite
	durable                     zk.Zxid
	// Applied never passes committed or durable.
	committed, applied zk.Zxid
	// diverged is set when the log cannot be cut back to the leader's. The node then follows only one that holds all of it.
	diverged bool

	// At most one of these is set. With neither, the node is looking.
	leading   *leadership
	following *followership
	serving   bool

	vote          int
	viable        bool
	attempts      uint64
	shyUntil      time.Duration
	nextHeartbeat time.Duration
	outgoing      Message
	scratch       []byte
}

// peer is another node.
type peer struct {
	id    int
	voter bool
	link
	// remindAt is when a conflict with it may be reported again.
	remindAt time.Duration
}

// link is what a node knows of a peer for as long as their link lasts.
type link struct {
	linked         bool
	heard          time.Duration
	protocol       int
	reconfigurable bool
	// status is the last that it sent, and told the last that it was sent.
	status, told status
	// claim is the last that it made, and objection what this node has against that.
	claim     claim
	objection objection
	// agreedAt is when there last was no conflict with it.
	agreedAt time.Duration
	// shunned is set once it has offered a snapshot that would undo commits, as a leader of protocol 1 can.
	shunned bool
	// toldOf is the last membership that it was sent.
	toldOf zk.Zxid
	// learner is set while this node leads and the peer follows it.
	learner *learner
}

type queuedWrite struct {
	at time.Duration
	// last is where the log ends once the write is durable.
	last zk.Zxid
	// then is dropped when the role that asked for it ends.
	then func()
}

// New returns a node that is looking for a leader, with every link down.
func New(config Config, recovered Recovered, host Host, now time.Duration) *Node {
	n := &Node{
		config: config, host: host, now: now,
		vote:          nobody,
		acceptedEpoch: recovered.AcceptedEpoch, currentEpoch: recovered.CurrentEpoch,
		committed: recovered.Applied, applied: recovered.Applied,
	}
	n.log.reset(recovered.Base, recovered.Lineage)
	n.log.reserve(len(recovered.Log) * 5 / 4)
	for _, proposal := range recovered.Log {
		n.log.add(proposal)
	}
	n.durable = n.log.last()
	n.members.host, _ = host.(Reconfigurable)
	n.loadMembership()
	host.Reached(StepElection, 0)
	return n
}

// Advance sets the monotonic clock for the events that follow.
func (n *Node) Advance(now time.Duration) { n.now = now }

// LinkUp reports a new link to a peer. Unless the Host is Reconfigurable, one that Config does not list is ignored.
func (n *Node) LinkUp(id int) {
	if id == n.config.ID || id == nobody || !n.dynamic() && !n.members.votes(id) && !slices.Contains(n.config.Observers, id) {
		return
	}
	p := n.peer(id)
	if p == nil {
		n.peers = slices.DeleteFunc(n.peers, func(p *peer) bool { return !p.linked && !p.voter })
		p = &peer{id: id, voter: n.members.votes(id)}
		n.peers = append(n.peers, p)
		slices.SortFunc(n.peers, func(a, b *peer) int { return cmp.Compare(a.id, b.id) })
	}
	n.unlink(p)
	p.linked, p.heard, p.agreedAt = true, n.now, n.now
	s := n.status()
	s.counts = p.voter
	n.sendStatus(p, s)
}

// LinkDown reports that a link has ended.
func (n *Node) LinkDown(id int) {
	if p := n.peer(id); p != nil {
		n.unlink(p)
	}
}

// Receive takes a peer's next message. The node keeps its proposals' payloads.
func (n *Node) Receive(id int, m *Message) {
	p := n.peer(id)
	if p == nil || !p.linked {
		return
	}
	p.heard = n.now
	var err error
	switch {
	case m.kind == kindStatus:
		p.takeStatus(m)
	case m.kind == kindMembers:
		n.hearOfMembers(m)
	case m.kind == kindFollowerInfo:
		n.admit(p, m)
	case m.kind < kindLeaderInfo:
		if p.learner != nil && p.learner.attempt == m.attempt {
			err = n.fromLearner(p, m)
		}
	case n.following != nil && n.following.leader == p && n.following.attempt == m.attempt:
		err = n.fromLeader(m)
	}
	if err != nil {
		n.disconnect(p, err.Error())
	}
}

// Stored reports that the oldest count writes are durable.
func (n *Node) Stored(count int) {
	for range count {
		write := n.queue[0]
		n.queue = n.queue[1:]
		n.durable = write.last
		if write.then != nil {
			write.then()
		}
	}
	if n.leading != nil {
		n.advanceCommit()
	}
	n.applyCommitted()
}

// Flush acts on the events so far and on the time. It returns when it must be called again.
func (n *Node) Flush() time.Duration {
	heartbeat := n.now >= n.nextHeartbeat
	if heartbeat {
		n.nextHeartbeat = n.now + n.config.Heartbeat
		n.checkTimeouts()
	}
	n.judgePeers()
	if n.dynamic() {
		n.gossip()
	}
	if n.leading != nil {
		n.flushLeader()
	}
	if n.leading == nil && n.following == nil {
		n.elect()
	}
	if n.following != nil {
		n.flushFollower()
	}
	n.announce(heartbeat)
	n.trimLog()
	must.Hold(n.log.base <= n.applied && n.applied <= n.committed && n.committed <= n.log.last(), "what is applied is committed, and what is committed is in the log")
	must.Hold(len(n.queue) > 0 || n.leading != nil || n.durable == n.log.last(), "with no write queued, the whole log is durable")
	must.Hold(n.leading == nil || n.following == nil, "a node has one role")
	return n.nextHeartbeat
}

// Tell sends an opaque payload, in order with the broadcast: from a learner that
// serves to its leader, or from a leader to a learner. Otherwise it is dropped.
func (n *Node) Tell(id int, payload []byte) {
	switch p := n.peer(id); {
	case p == nil || !n.serving:
	case p.learner != nil && p.learner.phase == streaming:
		n.sendLearner(p, Message{kind: kindNotice, data: payload})
	case n.following != nil && n.following.leader == p:
		n.sendLeader(Message{kind: kindRequest, data: payload})
	}
}

// Last is the zxid at the end of the log, committed or not.
func (n *Node) Last() zk.Zxid { return n.log.last() }

// Committed is the last zxid that the node knows to be committed.
func (n *Node) Committed() zk.Zxid { return n.committed }

// Lineage is that of the history that has been applied, to be stored with a snapshot of it.
func (n *Node) Lineage() Lineage { return n.log.lineageAt(n.applied) }

func (n *Node) peer(id int) *peer {
	for _, p := range n.peers {
		if p.id == id {
			return p
		}
	}
	return nil
}

func (n *Node) send(p *peer, m Message) {
	if p.linked {
		n.outgoing = m // keeps the message off the heap
		n.host.Send(p.id, &n.outgoing)
	}
}

func (n *Node) store(write Write, then func()) {
	n.queue = append(n.queue, queuedWrite{at: n.now, last: n.log.last(), then: then})
	n.host.Store(write)
}

func (n *Node) applyCommitted() {
	n.settle(n.committed)
	limit := min(n.committed, n.durable)
	if n.applied >= limit {
		return
	}
	for _, proposal := range n.log.after(n.applied) {
		if proposal.Zxid > limit {
			break
		}
		n.applied = proposal.Zxid
		n.host.Apply(proposal)
	}
}

func (n *Node) checkTimeouts() {
	for _, p := range n.peers {
		if p.linked && n.now-p.heard > n.config.SyncTimeout {
			n.disconnect(p, "silent for too long")
		}
	}
	// A node whose disk hangs would hold its clients, or a whole ensemble, for ever.
	diskHung := len(n.queue) > 0 && n.now-n.queue[0].at > n.config.InitTimeout && !n.isOnlyVoter()
	switch {
	case n.leading == nil && n.following == nil:
	case diskHung, !n.serving && n.now > n.deadline():
		n.look()
	case n.leading != nil:
		n.dismissLaggards()
	}
}

// deadline is when a node that does not serve yet gives up its role.
func (n *Node) deadline() time.Duration {
	if n.leading != nil {
		return n.leading.deadline
	}
	return n.following.deadline
}

func (n *Node) disconnect(p *peer, reason string) {
	n.unlink(p)
	n.host.Disconnect(p.id, reason)
}

func (n *Node) unlink(p *peer) {
	p.link = link{}
	if n.following != nil && n.following.leader == p {
		n.look()
	}
}

// look ends the node's role.
func (n *Node) look() {
	if n.leading != nil {
		n.storeProposed()
		for _, p := range n.peers {
			n.dismiss(p)
		}
	} else {
		n.sendLeader(Message{kind: kindLeave})
		if !n.serving && n.following.phase > awaitingSync {
			n.host.Reached(StepSyncBroken, n.following.leader.id)
		}
	}
	n.leading, n.following, n.vote, n.viable = nil, nil, nobody, false
	n.committed = n.applied
	for i := range n.queue {
		n.queue[i].then = nil
	}
	if n.serving {
		n.serving = false
		n.host.Suspend()
	}
	n.host.Reached(StepElection, 0)
}
