package search

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/zk"
)

// noStep is before every step.
const noStep = -1

// stretch is the steps in [from, to).
type stretch struct{ from, to int32 }

// settles returns the last step at which every order that explains the replies agrees on all that an effect could change.
func (h *holding) settles(c *candidate, e effect) int32 {
	n := e.node
	if n.Top.JudgedUntil <= h.steps[h.end-1].zxid {
		return h.end - 1
	}
	if e.event != zk.NodeCreated && e.event != zk.NodeDeleted {
		if made, _ := h.lifeInDoubt(n); !made && !n.Exists && len(notesOf(n).changes) == 0 {
			return h.end - 1
		}
		return max(h.lastSeen(n, h.end), h.lastListed(n, h.end, false))
	}
	parent := e.parent()
	limit := min(h.end, notesOf(parent).held.children)
	// Until a Stat shows the parent's pzxid, or a change with a known zxid replaces it, it tells when a child came or went.
	dated := max(h.lastSeen(parent, limit), h.lastDatedChange(parent)) + 1
	if e.prefix != "" {
		return max(h.lastCounted(parent, limit), lastBefore(notesOf(parent).listings, min(limit, notesOf(parent).held.self, dated)))
	}

	// While a parent's counts fit without any hidden change, no order has one.
	unchanged := h.lastSeen(parent, min(limit, h.firstGuess(parent)))
	made, deleted := h.lifeInDoubt(n)
	if len(notesOf(n).changes) == 0 && (!n.Exists && !made || n.Exists && !deleted) {
		return h.end - 1 // nothing could give it the chance
	}
	seen := func(before int32) int32 {
		return max(h.lastSeen(n, before), h.lastListed(n, before, !made || !deleted))
	}
	last := seen(limit)
	if !deleted {
		return max(unchanged, last)
	}
	early := seen(min(limit, dated))
	since := c.from - 1
	if early != noStep {
		since = max(since, h.steps[early].zxid)
	}
	if state := h.stateAtStep(n, last); state.Exists && state.Czxid <= since {
		early = last // it has been there all along
	}
	return max(unchanged, early)
}

// lifeInDoubt reports whether any candidate could create a node, and whether any could delete it.
func (h *holding) lifeInDoubt(n *model.Node) (made, deleted bool) {
	// A parent never gives the same number twice.
	numbered := n.Exists && h.firstGuess(n) == nowhere && n.Parent != nil && h.firstGuessOf(n.Parent, zk.NodeDeleted) == nowhere
	eachWriter(n, func(w *writer) {
		made = made || w.event == zk.NodeCreated && (w.prefix == "" || !numbered)
		deleted = deleted || w.event == zk.NodeDeleted
	})
	return made, deleted
}

// lastSeen is the last step before another, and before all that is held, whose reply settles a node.
func (h *holding) lastSeen(n *model.Node, before int32) int32 {
	notes := notesOf(n)
	for i := notes.sightingAfter(min(before, notes.held.self)-1) - 1; i >= 0; i-- {
		at := notes.sightings[i].step
		if h.trusted(n, at) && !slices.ContainsFunc(notes.blind, func(b stretch) bool { return at >= b.from && at < b.to }) {
			return at
		}
	}
	return noStep
}

// lastListed is like lastSeen, for a listing of the parent that lacks the node or, if present is set, that has it as it was known to be made.
func (h *holding) lastListed(n *model.Node, before int32, present bool) int32 {
	if n.Parent == nil {
		return noStep
	}
	parent := notesOf(n.Parent)
	at := lastBefore(parent.listings, min(before, parent.held.self, notesOf(n).held.self))
	if at == noStep || !h.trusted(n, at) || h.stateAtStep(n, at).Exists && (!present || h.firstGuessOf(n, zk.NodeCreated) < at) {
		return noStep
	}
	return at
}

