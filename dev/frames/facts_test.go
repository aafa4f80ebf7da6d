package frames

import (
	"math"
	"path"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// facts answers questions about a valid history, naively, so as to share no mistake with the checker.
type facts struct {
	h      *history.History
	report checker.Report
	// versions has every change to each path that an event names.
	versions map[string][]checker.Version
}

func learn(h *history.History) *facts {
	f := &facts{h: h, versions: map[string][]checker.Version{}}
	f.report = checker.Judge(h, checker.Options{Checks: []checker.Check{{Name: "versions", Run: func(e *checker.Evidence) checker.Finding {
		for _, event := range h.Events {
			f.versions[event.Path] = e.Versions(event.Path)
		}
		return checker.Finding{}
	}}}})
	return f
}

func (f *facts) anyOp(test func(*history.Op) bool) bool {
	for i := range f.h.Ops {
		if test(&f.h.Ops[i]) {
			return true
		}
	}
	return false
}

func parts(op *history.Op) []zk.Request { return append([]zk.Request{op.Request}, op.Request.Ops...) }

func replies(op *history.Op) []zk.Reply { return append([]zk.Reply{op.Reply}, op.Reply.Results...) }

func outOfBand(op *history.Op) bool {
	return op != nil && (op.Request.Op == zk.OpPing || op.Request.Op == zk.OpAuth)
}

// showsState reports whether a reply's zxid says how far its server had come.
func showsState(op *history.Op) bool {
	return op.Outcome != history.Unknown && op.Request.Op != zk.OpAuth && slices.Contains([]zk.Code{
		zk.OK, zk.ErrNoNode, zk.ErrNoAuth, zk.ErrBadVersion, zk.ErrNodeExists, zk.ErrNotEmpty, zk.ErrNoChildrenForEphemerals, zk.ErrNoWatcher,
	}, op.Reply.Err)
}

// lastOn reports whether no request behind an op was answered on its connection.
func (f *facts) lastOn(op *history.Op) bool {
	return !f.anyOp(func(later *history.Op) bool {
		return later.Conn == op.Conn && later.ID > op.ID && later.Answered() && !outOfBand(later)
	})
}

// fitsAt reports whether an op could have run at another zxid: in its turn, and with no acknowledged change to its nodes in between.
func (f *facts) fitsAt(op *history.Op, zxid zk.Zxid) bool {
	low, high := min(zxid, op.Reply.Zxid), max(zxid, op.Reply.Zxid)
	return zxid > 0 && !f.anyOp(func(other *history.Op) bool {
		if other.ID == op.ID || !showsState(other) {
			return false
		}
		z, writes := other.Reply.Zxid, other.Request.Op.IsWrite()
		inTurn := other.Conn == op.Conn && !outOfBand(op) && !outOfBand(other)
		return (inTurn && other.ID < op.ID || op.Request.Op.IsWrite() && other.Return < op.Call) && z > zxid ||
			(inTurn && other.ID > op.ID || writes && op.Return < other.Call) && z < zxid ||
			writes && op.Request.Op.IsWrite() && z == zxid ||
			low < z && z <= high && other.Outcome == history.OK && rewrites(other, op)
	})
}

// rewrites reports whether a write changes a node whose Stat another op shows.
func rewrites(write, op *history.Op) bool {
	for i, shown := range replies(op) {
		if shown.Stat != (zk.Stat{}) && slices.ContainsFunc(parts(write), func(r zk.Request) bool {
			return r.Op.IsWrite() && r.Path == parts(op)[i].Path && !r.Mode.IsSequential()
		}) {
			return true
		}
	}
	return false
}

// shownElsewhere reports whether another reply has a Stat of the same node that agrees in some way.
func (f *facts) shownElsewhere(op *history.Op, step int, agree func(a, b zk.Stat) bool) bool {
	name := func(r zk.Request, reply zk.Reply) string {
		if r.Op.IsCreate() {
			return reply.Path
		}
		return r.Path
	}
	shown := replies(op)[step+1]
	return f.anyOp(func(other *history.Op) bool {
		for i, reply := range replies(other) {
			if other.ID != op.ID && reply.Stat != (zk.Stat{}) && agree(reply.Stat, shown.Stat) && name(parts(other)[i], reply) == name(parts(op)[step+1], shown) {
				return true
			}
		}
		return false
	})
}

// causes lists the changes that an event could be for: those of its kind between the replies on either side of it.
func (f *facts) causes(e *history.Event) []checker.Version {
	after, through := zk.Zxid(0), zk.Zxid(math.MaxInt64)
	f.anyOp(func(op *history.Op) bool {
		switch {
		case op.Conn != e.Conn || !showsState(op):
		case op.Seq < e.Seq:
			after = max(after, op.Reply.Zxid)
		case op.Reply.Zxid > after:
			through = min(through, op.Reply.Zxid)
		}
		return false
	})
	return slices.DeleteFunc(slices.Clone(f.versions[e.Path]), func(v checker.Version) bool {
		return v.Change != e.Type || v.Zxid <= after || v.Zxid > through || e.Zxid > 0 && v.Zxid != e.Zxid
	})
}

// unpinned reports whether an event may be for a change that no acknowledged write is known to have made.
func (f *facts) unpinned(e *history.Event) bool {
	causes := f.causes(e)
	return len(causes) == 0 || slices.ContainsFunc(causes, func(v checker.Version) bool {
		return !v.Exact || v.Op < 0 || f.h.Ops[v.Op].Outcome != history.OK
	})
}

// catchesUp reports whether an event comes between a setWatches and its reply.
func (f *facts) catchesUp(e *history.Event) bool {
	return e.Zxid <= 0 && f.anyOp(func(op *history.Op) bool {
		return op.Conn == e.Conn && op.Request.Watches != nil && (op.Seq > e.Seq || !op.Answered())
	})
}

// repeated reports whether the same event comes twice on a connection, with no reply in between.
func (f *facts) repeated(e *history.Event) bool {
	return slices.ContainsFunc(f.h.Events, func(twin history.Event) bool {
		return twin.Conn == e.Conn && twin.Seq != e.Seq && twin.Event == e.Event && !f.anyOp(func(op *history.Op) bool {
			return op.Conn == e.Conn && op.Seq > min(e.Seq, twin.Seq) && op.Seq < max(e.Seq, twin.Seq)
		})
	})
}

// followed reports whether a reply came after an event, and so shows that the connection outlived it.
func (f *facts) followed(e *history.Event) bool {
	return f.anyOp(func(op *history.Op) bool { return op.Conn == e.Conn && op.Seq > e.Seq && showsState(op) })
}

// guarded reports whether anyone ever asked for a node to be closed to some readers.
func (f *facts) guarded(node string) bool {
	return f.anyOp(func(op *history.Op) bool {
		return slices.ContainsFunc(parts(op), func(r zk.Request) bool {
			open := slices.ContainsFunc(r.ACL, func(a zk.ACL) bool { return a.Scheme == "world" && a.Perms&zk.PermRead != 0 })
			return len(r.ACL) > 0 && !open && (r.Path == node || r.Mode.IsSequential() && strings.HasPrefix(node, r.Path))
		})
	})
}

// watchesOver counts the different watches that a connection ever asked for which cover a node, and those of them that last.
func (f *facts) watchesOver(conn int, node string) (all, lasting int) {
	type watch struct {
		path string
		kind zk.WatchKind
	}
	asked := map[watch]bool{}
	ask := func(kind zk.WatchKind, paths ...string) {
		for _, p := range paths {
			asked[watch{p, kind}] = true
		}
	}
	f.anyOp(func(op *history.Op) bool {
		switch r := &op.Request; {
		case op.Conn != conn:
		case r.Op == zk.OpAddWatch:
			ask(r.Kind, r.Path)
		case r.Watch && (r.Op == zk.OpGetChildren || r.Op == zk.OpGetChildren2):
			ask(zk.WatchChildren, r.Path)
		case r.Watch:
			ask(zk.WatchData, r.Path)
		case r.Watches != nil:
			ask(zk.WatchData, slices.Concat(r.Watches.Data, r.Watches.Exist)...)
			ask(zk.WatchChildren, r.Watches.Children...)
			ask(zk.WatchPersistent, r.Watches.Persistent...)
			ask(zk.WatchRecursive, r.Watches.Recursive...)
		}
		return false
	})
	for w := range asked {
		if w.path == node || w.kind == zk.WatchRecursive && strings.HasPrefix(node, path.Clean(w.path+"/")+"/") {
			if all++; w.kind >= zk.WatchPersistent {
				lasting++
			}
		}
	}
	return all, lasting
}

// writesAfter reports whether a session had a write acknowledged that it sent after an op or handshake, within an epoch.
func (f *facts) writesAfter(session zk.SessionID, later func(*history.Op) bool, epoch zk.Epoch) bool {
	return f.anyOp(func(op *history.Op) bool {
		return f.h.Conns[op.Conn].Session == session && later(op) && op.Outcome == history.OK &&
			op.Request.Op.IsWrite() && op.Request.Op != zk.OpCloseSession && op.Reply.Zxid.Epoch() == epoch
	})
}

// epochAt is the newest epoch that a connection's server had answered from before the handshake.
func (f *facts) epochAt(c *history.Conn) (epoch zk.Epoch) {
	f.anyOp(func(op *history.Op) bool {
		if f.h.Conns[op.Conn].Node == c.Node && showsState(op) && op.Return < c.Dialled {
			epoch = max(epoch, op.Reply.Zxid.Epoch())
		}
		return false
	})
	return epoch
}
