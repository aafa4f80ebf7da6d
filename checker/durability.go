package checker

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// checkDurability finds and counts lost writes. It goes by real time, versions
// and payloads, and never by zxids, which a server that has lost data may use again.
// If the replay has proved that one order holds every write, there is nothing to find.
func (w *witness) checkDurability(proved bool, writes *Writes) Finding {
	walks := w.finalWalks()
	var f Finding
	whole := map[int]bool{}
	for _, walk := range walks {
		if walk.complete() {
			whole[walk.server] = true
		}
	}
	f.Covered = fmt.Sprintf("%s, with the whole tree read back from %d of %s",
		plural(writes.Acknowledged, "acknowledged write"), len(whole), plural(w.Header.Nodes, "server"))
	if len(whole) < w.Header.Nodes {
		f.Unknown = fmt.Sprintf("the whole tree was read back from only %d of %s", len(whole), plural(w.Header.Nodes, "server"))
	}
	if proved {
		return f
	}
	l := ledger{witness: w, accounts: map[*node]*account{}, lost: map[int]bool{}}
	for _, walk := range walks {
		walk.index(w)
	}
	l.open(walks)
	for _, n := range slices.SortedFunc(maps.Keys(l.accounts), func(a, b *node) int { return a.id - b.id }) {
		l.audit(n, l.accounts[n])
	}
	writes.Lost = len(l.lost)
	if l.first != nil {
		l.found.addNow(l.describeLoss(writes))
	}
	w.compareWalks(walks, &l.found)
	f.Violations = l.found.list
	return f
}

// ledger holds, path by path, what clients were promised against what they later found.
type ledger struct {
	*witness
	accounts map[*node]*account
	lost     map[int]bool
	first    *loss
	found    findings
}

type account struct {
	// facts hold from the time of their reply, and audits show the node as it was no sooner than their own time.
	facts, audits []entry
	deletes       []*history.Op
	creates       []*history.Op
	// mortal is set if the node could go without anyone deleting it.
	mortal bool
}

// entry is a node's state as one op showed it.
type entry struct {
	op      *history.Op
	at      time.Duration
	absent  bool
	version int32
	// data is nil unless the op shows it.
	data []byte
}

type loss struct {
	node        *node
	fact, audit entry
}

func (l *ledger) account(n *node) *account {
	if l.accounts[n] == nil {
		l.accounts[n] = &account{}
	}
	return l.accounts[n]
}

func (l *ledger) open(walks []*walk) {
	for i := range l.Ops {
		op := &l.Ops[i]
		eachPart(op, func(r *zk.Request, reply *zk.Reply) { l.enter(op, r, reply) })
	}
	for n, a := range l.accounts {
		for _, walk := range walks {
			if e, known := walk.entry(n); known {
				a.audits = append(a.audits, e)
			}
		}
	}
}

func (l *ledger) enter(op *history.Op, r *zk.Request, reply *zk.Reply) {
	if !r.Op.IsWrite() && r.Op != zk.OpGetData || r.Op == zk.OpCloseSession || r.Op == zk.OpSetACL {
		return
	}
	path := r.Path
	if r.Op.IsCreate() && op.Outcome == history.OK && reply != nil {
		path = reply.Path
	}
	n := l.node(path)
	if n.parent == nil || n.top.horizon == 0 {
		return
	}
	a := l.account(n)
	if op.Outcome != history.Failed {
		switch {
		case r.Op == zk.OpDelete:
			a.deletes = append(a.deletes, op)
		case r.Op.IsCreate():
			a.creates = append(a.creates, op)
			a.mortal = a.mortal || r.Mode != zk.Persistent && r.Mode != zk.PersistentSequential || r.Op == zk.OpCreateContainer
		}
	}
	switch {
	case reply == nil:
	case op.Request.Op == zk.OpSetData && reply.Err == zk.ErrNoNode:
		a.audits = append(a.audits, entry{op: op, at: op.Call, absent: true})
	case op.Outcome != history.OK || reply.Err != zk.OK:
	case r.Op == zk.OpGetData:
		// A read matters only if it is the first sign of a version, and its node's birth is known.
		if last := len(a.facts) - 1; len(a.creates) > 0 && (last < 0 || a.facts[last].version < reply.Stat.Version) {
			a.facts = append(a.facts, entry{op: op, at: op.Return, version: reply.Stat.Version, data: reply.Data})
		}
	default:
		e := entry{op: op, at: op.Return, absent: r.Op == zk.OpDelete, version: reply.Stat.Version, data: r.Data}
		a.facts = append(a.facts, e)
		if e.at = op.Call; !e.absent {
			a.audits = append(a.audits, e)
		}
	}
}

