package checker

import (
	"cmp"
	"time"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/checker/internal/timing"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// replayer is a model and the search on it.
type replayer struct {
	tree *model.Tree
	// mortal is as InitialTree.restore gives it.
	mortal map[string]bool
	// search is nil once it cannot go on, and stopped then says why.
	search  *search.Search
	stopped string
}

func newReplayer(header *history.Header, initial *InitialTree, expiry *timing.Expiry) *replayer {
	p := &replayer{tree: model.NewTree(header)}
	initial = cmp.Or(initial, &InitialTree{})
	var err error
	if p.mortal, err = initial.restore(p.tree); err != nil {
		p.stopped = err.Error()
		return p
	}
	p.search = search.New(p.tree, initial.Zxid, clock{expiry})
	return p
}

func (p *replayer) observe(r history.Record) {
	defer p.recover()
	if p.tree.Observe(r); p.search != nil {
		p.search.Observe(r)
	}
}

// recover must be deferred. A search that crashes has proved nothing, and must not take the checks with it.
func (p *replayer) recover() {
	if cause := recover(); cause != nil {
		p.stop(crashed(cause).Unknown)
	}
}

func (p *replayer) stop(why string) { p.search, p.stopped = nil, cmp.Or(p.stopped, why) }

// extend returns nil if there is no search.
func (p *replayer) extend(ended bool) *search.Order {
	defer p.recover()
	if p.search == nil {
		return nil
	}
	return new(p.search.Extend(ended))
}

func (p *replayer) letGo(last int, from zk.Zxid) bool {
	defer p.recover()
	return p.search.LetGo(last, from)
}

// evidence is of an order, or of none if that is nil.
func (p *replayer) evidence(h *history.History, order *search.Order) *Evidence {
	if order == nil {
		return &Evidence{History: h, order: search.New(model.NewTree(&h.Header), 0, nil).Extend(true), void: true}
	}
	return &Evidence{History: h, order: *order}
}

// wholeEvidence searches a history again, and lets go of nothing.
func wholeEvidence(h *history.History, initial *InitialTree) *Evidence {
	expiry := timing.NewExpiry(&h.Header, zxidsOf(&h.Header), func(timing.Violation) {})
	p := newReplayer(&h.Header, initial, expiry)
	for r := range h.Records() {
		if expiry.Observe(r); r.Op != nil {
			r.Op = &h.Ops[r.ID] // the copy would double the memory
		}
		p.observe(r)
	}
	return p.evidence(h, p.extend(true))
}

// clock answers the search's questions about time.
type clock struct{ *timing.Expiry }

func (c clock) OldEnough(n *model.State, by time.Duration) bool {
	if n.Written < 0 {
		return true // it is older than the history
	}
	age := by - n.Written
	if n.TTL == model.WhileUsed {
		return n.Created > 0 || age >= timing.UnusedContainerLife-c.KnownClockError(n.Written, by)
	}
	return age.Milliseconds() >= n.TTL-1-c.ClockError(n.Written, by).Milliseconds()
}
