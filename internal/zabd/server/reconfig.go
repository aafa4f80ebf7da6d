package server

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zab"
	"github.com/zabotage/zabotage/zk"
)

// reconfigure proposes a change of membership, or returns why not. The checks are in ZooKeeper's order.
func (s *sequencer) reconfigure(zxid zk.Zxid, caller store.Caller, request *zk.Reconfig) zk.Code {
	n := s.node
	if request == nil {
		request = &zk.Reconfig{FromVersion: zk.AnyConfig}
	}
	switch {
	case !n.config.Reconfig:
		return zk.ErrReconfigDisabled
	case s.leases[caller.Session] == nil:
		return zk.ErrSessionExpired
	case !n.dynamic():
		return zk.ErrUnimplemented
	case s.lastReconfig > n.zab.Committed():
		return zk.ErrReconfigInProgress
	case request.FromVersion != zk.AnyConfig && request.FromVersion != s.members.Version:
		return zk.ErrBadVersion
	}
	next, err := s.members.Change(*request)
	next.Version = zxid
	switch least := n.config.FewestVoters; {
	case errors.Is(err, member.ErrID):
		return s.refuse(zk.ErrMarshalling, err)
	case err != nil:
		return s.refuse(zk.ErrBadArguments, err)
	case len(next.Voters()) < least:
		return s.refuse(zk.ErrBadArguments, fmt.Errorf("it would leave fewer than %d voters", least))
	}
	if code := s.checkPeers(next); code != zk.OK {
		return code
	}
	payload, code := s.pending.Reconfigure(s.payload, zxid, n.now.WallMillis, caller, s.members.String(), next.String())
	if code == zk.OK {
		s.members, s.lastReconfig = next, zxid
		n.note(MarkReconfigProposed, zxidAttr("version", zxid), "voters", fmt.Sprint(next.Voters()))
		s.propose(payload)
	}
	return code
}

func (s *sequencer) checkPeers(next member.List) zk.Code {
	n := s.node
	synced := []int{n.config.ID}
	for _, p := range n.zab.Peers() {
		_, stays := next.Find(p.ID)
		if _, was := s.members.Find(p.ID); (was || stays) && p.Protocol > 0 && !p.Reconfigurable {
			return s.refuse(zk.ErrReconfigDisabled, fmt.Errorf("server %d lacks reconfigEnabled=true, or is of the first release", p.ID))
		}
		if p.Synced {
			synced = append(synced, p.ID)
		}
	}
	if !isQuorum([][]int{next.Voters()}, func(id int) bool { return slices.Contains(synced, id) }) {
		return s.refuse(zk.ErrNewConfigNoQuorum, fmt.Errorf("only servers %v are up to date with the leader", synced))
	}
	return zk.OK
}

// refuse logs the reason, for which the reply has no room.
func (s *sequencer) refuse(code zk.Code, reason error) zk.Code {
	s.node.env.Log.Warn(string(MarkReconfigRefused), "code", code.Error(), "reason", reason)
	return code
}

// overrideMembership makes the tree agree with a leader whose own file decides.
// Otherwise an old membership would come back when reconfig is next enabled.
func (s *sequencer) overrideMembership() {
	n := s.node
	stored, own := listOf(n.tree.Config()), listOf(n.config.Store.Config)
	if n.dynamic() || n.tree.Config() == "" || slices.EqualFunc(stored.Members, own.Members, member.Member.Equal) {
		return
	}
	zxid, ok := s.begin(origin{})
	if !ok {
		return
	}
	var text string // stays empty for a standalone server
	if own.Version = zxid; len(own.Members) > 0 {
		text = own.String()
	}
	super := store.Caller{Identities: []zk.Identity{{Scheme: "super"}}}
	payload, _ := s.pending.Reconfigure(s.payload, zxid, n.now.WallMillis, super, text, text) // who is never refused
	s.propose(payload)
}

// reconfigurable is a replica whose membership is in its tree.
type reconfigurable struct{ *replica }

func (r reconfigurable) Membership() zab.Membership { return r.membershipOf(r.tree.Config()) }

func (r reconfigurable) Change(proposal zk.Proposal) (from, to zab.Membership, ok bool) {
	_, txn := cutOrigin(proposal.Payload)
	before, after, ok := store.Reconfiguration(txn)
	if ok {
		from, to = r.membershipOf(before), r.membershipOf(after)
		to.Version = proposal.Zxid
	}
	return from, to, ok
}

func (r reconfigurable) membershipOf(text string) zab.Membership {
	if text == "" {
		return zab.Membership{Voters: r.config.Voters, Detail: r.config.Store.Config}
	}
	list := listOf(text)
	return zab.Membership{Version: list.Version, Voters: list.Voters(), Detail: text}
}

func (r reconfigurable) Seek(details []string) {
	r.membership.sought = details
	r.membership.stale = true
}
