package appcheck

import (
	"fmt"
	"slices"
	"time"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
)

// lineSkew is how far apart two replicas' lines must be read for their order to be trusted.
const lineSkew = 100 * time.Millisecond

// acted judges an act. The harness does not know which node is the application's
// lock, so it takes every ephemeral node that a replica owns as it acts to be a claim.
func (o *Observer) acted(r *replica, act *history.Note) {
	a := r.app
	a.acts++
	if a.actor == r {
		for _, count := range a.ifSameActor {
			count()
		}
	} else if a.actor != nil && a.lastAct.Client != act.Client {
		if t := (takeover{a.lastAct, act}); a.takeovers == 0 || t.idle() > a.slowest.idle() {
			a.slowest = t
		}
		a.takeovers++
	}
	a.actor, a.lastAct, a.ifSameActor = r, act, nil

	var lost []*node
	if !r.entitled() {
		lost = slices.DeleteFunc(slices.Clone(r.claims), func(n *node) bool { return !n.expired() })
	}
	if i := slices.IndexFunc(lost, r.displaced); i >= 0 {
		if o.now-lost[i].takeover.At > lineSkew {
			o.flagTwoActors(r, lost[i], act)
		}
		return
	}
	var owned []*node
	for _, s := range r.sessions {
		owned = append(owned, s.nodes...)
	}
	// One lost claim in each place is enough.
	places := map[string]bool{}
	r.claims = slices.Concat(owned, slices.DeleteFunc(lost, func(n *node) bool {
		known := places[n.place()]
		places[n.place()] = true
		return known
	}))
	for _, other := range a.replicas {
		if other != r {
			other.takenOver(owned, act)
		}
	}
}

// place is what replicas compete for: a node's path or, for a sequential node, the queue that it stands in.
func (n *node) place() string {
	if n.sequential {
		return n.parent + "/"
	}
	return n.path
}

// takenOver notes which of another replica's nodes stands in for each claim that this one has lost.
func (r *replica) takenOver(nodes []*node, act *history.Note) {
	for _, claim := range r.claims {
		if !claim.expired() {
			continue
		}
		i := slices.IndexFunc(nodes, func(n *node) bool { return n.place() == claim.place() })
		if i < 0 {
			i = slices.IndexFunc(nodes, func(n *node) bool { return n.parent == claim.parent })
		}
		if i >= 0 {
			if claim.rival = nodes[i]; claim.takeover == nil {
				claim.takeover = act
			}
		}
	}
}

// entitled reports whether the replica has come before another in a place where that one acted.
func (r *replica) entitled() bool {
	for _, other := range r.app.replicas {
		if other != r && slices.ContainsFunc(other.claims, r.beats) {
			return true
		}
	}
	return slices.ContainsFunc(r.claims, func(claim *node) bool { return claim.rival != nil && r.beats(claim.rival) })
}

func (r *replica) beats(rival *node) bool {
	for _, s := range r.sessions {
		if slices.ContainsFunc(s.nodes, func(n *node) bool { return n.place() == rival.place() && (!rival.stands() || n.czxid < rival.czxid) }) {
			return true
		}
		// It may have found, by its name, the node of a create that it got no reply to.
		if !rival.stands() && slices.ContainsFunc(s.attempts, func(a *attempt) bool {
			return a.lost && a.node == nil && a.parent() == rival.parent && (rival.sequential || a.couldMake(rival.path))
		}) {
			return true
		}
	}
	return false
}

// displaced reports whether a replica that is not entitled has had a lost claim taken over. Where
// each replica has a node of its own name, making that again is all that can be asked of it.
func (r *replica) displaced(claim *node) bool {
	if claim.rival == nil || claim.rival.place() == claim.place() {
		return claim.rival != nil
	}
	return !slices.ContainsFunc(r.sessions, func(s *session) bool {
		return slices.ContainsFunc(s.nodes, func(n *node) bool { return n.parent == claim.parent }) ||
			slices.ContainsFunc(s.attempts, func(a *attempt) bool { return a.parent() == claim.parent })
	})
}

func (o *Observer) flagTwoActors(r *replica, claim *node, act *history.Note) {
	v := checker.Violation{Rule: twoActors, Ops: []int{claim.create.ID, claim.rival.create.ID}}
	if claim.missed != nil {
		v.Ops = append(v.Ops, claim.missed.ID)
	}
	successor := Name(claim.takeover.Client)
	o.flag(v, fmt.Sprintf("Replica %s acted after its session had ended and %s had taken over.", r.name, successor), claim.session.told(),
		fmt.Sprintf("It had been acting as the owner of %s, which was gone by %s. %s printed %.100q at %s, and %s still printed %.100q at %s.",
			claim.path, moment(claim.goneBy), successor, text(claim.takeover), moment(claim.takeover.At), r.name, text(act), moment(act.At)))
}