// audit checks each finding against the facts that came before it.
func (l *ledger) audit(n *node, a *account) {
	byTime := func(a, b entry) int { return cmp.Compare(a.at, b.at) }
	slices.SortStableFunc(a.facts, byTime)
	slices.SortStableFunc(a.audits, byTime)
	if a.mortal || len(a.creates) == 0 {
		return
	}
	deletes, creates := newSpans(a.deletes), newSpans(a.creates)
	var standing []entry // in order of version
	var deletion *entry
	facts := a.facts
	for _, audit := range a.audits {
		for ; len(facts) > 0 && facts[0].at < audit.at; facts = facts[1:] {
			if facts[0].absent {
				deletion = &facts[0]
				continue
			}
			at := sort.Search(len(standing), func(i int) bool { return standing[i].version > facts[0].version })
			standing = slices.Insert(standing, at, facts[0])
		}
		if deletion != nil && !audit.absent && !creates.overlap(deletion.op.Call, audit.op.Return) {
			l.lose(n, *deletion, audit)
			deletion = nil
		}
		for ; len(standing) > 0 && contradicts(audit, standing[len(standing)-1]); standing = standing[:len(standing)-1] {
			fact := standing[len(standing)-1]
			since := fact.op.Call
			if !fact.op.Request.Op.IsWrite() {
				since = 0 // a read may be stale
			}
			if !deletes.overlap(since, audit.op.Return) {
				l.lose(n, fact, audit)
			}
		}
	}
}

// contradicts reports whether a later finding is of a node that never had a fact's write.
func contradicts(audit, fact entry) bool {
	if audit.absent || audit.version != fact.version {
		return audit.absent || audit.version < fact.version
	}
	return audit.op.Request.Op.IsWrite() || !bytes.Equal(audit.data, fact.data)
}

func (l *ledger) lose(n *node, fact, audit entry) {
	if fact.op.Request.Op.IsWrite() {
		l.lost[fact.op.ID] = true
		if next := (&loss{n, fact, audit}); l.first == nil || l.clearer(next, l.first) {
			l.first = next
		}
		return
	}
	l.found.add(lostRead, func() Violation {
		return l.violation("", n.path, fmt.Sprintf("A client read version %d of %s, and later node %d %s.",
			fact.version, n.path, l.server(audit.op), audit.describe()), fact.op.ID, audit.op.ID)
	})
}

// clearer chooses the loss to show: the last write that the first finding lacks, but a workload's own data before the harness's scaffolding.
func (l *ledger) clearer(a, b *loss) bool {
	scaffolding := func(of *loss) int {
		if l.Conns[of.fact.op.Conn].Client.Workload == history.Harness || len(of.fact.data) == 0 {
			return 1
		}
		return 0
	}
	return cmp.Or(scaffolding(a)-scaffolding(b), cmp.Compare(a.audit.op.Return, b.audit.op.Return), b.fact.op.ID-a.fact.op.ID) < 0
}

func (e entry) describe() string {
	switch {
	case e.absent:
		return "had no such node"
	case e.op.Request.Op.IsWrite():
		return fmt.Sprintf("let another write make version %d", e.version)
	}
	return fmt.Sprintf("had %.40q, version %d", e.data, e.version)
}

func (l *ledger) describeLoss(writes *Writes) Violation {
	first, verb := l.first, "are"
	if writes.Lost == 1 {
		verb = "is"
	}
	what := fmt.Sprintf("%.40q was written to %s as version %d", first.fact.data, first.node.path, first.fact.version)
	if first.fact.absent {
		what = fmt.Sprintf("%s was deleted", first.node.path)
	}
	v := l.violation(lostWrite, first.node.path, fmt.Sprintf("%s of %s %s gone.\nFor one, %s, and later node %d %s.",
		number(writes.Lost), plural(writes.Acknowledged, "acknowledged write"), verb, what, l.server(first.audit.op), first.audit.describe()),
		first.fact.op.ID, first.audit.op.ID)
	v.Count = writes.Lost
	return v
}

// spans answers whether any of some writes could have taken effect within a span of time.
type spans struct{ calls, latestReturns []time.Duration }

// newSpans takes ops in order of sending.
func newSpans(ops []*history.Op) (s spans) {
	var latest time.Duration
	for _, op := range ops {
		if latest = max(latest, op.Return); op.Outcome == history.Unknown {
			latest = math.MaxInt64
		}
		s.calls, s.latestReturns = append(s.calls, op.Call), append(s.latestReturns, latest)
	}
	return s
}

func (s spans) overlap(from, until time.Duration) bool {
	sent := sort.Search(len(s.calls), func(i int) bool { return s.calls[i] > until })
	return sent > 0 && s.latestReturns[sent-1] >= from
}
