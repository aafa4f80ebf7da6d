package sim

import (
	"cmp"
	"math"
	"slices"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

// promises listens to what the servers tell each other, and holds them to it at once. A client
// would see most of these failures only after two or three more faults, each at the right moment.
type promises struct {
	*invariants
	auditor auditor
	// dice are its own, so that a run goes the same way with the invariants off.
	dice dice
	// words is indexed by node.
	words []word
	// moment orders pongs and the requests that they must follow.
	moment    uint64
	committed zk.Zxid
	// members caches the reading of the latest text of a membership.
	members string
	voters  []int
	// looks counts those of the patrol, and resting is what the last found.
	patrolTimer *sched.Timer
	looks       int
	resting     []*process
}

// word is what one node has said, in all its lives.
type word struct {
	acked zk.Zxid
	// It has offered to lead up to one epoch, promised up to another, and taken the history of a third.
	led, promised, joined zk.Epoch
	// pledges has the first that it made for each epoch.
	pledges map[zk.Epoch]pledge
	// announced is its history while it is elected, and electedWith that before it took a new epoch.
	announced, electedWith stored
	// These are indexed by leader: the last offer that it got, and the moment of its last pong.
	offers []offer
	ponged []uint64
	// asked has the moment of each barrier that it has yet to confirm, while it leads.
	asked []uint64
}

type pledge struct {
	leader  int
	history stored
}

// offer is a leader's answer to one attempt to follow it. End is where its log stood when the catch-up began.
type offer struct {
	attempt uint64
	epoch   zk.Epoch
	end     zk.Zxid
}

func newPromises(i *invariants, nodes int, d dice) promises {
	words := make([]word, nodes+1)
	for id := range words {
		words[id] = word{pledges: map[zk.Epoch]pledge{}, offers: make([]offer, nodes+1), ponged: make([]uint64, nodes+1)}
	}
	return promises{invariants: i, auditor: auditor{credit: mostCredit}, dice: d, words: words}
}

// binding is false for a process that the run does not judge, or that is still booting.
func (w *promises) binding(p *process) bool {
	return !w.waived && p.node != nil && w.cluster.rehearsal == nil
}

// sent hears one frame on its way to a peer.
func (w *promises) sent(p *process, to int, frame []byte) {
	if !w.binding(p) {
		return
	}
	m := readMessage(frame)
	w.checkChatter(p, to, &m, frame)
	kind, attempt, epoch, zxid := m.kind, m.attempt, m.epoch, m.zxid
	id := p.config.ID
	own, made, got := &w.words[id], &w.words[to].offers[id], w.words[id].offers[to]
	switch {
	case kind == followerInfoKind:
		p.chooseLeader(to)
	case kind == leaveKind:
		w.leaves(p)
	case kind == statusKind:
		if p.looking = m.role == lookingRole || m.role == candidateRole; m.role == electedRole {
			own.announced = stored{current: epoch, last: zxid}
		}
		if p.looking {
			w.voted(p, to, &m)
		}
	case kind == leaderInfoKind:
		if own.announced.current < epoch {
			own.electedWith = own.announced
		}
		*made = offer{attempt: attempt, epoch: epoch}
		own.led = max(own.led, epoch)
	case kind == diffKind || kind == truncKind || kind == snapKind:
		if made.end = p.node.LastLogged(); own.promised < made.epoch {
			own.promise(made.epoch, id, stored{})
			w.requireStored(p.machine, urgent, "counted itself into its epoch", stored{accepted: made.epoch})
		}
	case kind == pongKind:
		w.moment++
		own.ponged[to] = w.moment
	case attempt != got.attempt:
	case kind == ackEpochKind:
		own.promise(got.epoch, to, stored{current: epoch, last: zxid})
		w.requireStored(p.machine, urgent, "answered a leader's epoch", stored{got.epoch, epoch, zxid})
	case kind != ackKind && kind != ackNewLeaderKind:
	case got.epoch < own.promised:
		w.broken(ruleBrokenPromise, "Node %d acknowledged the leader of epoch %d, after it had promised epoch %d.", id, got.epoch, own.promised)
	case kind == ackKind:
		own.acked = max(own.acked, zxid)
		w.requireStored(p.machine, routine, "acknowledged a proposal", stored{last: zxid})
	default:
		own.acked, own.joined = max(own.acked, got.end), got.epoch
		w.requireStored(p.machine, urgent, "acknowledged NEWLEADER", stored{got.epoch, got.epoch, got.end})
	}
}

// voted hears the status of a node that is looking for a leader. Discovery makes up for a careless election, at the cost of another.
func (w *promises) voted(p *process, to int, m *message) {
	id := p.config.ID
	if receiver := w.cluster.machines[to-1].process; receiver != nil {
		from := &receiver.peers[id]
		from.hasLooked, from.hasVoted = true, from.hasVoted || m.number == uint64(to)
	}
	if m.number != 0 && !p.config.Reconfig && slices.Contains(p.config.Observers, id) {
		w.broken(ruleNoQuorum, "Node %d voted, and is an observer.", id)
	}
	if m.role == candidateRole && !p.isQuorum(func(other int) bool { return p.peers[other].hasLooked }) {
		w.broken(ruleNoQuorum, "Node %d stood for election, and had never heard from a quorum that was looking for a leader.", id)
	}
}

func (w *promises) elected(p *process) {
	if w.binding(p) && !p.isQuorum(func(other int) bool { return p.peers[other].hasVoted }) {
		w.broken(ruleNoQuorum, "Node %d took itself for elected, and no quorum had ever voted for it.", p.config.ID)
	}
}

// isQuorum counts a process itself, and the other nodes that pass a test.
func (p *process) isQuorum(test func(id int) bool) bool {
	return !slices.ContainsFunc(p.node.Electorates(), func(voters []int) bool {
		return !majorityOf(voters, func(id int) bool { return id == p.config.ID || test(id) })
	})
}

func (w *word) promise(epoch zk.Epoch, leader int, history stored) {
	if w.promised = max(w.promised, epoch); w.pledges[epoch].leader == 0 {
		w.pledges[epoch] = pledge{leader, history}
	}
}

// backs reports whether a pledge can count towards a leader's epoch.
func (p pledge) backs(leader int, history stored) bool {
	return p.leader == leader && cmp.Or(cmp.Compare(p.history.current, history.current), cmp.Compare(p.history.last, history.last)) <= 0
}

// requireStored compares what a node has just vouched for with what would survive if it lost power now.
func (w *promises) requireStored(m *machine, need urgency, deed string, vouched stored) {
	switch found, looked, err := w.auditor.look(m, need); {
	case !looked:
	case err != nil:
		w.broken(ruleBrokenPromise, "Node %d %s, and could not have started after a loss of power then: %v.", m.config.ID, deed, err)
	case found.accepted < vouched.accepted || found.current < vouched.current || found.last < vouched.last:
		w.broken(ruleBrokenPromise, "Node %d %s, which takes %v, when its disk held only %v.", m.config.ID, deed, vouched, found)
	}
}

// epochStored checks that a follower's new epoch did not reach the disk ahead of its history.
func (w *promises) epochStored(p *process) {
	if !w.binding(p) {
		return
	}
	found, looked, err := w.auditor.look(p.machine, urgent)
	if !looked || err != nil {
		return
	}
	// Of two leaders that offered one epoch, only one has begun a catch-up.
	for _, got := range w.words[p.config.ID].offers {
		if got.epoch == found.current && found.last < got.end {
			w.broken(ruleBrokenPromise, "Node %d stored epoch %d with a log that ends at %v, and that epoch's history runs to %v.",
				p.config.ID, found.current, found.last, got.end)
		}
	}
}

func majorityOf(voters []int, test func(id int) bool) bool {
	count := 0
	for _, id := range voters {
		if test(id) {
			count++
		}
	}
	return 2*count > len(voters)
}

// beganToLead checks what a leader that serves must have behind it.
func (w *promises) beganToLead(p *process, epoch zk.Epoch) {
	if !w.binding(p) {
		return
	}
	leader := p.config.ID
	w.words[leader].asked, w.words[leader].led = nil, max(w.words[leader].led, epoch)
	has := p.node.Status().Zxid
	if w.committed.Epoch() < epoch && has < w.committed {
		w.broken(ruleCommitForgotten, "Node %d began to lead epoch %d with transactions up to %v, and %v was committed.", leader, epoch, has, w.committed)
		return
	}
	if !p.isQuorum(func(id int) bool { return w.words[id].pledges[epoch].backs(leader, w.words[leader].electedWith) }) ||
		!p.isQuorum(func(id int) bool { return w.words[id].joined >= epoch }) {
		w.broken(ruleNoQuorum, "Node %d began to lead epoch %d before a quorum of %v had promised it that epoch, shown no better history, and taken its own.",
			leader, epoch, p.node.Electorates())
		return
	}
	w.requireStored(p.machine, urgent, "began to lead", stored{epoch, epoch, has})
}

// applied checks a transaction that no node had applied before. Followers' acknowledgements count as they stand, and a leader by its disk.
func (w *promises) applied(p *process, zxid zk.Zxid) {
	if zxid <= w.committed || !w.binding(p) {
		return
	}
	w.committed = zxid
	voters := w.votersOf(p)
	acknowledged := func(id int) bool { return w.words[id].acked >= zxid && w.words[id].joined >= zxid.Epoch() }
	holds := func(id int) bool {
		// A sole voter applies what it inherits before anyone has heard that it leads.
		if acknowledged(id) || id != p.config.ID && w.words[id].led < zxid.Epoch() {
			return acknowledged(id)
		}
		found, looked, err := w.auditor.look(w.cluster.machines[id-1], routine)
		return !looked || err == nil && found.last >= zxid
	}
	if !majorityOf(voters, acknowledged) && !majorityOf(voters, holds) {
		w.broken(ruleNoQuorum, "Node %d applied transaction %v before a majority of %v had it on disk.", p.config.ID, zxid, voters)
	}
}

// votersOf is who had to agree to the transaction that a node has just applied.
func (w *promises) votersOf(p *process) []int {
	if !p.config.Reconfig || p.config.Store.Config == "" {
		return p.config.Voters
	}
	if text := p.node.Members(); text != w.members {
		list, _ := member.ParseList(text) // nonsense has no voters, and so no majority
		w.members, w.voters = text, list.Voters()
	}
	return w.voters
}

// barrier hears of a sync or a resume that a leader takes, and in the same order of each that it confirms.
func (w *promises) barrier(p *process, confirmed bool) {
	if !w.binding(p) {
		return
	}
	leader := p.config.ID
	own := &w.words[leader]
	if w.moment++; !confirmed {
		own.asked = append(own.asked, w.moment)
		return
	}
	asked := uint64(math.MaxUint64)
	if len(own.asked) > 0 {
		asked, own.asked = own.asked[0], own.asked[1:]
	}
	if !p.isQuorum(func(id int) bool { return w.words[id].ponged[leader] > asked }) {
		w.broken(ruleNoQuorum, "Node %d confirmed that it still led, and no quorum of %v had answered it since the request came.", leader, p.node.Electorates())
	}
}
