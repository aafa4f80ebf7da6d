package appcheck

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// This file works out from the wire which ephemeral nodes each session owns, and when sessions end.

const sequenceDigits = 10

// node is one life of an ephemeral node.
type node struct {
	path, parent string
	session      *session
	czxid        zk.Zxid
	sequential   bool
	create       *history.Op
	// deleting is set once anyone has asked for its deletion. If it goes without that, its session has ended.
	deleting, gone bool
	// missed is the reply that first showed it gone, if one did.
	missed *history.Op
	goneBy time.Duration

	// rival is the node in the same place that another replica has acted on since, first at takeover.
	rival    *node
	takeover *history.Note
}

func (n *node) expired() bool { return n.gone && !n.deleting }

func (n *node) stands() bool { return !n.gone && !n.deleting }

// attempt is an ephemeral create that has had no reply.
type attempt struct {
	op      *history.Op
	request *zk.Request
	// floor is a zxid from before it was sent.
	floor zk.Zxid
	// lost is set once no reply can come, and node once it is known to have committed.
	lost bool
	node *node

	// listed and inspected say that the session has since listed the parent, or read the node itself.
	listed, inspected bool
	// retry is the later create that made a second node, and age how long the session has been connected since.
	retry   *history.Op
	second  string
	age     time.Duration
	flagged bool
}

func (a *attempt) parent() string { return path.Dir(a.request.Path + "0") }

func (a *attempt) couldMake(name string) bool {
	if !a.request.Mode.IsSequential() {
		return name == a.request.Path
	}
	return len(name) == len(a.request.Path)+sequenceDigits && strings.HasPrefix(name, a.request.Path)
}

func (o *Observer) node(name string) *node { return o.nodes[path.Dir(name)][name] }

func (o *Observer) sent(s *session, op *history.Op) {
	if op.Request.Op != zk.OpPing {
		s.replica.app.requests++
	}
	eachPart(op, func(r *zk.Request, _ *zk.Reply) {
		if r.Op.IsCreate() && r.Mode.IsEphemeral() {
			s.attempts = append(s.attempts, &attempt{op: op, request: r, floor: o.newest})
		} else if n := o.node(r.Path); r.Op == zk.OpDelete && n != nil {
			if n.deleting = true; n.session.replica == s.replica {
				s.replica.claims = nil // it has let go, and what it prints next may be from before that
			}
		}
	})
}

func (o *Observer) learnNodes(s *session, op *history.Op) {
	s.attempts = slices.DeleteFunc(s.attempts, func(a *attempt) bool { return a.op == op || a.node != nil && a.node.gone })
	eachPart(op, func(r *zk.Request, reply *zk.Reply) {
		switch {
		case reply.Err == zk.ErrNoNode && (r.Op == zk.OpExists || r.Op == zk.OpGetData || r.Op == zk.OpDelete):
			o.absent(o.node(r.Path), op)
		case reply.Err != zk.OK:
		case r.Op == zk.OpCloseSession:
			o.end(s, op)
		case r.Op == zk.OpDelete:
			o.absent(o.node(r.Path), op)
		case r.Op.IsCreate():
			if old := o.node(reply.Path); old != nil && old.czxid != op.Reply.Zxid {
				o.absent(old, op)
			}
			if r.Mode.IsEphemeral() {
				o.add(s, op, r, reply.Path, op.Reply.Zxid)
				s.retried(op, r, reply.Path)
			}
		case r.Op == zk.OpExists || r.Op == zk.OpGetData:
			o.shown(s, op, r.Path, &reply.Stat)
		case r.Op == zk.OpGetChildren || r.Op == zk.OpGetChildren2:
			o.listed(s, op, r.Path, reply.Children)
		}
	})
}

func (o *Observer) add(s *session, op *history.Op, r *zk.Request, name string, czxid zk.Zxid) *node {
	n := &node{path: name, parent: path.Dir(name), session: s, czxid: czxid, sequential: r.Mode.IsSequential(), create: op}
	if s.ended || o.node(name) != nil { // the news has been overtaken
		n.gone, n.goneBy = true, o.now
		return n
	}
	if o.nodes[n.parent] == nil {
		o.nodes[n.parent] = map[string]*node{}
	}
	o.nodes[n.parent][name], s.nodes = n, append(s.nodes, n)
	return n
}

func (o *Observer) listed(s *session, op *history.Op, parent string, names []string) {
	if known := o.nodes[parent]; len(known) > 0 {
		sorted := slices.Sorted(slices.Values(names))
		for name, n := range known {
			if _, there := slices.BinarySearch(sorted, path.Base(name)); !there {
				o.absent(n, op)
			}
		}
	}
	for _, a := range s.attempts {
		a.listed = a.listed || a.lost && a.parent() == parent
	}
}

// shown learns from a Stat, which names the owner of a node whose create was never answered.
func (o *Observer) shown(reader *session, op *history.Op, name string, stat *zk.Stat) {
	if n := o.node(name); n != nil && n.czxid != stat.Czxid {
		o.absent(n, op)
	}
	if owner := o.sessions[stat.EphemeralOwner]; owner != nil && o.node(name) == nil &&
		!slices.ContainsFunc(owner.attempts, func(a *attempt) bool { return !a.lost && a.couldMake(name) }) {
		o.committed(owner, name, stat.Czxid)
	}
	for _, a := range reader.attempts {
		a.inspected = a.inspected || a.node != nil && a.node.path == name
	}
}

func (o *Observer) replyLost(n *history.Note) {
	if s := o.sessions[n.Session]; s != nil {
		o.committed(s, n.Path, n.Zxid)
	}
}

func (o *Observer) committed(s *session, name string, czxid zk.Zxid) {
	for _, a := range slices.Backward(s.attempts) {
		if a.node == nil && a.floor < czxid && a.couldMake(name) && (a.retry == nil || czxid < a.retry.Reply.Zxid) {
			a.node = o.add(s, a.op, a.request, name, czxid)
			return
		}
	}
}

// absent takes in that a reply, or else an event, did not show a node. A reply may be from before the node's birth.
func (o *Observer) absent(n *node, op *history.Op) {
	switch {
	case n == nil || n.gone || op != nil && op.Reply.Zxid < n.czxid:
	case n.deleting:
		o.remove(n, op)
		n.session.nodes = slices.DeleteFunc(n.session.nodes, func(other *node) bool { return other == n })
	default:
		o.end(n.session, op)
	}
}

func (o *Observer) remove(n *node, op *history.Op) {
	n.gone, n.goneBy, n.missed = true, o.now, op
	if delete(o.nodes[n.parent], n.path); len(o.nodes[n.parent]) == 0 {
		delete(o.nodes, n.parent)
	}
}

func (o *Observer) end(s *session, op *history.Op) {
	for _, n := range s.nodes {
		o.remove(n, op)
	}
	s.ended, s.nodes, s.attempts = true, nil, nil
	// Two ended sessions are as many as a report tells of.
	r := s.replica
	if i := slices.IndexFunc(r.sessions, func(old *session) bool { return old.ended && old.conn == nil }); i >= 0 && i < len(r.sessions)-2 {
		delete(o.sessions, r.sessions[i].id)
		r.sessions = slices.Delete(r.sessions, i, i+1)
	}
}
