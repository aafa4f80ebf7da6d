package server

import (
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

// answerLocally answers a request that takes no zxid.
func (n *Node) answerLocally(c *conn, r *queued) {
	request, reply := &n.request, &n.reply
	*reply = zk.Reply{Op: r.op, Zxid: n.tree.Zxid(), Err: wire.DecodeRequest(r.frame, request)}
	switch {
	case r.op != zk.OpAuth && r.op != zk.OpSASL && !n.isAuthenticated(c):
		reply.Err, reply.Zxid = zk.ErrSessionClosedRequireAuth, 0
	case reply.Err == zk.ErrUnimplemented, r.op == zk.OpCheck:
		reply.Err, reply.Zxid = zk.ErrUnimplemented, zk.NoZxid
	case reply.Err == zk.OK:
		n.execute(c, request, reply)
	}
	if r.op == zk.OpPing {
		r.xid = wire.XidPing
	}
	n.respond(c, r, reply)
	if reply.Err == zk.ErrUnimplemented || reply.Err == zk.ErrAuthFailed || reply.Err == zk.ErrSessionClosedRequireAuth {
		n.closeConn(c)
	}
}

func (n *Node) execute(c *conn, request *zk.Request, reply *zk.Reply) {
	switch request.Op {
	case zk.OpPing:
	case zk.OpSync:
		reply.Path = request.Path
	case zk.OpAuth:
		reply.Err, reply.Zxid = n.authenticate(c, request.Path, request.Data), 0
	case zk.OpSASL:
		reply.Zxid = 0
		reply.Data, reply.Err = n.continueLogin(c, request.Data)
	case zk.OpWhoAmI:
		reply.Identities = c.users()
	case zk.OpSetWatches, zk.OpSetWatches2:
		n.restoreWatches(c, request.Watches)
	case zk.OpAddWatch:
		n.addWatch(c, request.Path, request.Kind)
	case zk.OpCheckWatches:
		if !n.watches.Has(c.watcher(), request.Path, request.Kind) {
			reply.Err = zk.ErrNoWatcher
		}
	case zk.OpRemoveWatches:
		if !n.watches.Remove(c.watcher(), request.Path, request.Kind) {
			reply.Err = zk.ErrNoWatcher
		}
	default:
		// The read and its watch are one step: no transaction can come between them.
		n.tree.Read(c.caller(), request, reply)
		if request.Watch {
			n.watchAfterRead(c, request, reply.Err)
		}
	}
}
