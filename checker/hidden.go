package checker

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// candidate is a transaction that may have committed without any client being
// told: an unanswered write, a session's expiry, or the reaping of a node.
type candidate struct {
	op      *history.Op // nil for an expiry or a reaping
	session *session    // nil for a reaping
	reaps   *node
	// It can only be in a gap whose zxid is in [from, to).
	from, to zk.Zxid
}

func (c *candidate) fits(g *gap) bool { return g.zxid >= c.from && g.zxid < c.to }

func (c *candidate) endsSession() bool {
	return c.session != nil && (c.op == nil || c.op.Request.Op == zk.OpCloseSession)
}

// writer says how a candidate could change one node.
type writer struct {
	*candidate
	aspects aspect
	event   zk.EventType
	prefix  string // in node.namers: how the child's path starts
}

// eachWriter visits the ways in which candidates could change a node.
func (n *node) eachWriter(visit func(*writer)) {
	for i := range n.writers {
		visit(&n.writers[i])
	}
	if n.parent == nil {
		return
	}
	const digits = 10
	for i := range n.parent.namers {
		if w := &n.parent.namers[i]; len(n.path) == len(w.prefix)+digits && strings.HasPrefix(n.path, w.prefix) {
			visit(w)
		}
	}
}

// place is where a create puts its node: at a known path, or under a parent with a name yet to be given.
type place struct {
	node   *node
	prefix string
}

func (p place) parent() *node {
	if p.prefix != "" {
		return p.node
	}
	return p.node.parent
}

// register notes that a candidate could create or delete a node.
func (p place) register(c *candidate, event zk.EventType) {
	parent := p.parent()
	if parent == nil {
		return
	}
	if p.prefix != "" {
		parent.namers = append(parent.namers, writer{c, wholeNode, event, p.prefix})
	} else {
		p.node.writers = append(p.node.writers, writer{c, wholeNode, event, ""})
	}
	if last := len(parent.writers) - 1; last < 0 || parent.writers[last].candidate != c || parent.writers[last].aspects != brood {
		parent.writers = append(parent.writers, writer{c, brood, zk.NodeChildrenChanged, ""})
	}
}

// sessionLog is what the history says of one session's writes.
type sessionLog struct {
	session *session
	// pending are its unanswered writes that no answered one has followed yet.
	pending []*candidate
	enders  []*candidate
	owns    []place
	known   map[place]bool
	// lastWrite is the zxid of its last successful write, and closed that of its close.
	lastWrite, closed zk.Zxid
}

// findCandidates lists what may have happened unseen, and bounds where.
func (w *witness) findCandidates() {
	logs := map[*session]*sessionLog{}
	var inOrder []*sessionLog
	connLogs, connFloors := make([]*sessionLog, len(w.Conns)), make([]zk.Zxid, len(w.Conns))
	for i, s := range w.connSessions {
		if logs[s] == nil {
			logs[s] = &sessionLog{session: s, closed: endOfTime, known: map[place]bool{}}
			inOrder = append(inOrder, logs[s])
		}
		connLogs[i] = logs[s]
	}
	for i := range w.Ops {
		op := &w.Ops[i]
		log := connLogs[op.Conn]
		switch {
		case op.Outcome == history.Unknown && op.Request.Op.IsWrite():
			c := &candidate{op: op, session: log.session, from: max(connFloors[op.Conn]+1, w.firstGapAfter(op.Call)), to: log.closed}
			log.pending = append(log.pending, c)
			w.registerWrite(c, log)
		case ordered(op):
			connFloors[op.Conn] = op.Reply.Zxid
			w.noteAnswered(op, log)
		}
	}
	for _, log := range inOrder {
		w.registerEnds(log)
	}
}

// firstGapAfter is the zxid of the first gap that can hold what happened no sooner than t.
func (w *witness) firstGapAfter(t time.Duration) zk.Zxid {
	i := sort.Search(len(w.gaps), func(i int) bool { return w.gaps[i].until >= t })
	if i == len(w.gaps) {
		return endOfTime
	}
	return w.gaps[i].zxid
}

