package server

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/zab"
	"github.com/zabotage/zabotage/zk"
)

// Servers compare their trees as they run. The leader names the last zxid that it
// has proposed, which nobody can have passed, and each server reports its tree's
// digest on reaching it. One that differs from a quorum ends. Short of a quorum,
// nobody knows who is right, and one that differs from the leader takes no clients.

const (
	// auditProtocol is the first peer protocol that has audits.
	auditProtocol = 2
	// openAudits is how many the leader keeps, for followers that are behind.
	openAudits = 64
	// digestEvery spreads the hashing of changed nodes, so that an audit holds up no request.
	digestEvery = 8192
)

// verdict is what a leader makes of a digest. The numbers are part of the format between peers.
type verdict uint8

const (
	agrees verdict = iota + 1
	disputed
	outvoted
)

// auditee is a server's own part in audits.
type auditee struct {
	// due are the zxids at which it owes a digest.
	due []zk.Zxid
	// verdict is the last on this tree, and zero before the first.
	verdict verdict
	// summing is set once the tree keeps a digest.
	summing bool
}

// audit is the leader's record of the digests at one zxid, by server.
type audit struct {
	zxid    zk.Zxid
	reports map[int]*report
}

type report struct {
	digest, boot uint64
	told         verdict
}

// needsAudit reports whether a follower's tree must be compared with its leader's before any client sees it.
func (n *Node) needsAudit() bool {
	return n.auditee.verdict != agrees && slices.ContainsFunc(n.zab.Peers(), func(p zab.Peer) bool {
		return p.ID == n.leaderID && p.Protocol >= auditProtocol
	})
}

func (n *Node) oweDigest(zxid zk.Zxid) {
	n.auditee.due = append(n.auditee.due, zxid)
	n.reportDigests()
}

// reportDigests is called after each transaction.
func (n *Node) reportDigests() {
	a, zxid := &n.auditee, n.tree.Zxid()
	for len(a.due) > 0 && a.due[0] <= zxid {
		a.due, a.summing = a.due[1:], true
		n.toLeader(&errand{kind: errandDigest, zxid: zxid, boot: n.boot, body: codec.AppendUints(nil, n.tree.Checksum())})
	}
	if a.summing && zxid%digestEvery == 0 {
		n.tree.Checksum()
	}
}

func (n *Node) takeVerdict(e *errand) {
	before := n.auditee.verdict
	n.auditee.verdict = verdict(e.number())
	switch n.auditee.verdict {
	case agrees:
		if n.led && !n.open {
			n.openToClients()
		}
	case outvoted:
		n.failAudit(e.zxid)
	case disputed:
		if before != disputed {
			n.env.Log.Error(string(MarkTreeDisputed), "leader", n.leaderID, zxidAttr("zxid", e.zxid),
				"advice", "this server takes no clients until enough servers are up for a quorum to show which tree is right")
			n.reach(MarkTreeDisputed)
		}
		n.closeToClients()
	}
}

func (n *Node) failAudit(zxid zk.Zxid) {
	n.fail(fmt.Errorf("this server's tree differs from that of a quorum of the ensemble at %v: if a restart does not mend that, "+
		"move the files in %s aside, all but myid, so that it copies the ensemble's data", zxid, n.directories()))
}

// auditIfChanged is the periodic audit.
func (s *sequencer) auditIfChanged() {
	if last := len(s.audits) - 1; last < 0 || s.audits[last].zxid != s.node.zab.Last() {
		s.beginAudit()
	}
}

func (s *sequencer) beginAudit() {
	n := s.node
	peers := slices.DeleteFunc(n.zab.Peers(), func(p zab.Peer) bool { return !p.Synced || p.Protocol < auditProtocol })
	if len(peers) == 0 {
		return
	}
	zxid := n.zab.Last()
	s.audits = append(s.audits[max(0, len(s.audits)+1-openAudits):], audit{zxid, map[int]*report{}})
	for _, p := range peers {
		s.answer(p.ID, &errand{kind: errandProbe, zxid: zxid})
	}
	n.oweDigest(zxid)
}

func (s *sequencer) takeDigest(server int, e *errand) {
	for _, a := range slices.Backward(s.audits) {
		if a.zxid == e.zxid {
			a.reports[server] = &report{digest: e.number(), boot: e.boot}
			s.judge(a)
			return
		}
	}
}

func (s *sequencer) judge(a audit) {
	n := s.node
	own := a.reports[n.config.ID]
	if own == nil {
		return
	}
	electorates, decided := n.zab.Voters(), false
	for _, r := range a.reports {
		if !isQuorum(electorates, func(id int) bool { return a.reports[id] != nil && a.reports[id].digest == r.digest }) {
			continue
		}
		if decided = true; r.digest != own.digest {
			n.failAudit(a.zxid)
			return
		}
	}
	for _, server := range slices.Sorted(maps.Keys(a.reports)) {
		r, v := a.reports[server], disputed
		if r.digest == own.digest {
			v = agrees
		} else if decided {
			v = outvoted
		}
		if server != n.config.ID && v != r.told {
			r.told = v
			s.answer(server, &errand{kind: errandVerdict, zxid: a.zxid, boot: r.boot, body: codec.AppendUints(nil, uint64(v))})
		}
	}
}

// isQuorum reports whether a majority of each set of voters passes a test.
func isQuorum(electorates [][]int, test func(id int) bool) bool {
	for _, voters := range electorates {
		count := 0
		for _, id := range voters {
			if test(id) {
				count++
			}
		}
		if 2*count <= len(voters) {
			return false
		}
	}
	return true
}
