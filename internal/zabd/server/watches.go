package server

import (
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

func (n *Node) addWatch(c *conn, path string, kind zk.WatchKind) {
	if c.state != closed { // an event just before may have overflowed its backlog
		n.watches.Add(c.watcher(), path, kind)
	}
}

func (n *Node) watchAfterRead(c *conn, request *zk.Request, code zk.Code) {
	switch op := request.Op; {
	case op == zk.OpExists && (code == zk.OK || code == zk.ErrNoNode), op == zk.OpGetData && code == zk.OK:
		n.addWatch(c, request.Path, zk.WatchData)
	case (op == zk.OpGetChildren || op == zk.OpGetChildren2) && code == zk.OK:
		n.addWatch(c, request.Path, zk.WatchChildren)
	}
}

func (n *Node) fireWatches(zxid zk.Zxid, changes []store.Change) {
	if len(n.conns) == 0 {
		return
	}
	for _, change := range changes {
		n.watchers = n.watches.Fire(n.watchers[:0], change.Type, change.Path)
		for _, watcher := range n.watchers {
			if c := n.conns[ConnID(watcher)]; n.tree.MayRead(c.caller(), change.ACL) {
				n.sendEvent(c, change.Type, change.Path, zxid)
			} else {
				n.reach(MarkEventWithheld)
			}
		}
	}
}

func (n *Node) sendEvent(c *conn, what zk.EventType, path string, zxid zk.Zxid) {
	n.frame = wire.AppendEvent(n.frame[:0], zk.Event{Type: what, State: zk.SyncConnected, Path: path, Zxid: zxid})
	n.send(c, n.frame)
}

// restoreWatches sets a reconnected client's watches again, and fires the one-shot ones that missed a change.
func (n *Node) restoreWatches(c *conn, set *zk.WatchSet) {
	missed := func(what zk.EventType, path string) {
		n.reach(MarkWatchCaughtUp)
		n.sendEvent(c, what, path, zk.NoZxid)
	}
	for _, path := range set.Data {
		switch stat, exists := n.tree.Stat(path); {
		case !exists:
			missed(zk.NodeDeleted, path)
		case stat.Mzxid > set.Since:
			missed(zk.NodeDataChanged, path)
		default:
			n.addWatch(c, path, zk.WatchData)
		}
	}
	for _, path := range set.Exist {
		if _, exists := n.tree.Stat(path); exists {
			missed(zk.NodeCreated, path)
		} else {
			n.addWatch(c, path, zk.WatchData)
		}
	}
	for _, path := range set.Children {
		switch stat, exists := n.tree.Stat(path); {
		case !exists:
			missed(zk.NodeDeleted, path)
		case stat.Pzxid > set.Since:
			missed(zk.NodeChildrenChanged, path)
		default:
			n.addWatch(c, path, zk.WatchChildren)
		}
	}
	for _, path := range set.Persistent {
		n.addWatch(c, path, zk.WatchPersistent)
	}
	for _, path := range set.Recursive {
		n.addWatch(c, path, zk.WatchRecursive)
	}
}