// lastCounted is like lastSeen, for a reply that shows how many children a node has ever had.
func (h *holding) lastCounted(n *model.Node, before int32) int32 {
	notes := notesOf(n)
	return max(h.lastSeen(n, before), lastBefore(notes.numberings, min(before, notes.held.self, notes.held.children)))
}

func lastBefore(steps []int32, before int32) int32 {
	if i, _ := slices.BinarySearch(steps, before); i > 0 {
		return steps[i-1]
	}
	return noStep
}

// lastDatedChange is the last step, up to the cut, at which an answered write created or deleted a child of a node.
func (h *holding) lastDatedChange(n *model.Node) int32 {
	changes := notesOf(n).changes
	for i := h.changesBefore(n, h.end) - 1; i >= 0; i-- {
		c := &h.Trail[changes[i]]
		if at := &h.steps[c.Step]; c.Event == zk.NodeChildrenChanged && (at.kind == opStep && !h.closesInDoubt(at) || h.exact[changes[i]]) {
			return c.Step
		}
	}
	return noStep
}

// firstGuess is the step of a node's first hidden change that another order might not have.
func (h *holding) firstGuess(n *model.Node) int32 {
	if guesses := h.guesses[n]; len(guesses) > 0 {
		return guesses[0].Step
	}
	return nowhere
}

func (h *holding) firstGuessOf(n *model.Node, event zk.EventType) int32 {
	for _, c := range h.guesses[n] {
		if c.Event == event {
			return c.Step
		}
	}
	return nowhere
}

func (s *Search) changesBefore(n *model.Node, step int32) int {
	changes := notesOf(n).changes
	return sort.Search(len(changes), func(i int) bool { return s.Trail[changes[i]].Step >= step })
}

// stateAfter is a node's state after so many of its changes.
func (s *Search) stateAfter(n *model.Node, count int) *model.State {
	if changes := notesOf(n).changes; count < len(changes) {
		return &s.Trail[changes[count]].Before
	}
	return &n.State
}

func (s *Search) stateAtStep(n *model.Node, step int32) *model.State {
	return s.stateAfter(n, s.changesBefore(n, step+1))
}

// blindTo notes where a node's sightings cannot tell a hidden change from one that a rival would have made.
func (s *Search) blindTo(a *application, change model.Change) {
	n := change.Node
	if change.Event == zk.NodeDeleted || change.Event == zk.NodeChildrenChanged || a.op == nil || n.Path == "" {
		return
	}
	var unseen model.Aspect
	own := partFor(a.candidate, change)
	for _, rival := range rivals(a, n, change.Event) {
		other := partFor(rival, change)
		if !bytes.Equal(own.Data, other.Data) {
			unseen |= model.Content
		}
		if !slices.Equal(own.ACL, other.ACL) || slices.ContainsFunc(own.ACL, func(e zk.ACL) bool { return e.Scheme == "auth" }) {
			unseen |= model.Access
		}
		if own.Op != other.Op || own.Mode != other.Mode || own.TTL != other.TTL || own.TTL != 0 {
			unseen |= model.Kind
		}
	}
	if unseen == 0 {
		return
	}
	notes, blind := s.note(n), stretch{change.Step, nowhere}
	for _, next := range notes.sightings[notes.sightingAfter(change.Step):] {
		if unseen &^= next.reveals; unseen == 0 {
			blind.to = next.step
			break
		}
	}
	notes.blind = append(notes.blind, blind)
}

// partFor is the request by which an unanswered write would make such a change.
func partFor(c *candidate, change model.Change) (part *zk.Request) {
	part = &c.op.Request
	model.EachPart(c.op, func(r *zk.Request, _ *zk.Reply) {
		kind := r.Op.IsCreate() && change.Event == zk.NodeCreated || r.Op == zk.OpSetData && change.Event == zk.NodeDataChanged ||
			r.Op == zk.OpSetACL && change.Event == 0
		if kind && (r.Path == change.Node.Path || r.Mode.IsSequential() && strings.HasPrefix(change.Node.Path, r.Path)) {
			part = r
		}
	})
	return part
}
