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
	// forgotten is a session timeout after its client last waited for it.
	forgotten time.Duration
}

// unlikely reports whether a candidate is too old to be worth trying first.
// Those that never happened stay possible for ever, and pile up in a long run.
func (c *candidate) unlikely(g *gap) bool {
	return c.session != nil && g.from > c.forgotten && (!c.endsSession() || len(c.session.live) == 0)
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
	for i := range n.parent.namers {
		if w := &n.parent.namers[i]; len(n.path) == len(w.prefix)+sequenceDigits && strings.HasPrefix(n.path, w.prefix) {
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
	// pending are those of its unanswered writes that no answered one has followed yet.
	unanswered, pending []*candidate
	enders              []*candidate
	owns                []place
	known               map[place]bool
	// lastWrite is the zxid of its last successful write, and closed that of its close.
	lastWrite, closed zk.Zxid
	// resumed is the first zxid at which it can have ended, given the handshakes that were granted.
	resumed   zk.Zxid
	forgotten time.Duration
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
		logs[s].resumed = max(logs[s].resumed, w.aliveBefore(i))
		logs[s].forgotten = max(logs[s].forgotten, w.forgotten(i))
	}
	closing := make([]bool, len(w.Conns))
	for i := range w.Ops {
		op := &w.Ops[i]
		log := connLogs[op.Conn]
		behindClose := closing[op.Conn]
		closing[op.Conn] = behindClose || op.Request.Op == zk.OpCloseSession
		switch {
		case op.Outcome == history.Unknown && behindClose:
			// It cannot run unless the close ahead of it has, and then it must be refused.
		case unplaced(op) && op.Request.Op.IsWrite():
			c := &candidate{op: op, session: log.session, from: max(connFloors[op.Conn]+1, w.firstGapAfter(op.Call)), to: log.closed}
			c.forgotten = w.forgotten(op.Conn)
			log.unanswered, log.pending = append(log.unanswered, c), append(log.pending, c)
			w.registerWrite(c, log)
		case ordered(op):
			connFloors[op.Conn] = op.Reply.Zxid
			w.noteAnswered(op, log)
		}
	}
	pins := w.pins(inOrder)
	for _, log := range inOrder {
		log.narrow(pins)
		w.registerEnds(log)
	}
}

func (w *witness) forgotten(conn int) time.Duration {
	c := &w.Conns[conn]
	last := max(c.Opened, c.Closed)
	if ops := w.conns[conn].ops; len(ops) > 0 {
		last = max(last, w.Ops[ops[len(ops)-1]].Call)
	}
	return last + c.Timeout
}

// aliveBefore is a zxid before which a connection's session had not ended, or its
// handshake would have been refused. A deposed leader may not know of an end, so
// this goes no further than the states that its server is known to have reached.
func (w *witness) aliveBefore(conn int) zk.Zxid {
	if w.Conns[conn].Expired {
		return 0
	}
	reached := w.conns[conn].reached
	for _, i := range slices.Backward(w.conns[conn].ops) {
		if op := &w.Ops[i]; ordered(op) || namesState(op) && isRead(op.Request.Op) {
			reached = max(reached, op.Reply.Zxid)
			break
		}
	}
	return min(w.firstGapAfter(w.Conns[conn].Dialled), reached+1)
}

// pins finds the unanswered writes whose data a read has shown, and so whose zxid is known.
func (w *witness) pins(logs []*sessionLog) map[*candidate]zk.Zxid {
	carriers := map[string]*candidate{} // nil for data that several carry
	for _, log := range logs {
		for _, c := range log.unanswered {
			eachPart(c.op, func(r *zk.Request, _ *zk.Reply) {
				if other, repeated := carriers[string(r.Data)]; repeated && other != c {
					carriers[string(r.Data)] = nil
				} else {
					carriers[string(r.Data)] = c
				}
			})
		}
	}
	pins := map[*candidate]zk.Zxid{}
	for i := range w.gaps {
		for _, need := range w.gaps[i].needs {
			if need.aspect != content || need.request.Op != zk.OpGetData || len(need.reply.Data) == 0 {
				continue
			}
			if c := carriers[string(need.reply.Data)]; c != nil && pins[c] == 0 && c.fits(&w.gaps[i]) {
				pins[c] = w.gaps[i].zxid
			}
		}
	}
	return pins
}

// narrow keeps each pinned write at its zxid, and the session's other unanswered writes on their side of it.
func (log *sessionLog) narrow(pins map[*candidate]zk.Zxid) {
	var floor zk.Zxid
	for _, c := range log.unanswered {
		c.from = max(c.from, floor, pins[c])
		floor = max(floor, pins[c]+1)
		log.lastWrite = max(log.lastWrite, pins[c])
	}
	ceiling := endOfTime
	for _, c := range slices.Backward(log.unanswered) {
		if c.to = min(c.to, ceiling); pins[c] != 0 {
			c.to, ceiling = min(c.to, pins[c]+1), min(ceiling, pins[c])
		}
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
	after := op.Reply.Zxid
	if !ownsZxid(&w.Header, op) {
		after++ // the state that it met may be the work of an unanswered write
	}
	for _, c := range log.pending {
		c.to = min(c.to, after)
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
	from := w.firstGapAfter(w.expiry.SafeUntil(s.id))
	enders := slices.Concat(log.enders, []*candidate{{session: s, from: from, to: endOfTime, forgotten: log.forgotten}})
	if log.closed != endOfTime {
		enders = nil // an earlier end would have cut the connection that the close was answered on
		if !w.Header.Claimed(history.ExactZxids) {
			// The close was placed like a read. If it did take its zxid, it happened in the gap there.
			enders = []*candidate{{session: s, from: log.closed, to: log.closed + 1, forgotten: log.forgotten}}
		}
	}
	for _, c := range enders {
		c.from = max(c.from, log.lastWrite+1, log.resumed)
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
		if r.Op != zk.OpDelete {
			return
		}
		if n := w.node(r.Path); n.parent != nil {
			prefix := n.path[:max(len(n.path)-sequenceDigits, 0)]
			found = found || log.known[place{node: n}] || log.known[place{n.parent, prefix}]
		}
	})
	return found
}
