package account

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/zk"
)

// reign is a leader's time in office.
type reign struct {
	// milestone is when it took office, and with what. It was chosen at elected.
	milestone
	elected time.Duration
	index   int
	// parent ordered the last transaction of that log, if the record shows who did.
	parent *reign
	// safe is how far all its successors kept its history.
	safe zk.Zxid
	// lacks are the acknowledged writes that it was the first to do without, and undoes the same for what clients had only read.
	lacks, undoes writes
	// lastAcknowledged is when a client last heard that one of its writes had succeeded.
	lastAcknowledged time.Duration
}

// writes are some that clients were told of.
type writes struct {
	count       int
	first, last zk.Zxid
	// from and until are when the first and the last were told of, and orderedBy is who led the last.
	from, until time.Duration
	orderedBy   *reign
}

func (w *writes) add(zxid zk.Zxid, at time.Duration, orderer *reign) {
	if w.count++; w.count == 1 {
		w.first, w.from = zxid, at
	}
	if w.first, w.until = min(w.first, zxid), at; zxid > w.last {
		w.last, w.orderedBy = zxid, orderer
	}
}

// succession is who led when, and under whom each node served.
type succession struct {
	reigns []*reign
	terms  map[int][]term
}

// term is a node's service under one leader. Apache's followers do not log whom they follow, so theirs have none.
type term struct {
	from  time.Duration
	under *reign
}

func (all milestones) succession() *succession {
	s := &succession{terms: map[int][]term{}}
	chosen := map[int]milestone{}
	for _, m := range all {
		switch {
		case m.step == elected:
			chosen[m.node] = m
		case m.step == leads && m.knowsLast:
			r := &reign{milestone: m, elected: m.at}
			if won, found := chosen[m.node]; found {
				r.elected, r.last = won.at, max(r.last, won.last) // its tree may fall short of its log
			}
			delete(chosen, m.node)
			r.index, s.reigns = len(s.reigns), append(s.reigns, r)
		}
	}
	for _, m := range all {
		if !m.byZabd && m.step != leads {
			s.terms[m.node] = append(s.terms[m.node], term{from: m.at})
		}
		if m.step != leads && m.step != follows {
			continue
		}
		// A leader's line may reach the harness after its follower's.
		if r := s.latest(func(r *reign) bool { return r.node == m.leader && r.epoch == m.epoch && r.elected <= m.at }); r != nil {
			s.terms[m.node] = append(s.terms[m.node], term{m.at, r})
		}
	}
	for _, r := range s.reigns {
		if parent := s.orderer(r.node, r.elected-1, r.last); parent != nil && parent.index < r.index {
			r.parent = parent
		}
	}
	for _, r := range s.reigns {
		r.safe = math.MaxInt64
		for _, later := range s.successors(r) {
			r.safe = min(r.safe, later.keeps(r))
		}
	}
	return s
}

func (s *succession) latest(test func(*reign) bool) *reign {
	for _, r := range slices.Backward(s.reigns) {
		if test(r) {
			return r
		}
	}
	return nil
}

// servedUnder is the leader under which a node last began to serve by a moment or, if its log does not say, the newest.
func (s *succession) servedUnder(node int, at time.Duration) *reign {
	terms := s.terms[node]
	if i := sort.Search(len(terms), func(i int) bool { return terms[i].from > at }); i > 0 && terms[i-1].under != nil {
		return terms[i-1].under
	}
	return s.latest(func(r *reign) bool { return r.elected <= at })
}

// orderer is the leader that gave out a zxid which a node had at a moment. A server that forgets its epoch may have given it out twice.
func (s *succession) orderer(node int, at time.Duration, zxid zk.Zxid) *reign {
	for r := s.servedUnder(node, at); r != nil; r = r.parent {
		if r.epoch == zxid.Epoch() {
			return r
		}
	}
	return s.latest(func(r *reign) bool { return r.epoch == zxid.Epoch() && r.elected <= at })
}

// keeps is how far a leader's history goes along that of an earlier one.
func (r *reign) keeps(earlier *reign) zk.Zxid {
	end := zk.Zxid(math.MaxInt64)
	for ; r != earlier && r != nil; r = r.parent {
		if r.index < earlier.index {
			return 0
		}
		end = min(end, r.last)
	}
	return end
}

// maxSuccessors is how many later leaders a write is held against. Any that lacks it has an earlier one to thank.
const maxSuccessors = 64

func (s *succession) successors(r *reign) []*reign {
	return s.reigns[r.index+1 : min(r.index+1+maxSuccessors, len(s.reigns))]
}

// told lays a zxid that a client was shown on each later leader that lacked it, where the one before had it.
func (c *inquiry) told(node int, at time.Duration, zxid zk.Zxid, acknowledged bool) {
	c.newest = max(c.newest, zxid)
	orderer := c.orderer(node, at, zxid)
	if orderer != nil && acknowledged {
		orderer.lastAcknowledged = at
	}
	if orderer == nil || zxid.Counter() == 0 || zxid <= orderer.safe {
		return
	}
	since := orderer
	if !acknowledged {
		// What a node shows against its own leader's history was never committed.
		if since = c.servedUnder(node, at); since == nil || since.keeps(orderer) < zxid {
			return
		}
	}
	had := true
	for _, r := range c.successors(since) {
		// Of two that lead at once, the one with the older epoch is the one that will give way.
		if r.elected <= at && r.epoch < orderer.epoch {
			continue
		}
		has := r.keeps(orderer) >= zxid
		if had && !has && acknowledged {
			r.lacks.add(zxid, at, orderer)
		} else if had && !has {
			r.undoes.add(zxid, at, orderer)
		}
		had = has
	}
}

// held says how many of the writes a log had at a milestone. One that ends in a later epoch may be on either side of a fork.
func (w *writes) held(m milestone) string {
	switch {
	case !m.knowsLast:
	case m.last < w.first:
		return holdsNone
	case m.last < w.last:
		return holdsSome
	case m.last.Epoch() == w.last.Epoch():
		return holdsAll
	}
	return ""
}

const holdsAll, holdsSome, holdsNone = "all", "some", "none"

func (w *writes) missingAt(m milestone) bool { return m.knowsLast && m.last < w.last }
