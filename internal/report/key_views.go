package report

import (
	"io"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

const (
	// maxKeyViewBytes is for all of Porcupine's views together.
	maxKeyViewBytes = 768 << 10
	maxKeyViews     = 3
	maxKeysTried    = 8
	// maxKeyOperations is more than Porcupine can show, with the barriers before its reads.
	maxKeyOperations = 15_000
)

// keyView is Porcupine's own page for a key that is not linearizable.
type keyView struct{ Path, Page string }

// keyHistories collects, for each path that is in a violation, the operations that Porcupine's view rests on.
type keyHistories struct {
	violations []checker.Violation
	byPath     map[string][]action
	// barriers has each connection's last write or sync, until a read has come behind it.
	barriers map[int]action
}

func newKeyHistories(violations []checker.Violation) *keyHistories {
	k := &keyHistories{byPath: map[string][]action{}, barriers: map[int]action{}}
	for _, v := range withConsequences(violations) {
		if _, tried := k.byPath[v.Path]; v.Path != "" && !tried && len(k.byPath) < maxKeysTried {
			k.violations, k.byPath[v.Path] = append(k.violations, v), nil
		}
	}
	return k
}

func (k *keyHistories) add(a action) {
	if a.op == nil || len(k.byPath) == 0 {
		return
	}
	switch request := &a.op.Request; {
	case request.Op.IsWrite(), request.Op == zk.OpSync:
		k.barriers[a.conn.ID] = a
		k.keep(request.Path, a)
		for i := range request.Ops {
			k.keep(request.Ops[i].Path, a)
		}
	case request.Op == zk.OpGetData:
		if barrier, behind := k.barriers[a.conn.ID]; behind && k.keep(request.Path, barrier, a) {
			delete(k.barriers, a.conn.ID)
		}
	}
}

func (k *keyHistories) keep(path string, more ...action) bool {
	kept, wanted := k.byPath[path]
	if wanted && len(kept) < maxKeyOperations {
		k.byPath[path] = append(kept, more...)
	}
	return wanted
}

// of numbers a path's operations and their connections afresh.
func (k *keyHistories) of(path string, header history.Header) *history.History {
	h, conns := &history.History{Header: header}, map[int]int{}
	kept := k.byPath[path]
	slices.SortFunc(kept, func(a, b action) int { return a.key.id - b.key.id })
	for _, a := range slices.CompactFunc(kept, func(a, b action) bool { return a.key == b.key }) {
		if _, known := conns[a.conn.ID]; !known {
			conn := *a.conn
			conn.ID, conns[a.conn.ID] = len(h.Conns), len(h.Conns)
			h.Conns = append(h.Conns, conn)
		}
		op := *a.op
		op.ID, op.Conn = len(h.Ops), conns[a.conn.ID]
		h.Ops = append(h.Ops, op)
	}
	return h
}

func (p *runPage) addKeyViews(keys *keyHistories, header history.Header) {
	room, leftOut := maxKeyViewBytes, 0
	for _, v := range keys.violations {
		var view strings.Builder
		switch {
		case len(keys.byPath[v.Path]) >= maxKeyOperations || writeKeyView(&view, keys.of(v.Path, header), v) != nil:
			// Taken alone, the operations on this path show nothing wrong, or are too many to.
		case len(p.KeyViews) == maxKeyViews || view.Len() > room:
			leftOut++
		default:
			room -= view.Len()
			p.KeyViews = append(p.KeyViews, keyView{Path: v.Path, Page: view.String()})
		}
	}
	if leftOut > 0 {
		p.Thinned = append(p.Thinned, "Porcupine’s view is left out for "+count(leftOut, "key")+".")
	}
}

func writeKeyView(w io.Writer, h *history.History, v checker.Violation) error {
	var page strings.Builder
	if err := checker.Visualize(&page, h, v); err != nil {
		return err
	}
	return renderPage(w, "porcupine.html", page.String())
}
