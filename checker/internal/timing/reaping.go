package timing

import (
	"fmt"
	"maps"
	"path"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// UnusedContainerLife is how long newer servers keep a container that never had a child.
const UnusedContainerLife = 5 * time.Minute

// Reaping judges when container and TTL nodes go. It calls one early only if no
// client tried to delete it: the search for an order of commits finds the others.
type Reaping struct {
	check
	// Judged counts the nodes that were seen to have gone, or to be overdue.
	Judged int

	nodes map[string]*mortal
	// threats counts, for each path, the unanswered writes that could delete it or give it a child.
	threats map[string]int
	commits commits
	// exercised is set once a client has asked for such a node.
	exercised bool
}

// mortal is a container, or a node with a TTL.
type mortal struct {
	create *history.Op
	server int
	// czxid is zero until the create is acknowledged.
	czxid      zk.Zxid
	threatened bool
	// It has had the Stat of a spent node since idle, if that is set.
	stat zk.Stat
	idle time.Duration
}

func (m *mortal) ttl() time.Duration {
	if m.create.Request.Op != zk.OpCreateTTL {
		return 0
	}
	return time.Duration(min(m.create.Request.TTL, never.Milliseconds())) * time.Millisecond
}

// NewReaping starts on a history.
func NewReaping(header *history.Header, zxids Zxids, report func(Violation)) *Reaping {
	r := &Reaping{nodes: map[string]*mortal{}, threats: map[string]int{}}
	r.check = check{Timeline: newTimeline(header), zxids: zxids, report: report, wants: r.wants, judge: r.judge}
	return r
}

// Forget is as for Expiry.
func (r *Reaping) Forget(before time.Duration) {
	maps.DeleteFunc(r.nodes, func(_ string, m *mortal) bool { return m.create.Call < before })
	r.forget(before)
}

func (r *Reaping) wants(kind history.RecordType, op *history.Op) bool {
	if op == nil {
		return false
	}
	code := op.Request.Op
	r.exercised = r.exercised || code == zk.OpCreateContainer || code == zk.OpCreateTTL
	return code.IsCreate() || code == zk.OpDelete || code == zk.OpMulti || r.exercised && kind == history.ReplyRecord
}

func (r *Reaping) judge(record history.Record) {
	op := record.Op
	switch record.Type {
	case history.SendRecord:
		r.threaten(&op.Request, 1)
		if request := &op.Request; (request.Op == zk.OpCreateContainer || request.Op == zk.OpCreateTTL) && !request.Mode.IsSequential() {
			if old := r.nodes[request.Path]; old == nil || old.threatened {
				r.nodes[request.Path] = &mortal{create: op, server: record.Conn.Node, threatened: r.threats[request.Path] > 0}
			}
		}
	case history.ReplyRecord:
		if op.Outcome != history.Unknown {
			r.threaten(&op.Request, -1)
		}
		r.commits.note(op, r.zxids)
		if m := r.nodes[op.Request.Path]; m != nil && r.settles(m, op, record.Conn.Node) {
			delete(r.nodes, op.Request.Path)
		}
	default:
	}
}

func (r *Reaping) threaten(request *zk.Request, by int) {
	for i := range request.Ops {
		r.threaten(&request.Ops[i], by)
	}
	target := request.Path
	if request.Op.IsCreate() {
		target = path.Dir(target + "0") // a sequential node's path may end in a slash
	} else if request.Op != zk.OpDelete {
		return
	}
	if r.threats[target] += by; r.threats[target] == 0 {
		delete(r.threats, target)
	}
	if m := r.nodes[target]; m != nil {
		m.threatened = true
	}
}

// settles takes a reply about a node's path, and reports whether there is no more to learn of the node.
func (r *Reaping) settles(m *mortal, op *history.Op, server int) bool {
	stat := &op.Reply.Stat
	switch {
	case op.ID == m.create.ID:
		m.czxid = op.Reply.Zxid
		return op.Outcome != history.OK || !r.zxids.NameState(op)
	case m.czxid == 0 || !r.zxids.NameState(op) || op.Reply.Zxid < m.czxid || op.Request.Op != zk.OpExists && op.Request.Op != zk.OpGetData:
		return false
	case op.Reply.Err == zk.ErrNoNode:
		r.gone(m, op, server)
		return true
	case op.Outcome != history.OK:
		return false
	case stat.Czxid != m.czxid:
		return true
	case stat.NumChildren > 0 || m.ttl() == 0 && stat.Cversion == 0:
		m.idle = 0
	case m.idle == 0 || stat.Mzxid != m.stat.Mzxid || stat.Pzxid != m.stat.Pzxid:
		m.idle, m.stat = op.Return, *stat
	default:
		return r.overdue(m, op, server)
	}
	return false
}

func (r *Reaping) gone(m *mortal, op *history.Op, server int) {
	r.Judged++
	life, what := m.ttl(), fmt.Sprint("its TTL is ", m.ttl())
	if life == 0 {
		life, what = UnusedContainerLife, "it is a container that never had a child"
	}
	age := op.Return - m.create.Call
	// Until zxids have been seen to rise, they cannot tell this from a stale read.
	if !m.threatened && len(r.commits) > 1 && age+r.ClockError(m.create.Call, op.Return) < life-time.Millisecond {
		r.accuse(EarlyReaping, m, op, server, fmt.Sprintf("%s was gone %v after it was created, though %s and nobody deleted it.", op.Request.Path, round(age), what))
	}
}

func (r *Reaping) overdue(m *mortal, op *history.Op, server int) bool {
	if r.ReapEvery == 0 {
		return false
	}
	fresh, due, what := r.commits.freshness(op.Reply.Zxid), m.idle, "lost its last child"
	if m.ttl() > 0 {
		due, what = due+m.ttl()+r.ClockError(m.create.Call, fresh), "outlived its TTL"
	}
	// One sweep may have just missed it, and the next may have every other node to see to first.
	allowed := 2*r.ReapEvery + time.Duration(len(r.nodes))*r.ReapPace + slackTicks*r.tick
	if fresh <= due+allowed || r.ran(r.calmSince(0, due, fresh), fresh) <= allowed {
		return false
	}
	r.Judged++
	r.accuse(LateReaping, m, op, server, fmt.Sprintf("%s was still there %v after it had %s, though a healthy leader reaps every %v.",
		op.Request.Path, round(fresh-due), what, r.ReapEvery))
	return true
}

func (r *Reaping) accuse(rule string, m *mortal, op *history.Op, server int, message string) {
	r.report(Violation{Rule: rule, Message: message, Path: op.Request.Path, At: op.Return, Nodes: []int{m.server, server}, Ops: []int{m.create.ID, op.ID}})
}
