package checks

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/dustin/go-humanize"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Durability finds and counts lost writes. It goes by real time, versions and
// payloads, and never by zxids, which a server that has lost data may use again.
// While the replay proves that one order holds every write, there is nothing to find.
type Durability struct {
	*Run
	ledger
	// keep is how many entries the ledger takes before it is trimmed.
	keep  int
	walks []*walk
	// lost holds the ops whose effect is gone, writes and reads alike.
	lost map[int]bool
	// losses are those of writes, and first the one to show.
	losses []loss
	first  *loss
	found  Findings
}

type loss struct {
	path        string
	fact, audit entry
}

// NewDurability starts that check.
func NewDurability(r *Run, keep int) *Durability {
	return &Durability{Run: r, keep: keep, ledger: ledger{run: r, accounts: map[string]*account{}}, lost: map[int]bool{}}
}

// Observe is part of Check.
func (d *Durability) Observe(r history.Record) {
	op := r.Op
	switch {
	case op == nil:
	case r.Type == history.SendRecord:
		if r.Conn.Client.Final {
			k := d.walkOf(r.Conn)
			k.ops = append(k.ops, op)
		}
		if op.Request.Op.IsWrite() && op.Request.Op != zk.OpSetData {
			model.EachPart(op, func(part *zk.Request, _ *zk.Reply) { d.sent(op, part) })
		}
	case r.Type == history.ReplyRecord:
		model.EachPart(op, func(part *zk.Request, reply *zk.Reply) { d.answered(op, part, reply) })
	}
}

// Settle audits the ledger, if there is cause.
func (d *Durability) Settle(order *search.Order) {
	if d.ended {
		d.walks = slices.DeleteFunc(d.walks, func(k *walk) bool { return !k.begin() })
	}
	switch {
	case d.proved(order):
	case d.ended:
		d.auditAtEnd()
	default:
		for _, a := range d.active {
			d.audit(a)
		}
	}
	if d.entries > d.keep && !d.ended {
		before := d.now
		if order != nil {
			before = order.Through()
		}
		d.trim(before)
	}
}

func (d *Durability) auditAtEnd() {
	for _, k := range d.walks {
		k.index()
	}
	for _, a := range slices.SortedFunc(maps.Values(d.accounts), func(a, b *account) int { return a.serial - b.serial }) {
		for _, k := range d.walks {
			if e, known := k.entry(a.path); known {
				a.audits = append(a.audits, e)
			}
		}
		d.audit(a)
	}
	if d.Unusable() == "" {
		d.compareWalks()
	}
}

// audit checks each finding against the facts that came before it.
func (d *Durability) audit(a *account) {
	deletes, creates := newSpans(a.deletes), newSpans(a.creates)
	if !a.judged || len(creates.calls) == 0 || a.mayVanish() {
		return
	}
	slices.SortStableFunc(a.facts, byTime)
	slices.SortStableFunc(a.audits, byTime)
	var standing []entry // in order of version
	var deletion *entry
	facts := a.facts
	for _, audit := range a.audits {
		for ; len(facts) > 0 && facts[0].at < audit.at; facts = facts[1:] {
			switch fact := &facts[0]; {
			case fact.absent:
				deletion = fact
			case fact.at >= creates.calls[0]: // else it is of an earlier node, of which nothing is known
				at := sort.Search(len(standing), func(i int) bool { return standing[i].version > fact.version })
				standing = slices.Insert(standing, at, *fact)
			}
		}
		if deletion != nil && !audit.absent && !creates.overlap(deletion.call, audit.returned) {
			d.lose(a.path, *deletion, audit)
			deletion = nil
		}
		for ; len(standing) > 0 && contradicts(audit, standing[len(standing)-1]); standing = standing[:len(standing)-1] {
			fact := standing[len(standing)-1]
			since := fact.call
			if !fact.write {
				since = 0 // a read may be stale
			}
			if !deletes.overlap(since, audit.returned) {
				d.lose(a.path, fact, audit)
			}
		}
	}
}

// contradicts reports whether a later finding is of a node that never had a fact's write.
func contradicts(audit, fact entry) bool {
	if audit.absent || audit.version != fact.version {
		return audit.absent || audit.version < fact.version
	}
	return audit.write || !bytes.Equal(audit.data, fact.data)
}

func (d *Durability) lose(path string, fact, audit entry) {
	known := d.lost[fact.id]
	if d.lost[fact.id] = true; fact.write {
		if next := (&loss{path, fact, audit}); d.first == nil || d.clearer(next, d.first) {
			d.first = next
		}
	}
	switch {
	case known:
	case fact.write:
		d.Lost, d.losses = d.Lost+1, append(d.losses, loss{path, fact, audit})
	default:
		d.found.Add(LostRead, func() Violation {
			return d.citing("", path, fmt.Sprintf("A client read version %d of %s, and later node %d %s.",
				fact.version, path, d.tree.Conn(audit.conn).Node, audit.describe()), fact.citation, audit.citation)
		})
	}
}

// clearer chooses the loss to show: the last write that the first finding lacks, but a workload's own data before the harness's scaffolding.
func (d *Durability) clearer(a, b *loss) bool {
	scaffolding := func(of *loss) int {
		if d.tree.Conn(of.fact.conn).Client.Workload == history.Harness || len(of.fact.data) == 0 {
			return 1
		}
		return 0
	}
	return cmp.Or(scaffolding(a)-scaffolding(b), cmp.Compare(a.audit.returned, b.audit.returned), b.fact.id-a.fact.id) < 0
}

func (e entry) describe() string {
	switch {
	case e.absent:
		return "had no such node"
	case e.write:
		return fmt.Sprintf("let another write make version %d", e.version)
	}
	return fmt.Sprintf("had %.40q, version %d", e.data, e.version)
}

func (d *Durability) describeLoss() Violation {
	first, count := d.first, humanize.Comma(int64(d.Lost))
	if d.trimmed {
		count = "At least " + count
	}
	what := fmt.Sprintf("%.40q was written to %s as version %d", first.fact.data, first.path, first.fact.version)
	if first.fact.absent {
		what = fmt.Sprintf("%s was deleted", first.path)
	}
	v := d.citing(LostWrite, first.path, fmt.Sprintf("%s of %s %s.\nFor one, %s, and later node %d %s.",
		count, plural(d.Acknowledged, "acknowledged write"), d.whereLost(), what, d.tree.Conn(first.audit.conn).Node, first.audit.describe()),
		first.fact.citation, first.audit.citation)
	v.Count = d.Lost
	return v
}

// Finding is part of Check.
func (d *Durability) Finding() Finding {
	f := Finding{Violations: d.found.List()}
	if d.first != nil {
		f.Violations = append(f.Violations, d.describeLoss())
	}
	if !d.ended {
		return f
	}
	whole := map[int]bool{}
	for _, k := range d.walks {
		if k.complete() {
			whole[k.server] = true
		}
	}
	servers := plural(d.header.Nodes, "server")
	f.Covered = fmt.Sprintf("%s, with the whole tree read back from %d of %s", plural(d.Acknowledged, "acknowledged write"), len(whole), servers)
	if len(whole) < d.header.Nodes {
		f.Unknown = fmt.Sprintf("the whole tree was read back from only %d of %s", len(whole), servers)
	}
	return f
}
