package search

import (
	"slices"
	"sort"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// frontier says from which step on the next round must replay what concerns a node.
type frontier struct {
	// self is for whatever names the node, and children for whatever creates or deletes a child of it.
	self, children int32
	// count is for whatever counts its descendants, and descendants for whatever creates or deletes one.
	count, descendants int32
	// below is the least self of any node under it.
	below int32
}

var nothingHeld = frontier{nowhere, nowhere, nowhere, nowhere, nowhere}

// use is how a transaction or a read concerns a node. Two that use no node in conflicting ways can be replayed in either order.
type use uint8

const (
	useWhole     use = iota // it reads or changes anything about the node
	useData                 // it writes the data, and shows no Stat
	useLife                 // it creates or deletes the node, which only adds to the parent's counts
	useNumbering            // it creates or deletes a sequential child
	useCount                // it counts the node's descendants
)

// holding works out what the past must not take in, when it grows up to some step.
//
// A question is open if a candidate could have changed a node since replies last
// settled it. It holds that candidate and, from its first possible gap on, every
// step that could not be replayed before it. What is held raises questions in turn,
// as a node's state must be settled where its held steps begin.
type holding struct {
	*Search
	// end is the first step after the new cut.
	end     int32
	applied []application
	// guesses are each node's hidden changes that another order might not have, and exact the places of the other hidden ones in the trail.
	guesses map[*model.Node][]*model.Change
	exact   map[int32]bool
	// grew is set when a frontier moves. first is the earliest, and counted is set once a count of descendants is held.
	grew, counted bool
	first         int32
}

// application is a candidate where the order has it.
type application struct {
	*candidate
	gap *gap
	// changes are its part of the trail, which starts at mark.
	changes []model.Change
	mark    int
	// exact is set if every order must have it there, and held if the next round must find it again.
	exact, held bool
}

func (h *holding) hold(candidates []*candidate) {
	for _, c := range candidates {
		c.settled = h.end - 1
	}
	for i := range h.applied {
		// A session that still speaks may yet prove that it had not ended.
		if a := &h.applied[i]; a.endsSession() && h.mayYetSpeak(h.logOf(a.session)) {
			a.settled = min(a.settled, a.gap.step-1)
		}
	}
	for h.first, h.grew = h.end, true; h.grew; {
		h.grew = false
		for _, c := range candidates {
			h.holdCandidate(c)
		}
		for i := range h.applied {
			h.holdApplication(&h.applied[i])
		}
		for i := h.first; i < h.end; i++ {
			if at := &h.steps[i]; at.kind == opStep && !at.held && h.conflicts(i, func(visit visitor) { h.eachUse(at.op, at.node, visit) }) {
				at.held = true
				h.eachUse(at.op, at.node, h.marker(i))
			}
		}
	}
}

func (h *holding) mayYetSpeak(log *sessionLog) bool {
	quiet := log.forgotten + patienceTimeouts*log.timeout
	return h.now < quiet || len(log.links) > 0 && h.now < quiet+patience
}

func (h *holding) holdCandidate(c *candidate) {
	if c.pinned {
		return // it is as good as answered
	}
	for _, e := range c.effects {
		c.settled = min(c.settled, h.settles(c, e))
	}
	if g := h.firstGap(c, c.settled); g != nil && g.step < h.end {
		h.eachCandidateUse(c, h.marker(g.step))
	}
}

func (h *holding) holdApplication(a *application) {
	switch at := a.gap.step; {
	case a.held || a.flicker != nil:
	case at >= h.end:
		a.held = true
	case !a.exact && at > a.settled || h.conflicts(at, func(visit visitor) { h.eachCandidateUse(a.candidate, visit) }):
		a.held, a.settled, h.grew = true, min(a.settled, at-1), true
		h.eachCandidateUse(a.candidate, h.marker(at))
	}
}

// firstGap is the first gap after a step that a candidate fits, or nil.
func (s *Search) firstGap(c *candidate, after int32) *gap {
	i := sort.Search(len(s.gaps), func(i int) bool { return s.gaps[i].step > after && s.gaps[i].Zxid >= c.from })
	if i == len(s.gaps) || !c.fits(&s.gaps[i]) {
		return nil
	}
	return &s.gaps[i]
}

type visitor func(*model.Node, use)

func (h *holding) eachCandidateUse(c *candidate, visit visitor) {
	if c.op != nil && !c.endsSession() {
		h.eachUse(c.op, nil, visit)
	}
	for _, e := range c.effects {
		if e.event == zk.NodeCreated || e.event == zk.NodeDeleted {
			e.use(visit)
		}
	}
}

func (p place) use(visit visitor) {
	if p.prefix != "" {
		visit(p.node, useNumbering)
	} else {
		visit(p.node, useLife)
	}
}

func (h *holding) eachUse(op *history.Op, target *model.Node, visit visitor) {
	if op.Request.Op == zk.OpCloseSession || op.Request.Op == zk.OpGetEphemerals {
		for _, p := range h.logOf(h.SessionOf(op)).owns {
			p.use(visit)
		}
		return
	}
	model.EachPart(op, func(r *zk.Request, reply *zk.Reply) {
		n := target
		if n == nil {
			n = h.Target(r)
		}
		switch {
		case r.Op.IsCreate() && r.Mode.IsSequential():
			if visit(n, useNumbering); reply != nil && op.Outcome == history.OK {
				visit(h.Node(reply.Path), useLife)
			}
		case r.Op.IsCreate() || r.Op == zk.OpDelete:
			visit(n, useLife)
		case r.Op == zk.OpSetData && reply == nil:
			visit(n, useData)
		case r.Op == zk.OpGetAllChildrenNumber && n != h.Root:
			visit(n, useCount)
		default:
			visit(n, useWhole)
		}
	})
}

// conflicts reports whether something at a step must come after what is held.
func (h *holding) conflicts(at int32, uses func(visitor)) (found bool) {
	uses(func(n *model.Node, u use) {
		held := notesOf(n).held
		found = found || at >= held.self || u == useCount && at >= held.count
		if parent := parentFor(n, u); parent != nil {
			found = found || at >= notesOf(parent).held.children
			for ; h.counted && parent != nil; parent = parent.Parent {
				found = found || at >= notesOf(parent).held.descendants
			}
		}
	})
	return found
}

// parentFor is the node whose children a use changes, or nil.
func parentFor(n *model.Node, u use) *model.Node {
	switch u {
	case useLife:
		return n.Parent
	case useNumbering:
		return n
	}
	return nil
}

// marker holds all that must come after a use at a step.
func (h *holding) marker(at int32) visitor {
	lower := func(frontier *int32) {
		if at < *frontier {
			*frontier, h.first, h.grew = at, min(h.first, at), true
		}
	}
	return func(n *model.Node, u use) {
		held := &h.note(n).held
		if lower(&held.self); u != useData {
			lower(&held.children)
		}
		for above := n.Parent; above != nil; above = above.Parent {
			lower(&h.note(above).held.below)
		}
		if u == useCount {
			h.counted = true
			lower(&held.descendants)
		}
		if parent := parentFor(n, u); parent != nil {
			for lower(&h.note(parent).held.self); parent != nil; parent = parent.Parent {
				lower(&h.note(parent).held.count)
			}
		}
	}
}

// applications lists the candidates in the order, and learns what only the order shows of them.
func (s *Search) applications() []application {
	applied := make([]application, len(s.choices))
	for i, c := range s.choices {
		end := c.mark
		for end < len(s.Trail) && s.Trail[end].Step == c.gap.step && (i+1 == len(s.choices) || end < s.choices[i+1].mark) {
			end++
		}
		a := &applied[i]
		*a = application{candidate: c.current, gap: c.gap, mark: c.mark, changes: s.Trail[c.mark:end]}
		if a.exact = a.op != nil && (a.pinned || s.onlyWayToMeet(a)); a.exact {
			a.from, a.before, a.pinned = a.gap.Zxid, a.gap.Zxid+1, true
		}
		for _, change := range a.changes {
			if n := change.Node; change.Event == zk.NodeCreated && !slices.Contains(a.effects, effect{place{node: n}, zk.NodeCreated}) {
				s.name(a.candidate, n)
			}
			if !a.exact {
				s.blindTo(a, change)
			}
		}
	}
	return applied
}

// onlyWayToMeet reports whether a Stat needs a change in a gap that no other candidate could make.
func (s *Search) onlyWayToMeet(a *application) bool {
	return slices.ContainsFunc(a.gap.needs, func(need need) bool {
		event := zk.NodeDataChanged
		if need.reply.Stat.Czxid == a.gap.Zxid {
			event = zk.NodeCreated
		}
		made := slices.ContainsFunc(a.changes, func(c model.Change) bool { return c.Node == need.node && c.Event == event })
		return made && need.aspect != model.Children && !s.excused[need.op.ID] && len(rivals(a, need.node, event)) == 0
	})
}

// rivals are the other candidates that could make such a change in the same gap.
func rivals(a *application, n *model.Node, event zk.EventType) (others []*candidate) {
	eachWriter(n, func(w *writer) {
		if w.candidate != a.candidate && w.event == event && w.flicker == nil && w.fits(a.gap) {
			others = append(others, w.candidate)
		}
	})
	return others
}

// name notes which node a sequential create turned out to make.
func (s *Search) name(c *candidate, n *model.Node) {
	c.effects = append(c.effects, effect{place{node: n}, zk.NodeCreated})
	log := s.logOf(c.session)
	if log.known[place{n.Parent, n.Path[:max(len(n.Path)-model.SequenceDigits, 0)]}] {
		log.own(place{node: n})
		for _, ender := range log.enders() {
			ender.effects = append(ender.effects, effect{place{node: n}, zk.NodeDeleted})
		}
	}
}
