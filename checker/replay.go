package checker

import (
	"bytes"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// mismatch is a reply that the model, in its present state, cannot give.
type mismatch struct {
	step int
	op   *history.Op
	// request and reply are the part of op that differs, and code is what the model would answer.
	request *zk.Request
	reply   *zk.Reply
	code    zk.Code
	// node and aspect say where the model differs, and model is that node's state.
	node   *node
	aspect aspect
	model  state
	// blame is the cells that, as they are, rule the reply out.
	blame conflict
}

func (w *witness) differs(r *zk.Request, reply *zk.Reply, n *node, a aspect) *mismatch {
	return &mismatch{request: r, reply: reply, code: reply.Err, node: n, aspect: a, model: n.state, blame: conflict{{n, a}}}
}

// replay applies an answered op to the model, and compares the reply.
func (w *witness) replay(op *history.Op, n *node) *mismatch {
	w.naming = w.naming[:0]
	r, reply := &op.Request, &op.Reply
	switch {
	case r.Op == zk.OpCloseSession:
		w.end(w.sessionOf(op))
		return nil
	case r.Op == zk.OpMultiRead:
		if len(reply.Results) != len(r.Ops) {
			return w.differs(r, reply, w.root, 0)
		}
		for i := range r.Ops {
			if m := w.read(&r.Ops[i], &reply.Results[i], w.node(r.Ops[i].Path)); m != nil {
				return m
			}
		}
		return nil
	case !r.Op.IsWrite():
		return w.read(r, reply, n)
	case op.Outcome == history.OK && w.sessionOf(op).version == ended:
		return w.differs(r, reply, &w.sessionOf(op).node, progress)
	case r.Op == zk.OpMulti:
		return w.replayMulti(op)
	}
	return w.replayWrite(r, reply, n, true)
}

// replayWrite applies one part of a write. Of one that was undone with its multi, only the code is known.
func (w *witness) replayWrite(r *zk.Request, reply *zk.Reply, n *node, committed bool) *mismatch {
	w.txn.told = reply.Err
	code, n := w.write(r, n)
	if code != reply.Err && (code != malformed || reply.Err == zk.OK) {
		return w.wrongCode(r, reply, n, code)
	}
	if code != zk.OK || !committed {
		return nil
	}
	if r.Op.IsCreate() && reply.Path != n.path {
		return w.differs(r, reply, n.parent, brood)
	}
	return w.compareStat(r, reply, n)
}

func (w *witness) wrongCode(r *zk.Request, reply *zk.Reply, n *node, code zk.Code) *mismatch {
	m := &mismatch{request: r, reply: reply, code: code, node: n, model: n.state}
	consulted := w.consulted
	if reply.Err == zk.OK && len(consulted) > 0 {
		consulted = consulted[len(consulted)-1:] // the test that failed is reason enough
	}
	for _, c := range consulted {
		if c.aspect != access || code == zk.ErrNoAuth || reply.Err == zk.ErrNoAuth {
			m.blame.add(c)
		}
	}
	m.blame.merge(w.naming)
	return m
}

func (w *witness) replayMulti(op *history.Op) *mismatch {
	r, results := &op.Request, op.Reply.Results
	if op.Reply.Err != zk.OK {
		return w.replayRefusedMulti(op)
	}
	if op.Outcome == history.Failed && flawOf(r, &op.Reply) != "" {
		return nil // the accountant reports it
	}
	if len(results) != len(r.Ops) {
		return w.differs(r, &op.Reply, w.root, 0)
	}
	mark := len(w.trail)
	for i := range r.Ops {
		part, result := &r.Ops[i], &results[i]
		if !dependsOnTree(result.Err) {
			break // it is for the accountant to say whether such a code can apply
		}
		if m := w.replayWrite(part, result, w.target(part), op.Outcome == history.OK); m != nil {
			return m
		}
		if result.Err != zk.OK {
			break
		}
	}
	if op.Outcome == history.Failed {
		w.undoTo(mark)
	}
	return nil
}

// replayRefusedMulti is for a server that gives the code of a multi's first failing step, and does not say which that is.
func (w *witness) replayRefusedMulti(op *history.Op) *mismatch {
	defer w.undoTo(len(w.trail))
	w.txn.told = op.Reply.Err
	m := &mismatch{request: &op.Request, reply: &op.Reply, node: w.root}
	for i := 0; i < len(op.Request.Ops) && m.code == zk.OK; i++ {
		m.request = &op.Request.Ops[i]
		m.code, m.node = w.write(m.request, w.target(m.request))
		m.blame.merge(w.consulted)
	}
	if m.code == op.Reply.Err || m.code == malformed {
		return nil
	}
	m.model = m.node.state
	m.blame.merge(w.naming)
	return m
}

func (w *witness) read(r *zk.Request, reply *zk.Reply, n *node) *mismatch {
	if r.Op == zk.OpGetEphemerals {
		return w.compareEphemerals(r, reply)
	}
	w.consulted, w.txn.told = w.consulted[:0], reply.Err
	code := zk.OK
	switch {
	case !w.present(n):
		code = zk.ErrNoNode
	case r.Op == zk.OpExists && reply.Err == zk.OK && !w.Header.Claimed(history.ExistsNeedsRead):
	case r.Op == zk.OpGetACL && w.allowed(n, zk.PermAdmin):
	case !w.allowed(n, zk.PermRead):
		code = zk.ErrNoAuth
	}
	if code != reply.Err {
		return w.wrongCode(r, reply, n, code)
	}
	if code != zk.OK {
		return nil
	}
	if isListing(r.Op) {
		if m := w.compareChildren(r, reply, n); m != nil {
			return m
		}
	}
	if m := w.compareStat(r, reply, n); m != nil {
		return m
	}
	switch r.Op {
	case zk.OpGetData:
		if !bytes.Equal(reply.Data, n.data()) {
			return w.differs(r, reply, n, content)
		}
	case zk.OpGetACL:
		admin := w.permits(*n.acl, zk.PermAdmin, w.txn.op)
		if (admin == no || !sameACL(*n.acl, reply.ACL, false)) && (admin == yes || !sameACL(*n.acl, reply.ACL, true)) {
			return w.differs(r, reply, n, access)
		}
	case zk.OpGetAllChildrenNumber:
		return w.compareDescendants(r, reply, n)
	}
	return nil
}

func (w *witness) compareStat(r *zk.Request, reply *zk.Reply, n *node) *mismatch {
	if shown := statOf(r, reply); shown != nil {
		if a := w.unlike(n, shown, settledByStat); a != 0 {
			return w.differs(r, reply, n, a)
		}
	}
	return nil
}

// mayLackSystemNode reports whether a node is the root of a server that need not have /zookeeper.
func (w *witness) mayLackSystemNode(n *node) bool {
	return n == w.root && !w.Header.Claimed(history.ExactZxids)
}

// unlike returns the first of the given aspects in which a node is not as a Stat shows it, or zero.
func (w *witness) unlike(n *node, shown *zk.Stat, among aspect) aspect {
	model := n.stat()
	if w.mayLackSystemNode(n) {
		if shown.NumChildren == model.NumChildren-1 {
			model.NumChildren--
		}
		if shown.Cversion == model.Cversion+1 {
			model.Cversion++ // Apache's root starts at -1, for the child that it was not given by a create
		}
	}
	switch {
	case !n.exists, among&life != 0 && (shown.Czxid != model.Czxid || shown.EphemeralOwner != model.EphemeralOwner):
		return life
	case among&content != 0 && (shown.Mzxid != model.Mzxid || shown.Version != model.Version || shown.DataLength != model.DataLength):
		return content
	case among&brood != 0 && (shown.Pzxid != model.Pzxid || shown.Cversion != model.Cversion || shown.NumChildren != model.NumChildren):
		return brood
	case among&aclVersion != 0 && shown.Aversion != model.Aversion:
		return aclVersion
	}
	return 0
}

func (w *witness) compareChildren(r *zk.Request, reply *zk.Reply, n *node) *mismatch {
	listed := reply.Children
	if w.mayLackSystemNode(n) && !slices.Contains(listed, systemName) {
		listed = append(slices.Clip(listed), systemName)
	}
	var names uint64
	for _, name := range listed {
		names += xxhash.Sum64String(name)
	}
	if names == n.names && len(listed) == int(n.children) {
		return nil
	}
	paths := make([]string, len(listed))
	for i, name := range listed {
		paths[i] = joinPath(n.path, name)
	}
	if odd := w.oddOneOut(n.live, paths); odd != nil {
		return w.differs(r, reply, odd, life)
	}
	return w.differs(r, reply, n, 0) // a name is repeated
}

// oddOneOut returns a node that is in only one of two lists, or nil.
func (w *witness) oddOneOut(nodes []*node, paths []string) *node {
	w.work += len(nodes) + len(paths)
	unlisted := make(map[*node]bool, len(nodes))
	for _, n := range nodes {
		unlisted[n] = true
	}
	for _, path := range paths {
		n := w.node(path)
		if _, known := unlisted[n]; !known {
			return n
		}
		unlisted[n] = false
	}
	var odd *node
	for _, n := range nodes {
		if unlisted[n] && (odd == nil || n.id < odd.id) {
			odd = n
		}
	}
	return odd
}

func (w *witness) compareEphemerals(r *zk.Request, reply *zk.Reply) *mismatch {
	if reply.Err != zk.OK || w.abandoned {
		return nil
	}
	owned := slices.DeleteFunc(slices.Clone(w.sessionOf(w.txn.op).live), func(n *node) bool {
		return !strings.HasPrefix(n.path, r.Path)
	})
	if odd := w.oddOneOut(owned, reply.Children); odd != nil {
		return w.differs(r, reply, odd, life)
	}
	return nil
}

func (w *witness) compareDescendants(r *zk.Request, reply *zk.Reply, n *node) *mismatch {
	below := []*node{n}
	for i := 0; i < len(below); i++ {
		below = append(below, below[i].live...)
	}
	if n == w.root || int(reply.Count) == len(below)-1 {
		return nil // the root's count includes the server's own nodes
	}
	m := w.differs(r, reply, n, brood)
	for _, descendant := range below[1:] {
		m.blame = append(m.blame, cell{descendant, life | brood})
	}
	return m
}

// meet checks what later replies demand of an unanswered transaction.
func (w *witness) meet(needs []need) *mismatch {
	for _, need := range needs {
		n := need.node
		if w.excused[need.op.ID] || w.txn.zxid >= n.top.horizon {
			continue
		}
		a := w.unlike(n, &need.reply.Stat, need.aspect|life)
		if a == 0 && need.aspect == content && need.request.Op == zk.OpGetData && !bytes.Equal(need.reply.Data, n.data()) {
			a = content
		}
		if a != 0 {
			m := w.differs(need.request, need.reply, n, a)
			m.op = need.op
			return m
		}
	}
	return nil
}