func (w *witness) noteAnswered(op *history.Op, log *sessionLog) {
	for _, c := range log.pending {
		c.to = min(c.to, op.Reply.Zxid)
	}
	log.pending = log.pending[:0]
	switch {
	case op.Outcome != history.OK:
		return
	case op.Request.Op == zk.OpCloseSession:
		log.closed = min(log.closed, op.Reply.Zxid)
		return
	}
	log.lastWrite = max(log.lastWrite, op.Reply.Zxid)
	eachPart(op, func(r *zk.Request, reply *zk.Reply) {
		switch {
		case r.Op == zk.OpSetACL:
			w.foresee(w.node(r.Path), r)
		case r.Op.IsCreate() && reply != nil:
			n := w.node(reply.Path)
			w.foresee(n, r)
			if r.Mode.IsEphemeral() {
				log.own(place{node: n})
			}
		}
	})
}

func (log *sessionLog) own(p place) {
	if !log.known[p] && p.parent() != nil {
		log.known[p], log.owns = true, append(log.owns, p)
	}
}

func (w *witness) registerWrite(c *candidate, log *sessionLog) {
	w.unanswered++
	if c.endsSession() {
		log.enders = append(log.enders, c)
		return
	}
	eachPart(c.op, func(r *zk.Request, _ *zk.Reply) {
		n := w.target(r)
		switch {
		case r.Op == zk.OpSetData:
			n.writers = append(n.writers, writer{c, content, zk.NodeDataChanged, ""})
		case r.Op == zk.OpSetACL:
			n.writers = append(n.writers, writer{c, access | aclVersion, 0, ""})
			w.foresee(n, r)
		case r.Op == zk.OpDelete:
			place{node: n}.register(c, zk.NodeDeleted)
		case r.Op.IsCreate():
			p := place{node: n}
			if r.Mode.IsSequential() {
				p.prefix = r.Path
			} else {
				w.foresee(n, r)
			}
			p.register(c, zk.NodeCreated)
			if r.Mode.IsEphemeral() {
				log.own(p)
				c.session.writers = append(c.session.writers, writer{c, holdings, 0, ""})
			}
		}
	})
}

// foresee notes what a create or setACL makes possible for a node: to be unreadable, or to be reaped.
func (w *witness) foresee(n *node, r *zk.Request) {
	n.guarded = n.guarded || !readableByAll(r.ACL)
	if n.reaper == nil && (r.Op == zk.OpCreateContainer || r.Op == zk.OpCreateTTL || r.Mode == zk.Container) {
		n.reaper = &candidate{reaps: n, to: endOfTime}
		place{node: n}.register(n.reaper, zk.NodeDeleted)
	}
}

// registerEnds adds a session's expiry, and says what that or an unanswered close could delete.
func (w *witness) registerEnds(log *sessionLog) {
	if len(log.owns) == 0 {
		return
	}
	s := log.session
	from := max(log.lastWrite+1, w.firstGapAfter(w.safeUntil[s.id]))
	enders := slices.Concat(log.enders, []*candidate{{session: s, from: from, to: endOfTime}})
	if log.closed != endOfTime {
		enders = nil // an earlier end would have cut the connection that the close was answered on
	}
	for _, c := range enders {
		c.from = max(c.from, log.lastWrite+1)
		s.writers = append(s.writers, writer{c, holdings | progress, 0, ""})
		for _, p := range log.owns {
			p.register(c, zk.NodeDeleted)
		}
	}
	// Anyone's unanswered delete may take a node from the session.
	seen := map[*candidate]bool{}
	for _, p := range log.owns {
		parent := p.parent()
		if slices.Contains(w.ownsUnder[s], parent) {
			continue
		}
		w.ownsUnder[s] = append(w.ownsUnder[s], parent)
		for _, rival := range parent.writers {
			if c := rival.candidate; rival.aspects == brood && c.op != nil && !c.endsSession() && !seen[c] && w.deletesFrom(c.op, log) {
				seen[c] = true
				s.writers = append(s.writers, writer{c, holdings, 0, ""})
			}
		}
	}
}

func (w *witness) deletesFrom(op *history.Op, log *sessionLog) (found bool) {
	eachPart(op, func(r *zk.Request, _ *zk.Reply) {
		if n := w.node(r.Path); r.Op == zk.OpDelete && n.parent != nil {
			prefix := n.path[:max(len(n.path)-10, 0)]
			found = found || log.known[place{node: n}] || log.known[place{n.parent, prefix}]
		}
	})
	return found
}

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

// unusedContainerLife is how long newer servers keep a container that never had a child.
const unusedContainerLife = 5 * time.Minute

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
	if n.ttl == whileUsed && n.created == 0 && age < unusedContainerLife && !w.skewed ||
		n.ttl > 0 && age.Milliseconds() < n.ttl-1 && w.Header.Simulated && !w.skewed {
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
