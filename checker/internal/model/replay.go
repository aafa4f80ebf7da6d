package model

import (
	"slices"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// Mismatch is a reply that the model, in its present state, cannot give.
type Mismatch struct {
	Op *history.Op
	// Request and Reply are the part of Op that differs, and Code is what the model would answer.
	Request *zk.Request
	Reply   *zk.Reply
	Code    zk.Code
	// Node and Aspect say where the model differs, and Model is that node's state.
	Node   *Node
	Aspect Aspect
	Model  State
	// Blame is the cells that, as they are, rule the reply out.
	Blame Conflict
}

func (t *Tree) differs(r *zk.Request, reply *zk.Reply, n *Node, a Aspect) *Mismatch {
	return &Mismatch{Request: r, Reply: reply, Code: reply.Err, Node: n, Aspect: a, Model: n.State, Blame: Conflict{{n, a}}}
}

// Replay applies an answered op to the model, and compares the reply. n is its Target, unless it has several.
func (t *Tree) Replay(op *history.Op, n *Node) *Mismatch {
	r, reply := &op.Request, &op.Reply
	switch {
	case r.Op == zk.OpCloseSession:
		t.End(t.SessionOf(op))
		return nil
	case r.Op == zk.OpMultiRead:
		if len(reply.Results) != len(r.Ops) {
			return t.differs(r, reply, t.Root, 0)
		}
		for i := range r.Ops {
			if m := t.read(&r.Ops[i], &reply.Results[i], t.Node(r.Ops[i].Path)); m != nil {
				return m
			}
		}
		return nil
	case !r.Op.IsWrite():
		return t.read(r, reply, n)
	case op.Outcome == history.OK && t.over(t.SessionOf(op)):
		return t.differs(r, reply, &t.SessionOf(op).Node, Progress)
	case r.Op == zk.OpMulti:
		return t.replayMulti(op)
	}
	return t.replayWrite(r, reply, n, true)
}

// replayWrite applies one part of a write. Of one that was undone with its multi, only the code is known.
func (t *Tree) replayWrite(r *zk.Request, reply *zk.Reply, n *Node, committed bool) *Mismatch {
	t.Txn.told = reply.Err
	code, n := t.write(r, n)
	if code != reply.Err && (code != Malformed || reply.Err == zk.OK) {
		return t.wrongCode(r, reply, n, code)
	}
	if code != zk.OK || !committed {
		return nil
	}
	if r.Op.IsCreate() && reply.Path != n.Path {
		return t.differs(r, reply, n.Parent, Children)
	}
	return t.compareStat(r, reply, n)
}

func (t *Tree) wrongCode(r *zk.Request, reply *zk.Reply, n *Node, code zk.Code) *Mismatch {
	m := &Mismatch{Request: r, Reply: reply, Code: code, Node: n, Model: n.State}
	consulted := t.Consulted
	if reply.Err == zk.OK && len(consulted) > 0 {
		consulted = consulted[len(consulted)-1:] // the test that failed is reason enough
	}
	for _, c := range consulted {
		if c.Aspect != Access || code == zk.ErrNoAuth || reply.Err == zk.ErrNoAuth {
			m.Blame.Add(c)
		}
	}
	m.Blame.Merge(t.Naming)
	return m
}

func (t *Tree) replayMulti(op *history.Op) *Mismatch {
	r, results := &op.Request, op.Reply.Results
	if op.Reply.Err != zk.OK {
		return t.replayRefusedMulti(op)
	}
	if op.Outcome == history.Failed && (len(results) != len(r.Ops) || !allUndone(results)) {
		return nil // it is for the accountant to report the reply's shape
	}
	if len(results) != len(r.Ops) {
		return t.differs(r, &op.Reply, t.Root, 0)
	}
	mark := len(t.Trail)
	for i := range r.Ops {
		part, result := &r.Ops[i], &results[i]
		if !DependsOnTree(result.Err) {
			break // it is for the accountant to say whether such a code can apply
		}
		if m := t.replayWrite(part, result, t.Target(part), op.Outcome == history.OK); m != nil {
			return m
		}
		if result.Err != zk.OK {
			break
		}
	}
	if op.Outcome == history.Failed {
		t.UndoTo(mark)
	}
	return nil
}

// allUndone reports whether a multi's results say that none of it was carried out, and why.
func allUndone(results []zk.Reply) bool {
	return !slices.ContainsFunc(results, func(step zk.Reply) bool { return step.Op != zk.OpError }) &&
		slices.ContainsFunc(results, func(step zk.Reply) bool { return step.Err != zk.OK && step.Err != zk.ErrRuntimeInconsistency })
}

// replayRefusedMulti is for a server that gives the code of a multi's first failing step, and does not say which that is.
func (t *Tree) replayRefusedMulti(op *history.Op) *Mismatch {
	defer t.UndoTo(len(t.Trail))
	t.Txn.told = op.Reply.Err
	m := &Mismatch{Request: &op.Request, Reply: &op.Reply, Node: t.Root}
	for i := 0; i < len(op.Request.Ops) && m.Code == zk.OK; i++ {
		m.Request = &op.Request.Ops[i]
		m.Code, m.Node = t.write(m.Request, t.Target(m.Request))
		m.Blame.Merge(t.Consulted)
	}
	if m.Code == op.Reply.Err || m.Code == Malformed {
		return nil
	}
	m.Model = m.Node.State
	m.Blame.Merge(t.Naming)
	return m
}
