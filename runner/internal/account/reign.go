package account

import (
	"cmp"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// reign is a leader's time in office.
type reign struct {
	// milestone is when it took office, and with what. It was chosen at elected.
	milestone
	elected time.Duration
	// lacks are the writes that earlier leaders had acknowledged, and that were beyond the end of its log.
	lacks writes
}

// writes are acknowledged ones.
type writes struct {
	count       int
	first, last zk.Zxid
	// from and until are when the first and the last were acknowledged, and orderedBy is who led the last.
	from, until time.Duration
	orderedBy   *reign
}

func (all milestones) reigns() (reigns []*reign) {
	chosen := map[int]time.Duration{}
	for _, m := range all {
		switch {
		case m.step == elected:
			chosen[m.node] = m.at
		case m.step == leads && m.knowsLast:
			reigns = append(reigns, &reign{milestone: m, elected: cmp.Or(chosen[m.node], m.at)})
			delete(chosen, m.node)
		}
	}
	return reigns
}

// maxSuccessors is how many later leaders a write is held against. Any that lacks it has an earlier one to thank.
const maxSuccessors = 64

// successors are the reigns that began after the one that ordered a write, and so owed it a place.
func (c *inquiry) successors(op *history.Op) (orderer *reign, later []*reign) {
	i := sort.Search(len(c.reigns), func(i int) bool { return c.reigns[i].elected > op.Return }) - 1
	for ; i >= 0; i-- {
		if c.reigns[i].epoch == op.Reply.Zxid.Epoch() {
			return c.reigns[i], c.reigns[i+1 : min(i+1+maxSuccessors, len(c.reigns))]
		}
	}
	return nil, nil
}

// acknowledged lays a write on the first leader to lack it.
func (c *inquiry) acknowledged(op *history.Op) {
	orderer, r := c.firstToLack(op)
	if r == nil {
		return
	}
	w, zxid := &r.lacks, op.Reply.Zxid
	if w.count++; w.count == 1 {
		w.first, w.from = zxid, op.Return
	}
	if w.first, w.until = min(w.first, zxid), op.Return; zxid > w.last {
		w.last, w.orderedBy = zxid, orderer
	}
}

func (c *inquiry) firstToLack(op *history.Op) (orderer, lacker *reign) {
	orderer, later := c.successors(op)
	for _, r := range later {
		// Of two that lead at once, the one with the older epoch is the one that will give way.
		if r.last < op.Reply.Zxid && (r.elected > op.Return || r.epoch >= orderer.epoch) {
			return orderer, r
		}
	}
	return orderer, nil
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
