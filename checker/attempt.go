package checker

import (
	"sort"

	"github.com/zabotage/zabotage/checker/internal/timing"
	"github.com/zabotage/zabotage/zk"
)

// attempt applies a candidate in a gap. If it cannot go there, the model is left as it was, and blame says why.
func (w *witness) attempt(c *candidate, g *gap) (applied bool, blame conflict) {
	w.txn = txn{step: g.step, zxid: g.zxid, op: c.op}
	w.consulted, w.naming = w.consulted[:0], w.naming[:0]
	mark := len(w.trail)
	applied = w.applyHidden(c, g) && w.foreseeable(mark, g)
	blame.merge(w.naming)
	if !applied {
		w.undoTo(mark)
		if len(w.consulted) > 0 {
			blame.add(w.consulted[len(w.consulted)-1])
		}
	}
	return applied, blame
}

func (w *witness) applyHidden(c *candidate, g *gap) bool {
	s := c.session
	if c.reaps != nil {
		return w.reap(c.reaps, g)
	}
	// A session's writes commit in the order sent, and none after its end.
	if w.consult(&s.node, progress); s.version == ended || c.op != nil && s.version > int32(c.op.ID) {
		return false
	}
	if c.endsSession() {
		w.consulted, w.naming = w.consulted[:0], append(w.naming, cell{&s.node, holdings})
		if len(s.live) == 0 {
			return false
		}
		w.end(s)
		return true
	}
	code := zk.OK
	eachPart(c.op, func(r *zk.Request, _ *zk.Reply) {
		if code == zk.OK {
			code, _ = w.write(r, w.target(r))
		}
	})
	w.set(&s.node, state{version: int32(c.op.ID) + 1}, 0)
	return code == zk.OK
}

func (w *witness) reap(n *node, g *gap) bool {
	if !w.present(n) {
		return false
	}
	if w.consult(n, brood); n.children > 0 {
		return false
	}
	if w.consult(n, kind); n.ttl == forever {
		return false
	}
	w.consult(n, kind|brood|content)
	age := g.until - n.written
	if n.ttl == whileUsed && n.created == 0 && age < timing.UnusedContainerLife-w.expiry.KnownClockError(n.written, g.until) ||
		n.ttl > 0 && age.Milliseconds() < n.ttl-1-w.expiry.ClockError(n.written, g.until).Milliseconds() {
		return false
	}
	w.remove(n)
	return true
}

// foreseeable reports whether the next Stat of each node changed since mark
// leaves room for that change. It only prunes: the replay would fail there anyway.
func (w *witness) foreseeable(mark int, g *gap) bool {
	w.consulted = w.consulted[:0]
	for i := mark; i < len(w.trail); i++ {
		n := w.trail[i].node
		next := w.nextStat(n, g)
		if next == nil {
			continue
		}
		if rulesOut(next, w.trail[i].event, g) {
			return false
		}
		model := n.stat()
		switch {
		case model.Czxid != next.Czxid:
		case model.Version > next.Version:
			w.consult(n, life|content)
		case model.Cversion > next.Cversion:
			w.consult(n, life|brood)
		case model.Aversion > next.Aversion:
			w.consult(n, life|aclVersion)
		}
		if len(w.consulted) > 0 {
			return false
		}
	}
	return true
}

// nextStat is the first Stat of a node after a gap, if that is of a node as old as the gap.
func (w *witness) nextStat(n *node, g *gap) *zk.Stat {
	i := n.sightingAfter(g.step)
	if i == len(n.sightings) {
		return nil
	}
	next := n.sightings[i]
	if s := &w.steps[next.step]; next.stat == nil || next.stat.Czxid > g.zxid || s.zxid >= n.top.horizon || w.excused[int(s.ref)] {
		return nil
	}
	return next.stat
}

func (n *node) sightingAfter(step int32) int {
	return sort.Search(len(n.sightings), func(i int) bool { return n.sightings[i].step > step })
}

// rulesOut reports whether a later Stat shows that a node had no such change in a gap.
func rulesOut(later *zk.Stat, event zk.EventType, g *gap) bool {
	switch event {
	case zk.NodeCreated, zk.NodeDeleted:
		return later.Czxid < g.zxid
	case zk.NodeDataChanged:
		return later.Mzxid < g.zxid
	case zk.NodeChildrenChanged:
		return later.Pzxid < g.zxid
	}
	return false
}
