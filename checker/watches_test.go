package checker

import (
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// hearsIf delivers an event, or not, and then a reply from the newest state.
func (a *actor) hearsIf(delivered bool, event zk.EventType, path string) {
	if delivered {
		a.hears(event, path)
	}
	a.do(ping)
}

// reconnects restores watches on a new connection, and delivers the catch-up events before the reply.
func (a *actor) reconnects(watches zk.WatchSet, events ...zk.Event) *actor {
	watches.Since = a.lastSeen()
	next := a.resume(1)
	op := next.send(restore(watches))
	for _, e := range events {
		next.hears(e.Type, e.Path)
	}
	next.answer(op, next.run(op))
	return next
}

func when(condition bool, event zk.EventType, path string) []zk.Event {
	if !condition {
		return nil
	}
	return []zk.Event{{Type: event, Path: path}}
}

var watchTwists = []twist{
	{missedEvent, "data", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		a.do(set("/a", "1"))
		b.hearsIf(!broken, zk.NodeDataChanged, "/a")
	}},
	{missedEvent, "creation", nil, func(a, b *actor, broken bool) {
		b.do(watching(exists("/a/x")))
		a.do(create("/a/x", "1", zk.Persistent))
		b.hearsIf(!broken, zk.NodeCreated, "/a/x")
	}},
	{missedEvent, "children, by a close", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		b.do(watching(list("/a")))
		a.do(closing)
		b.hearsIf(!broken, zk.NodeChildrenChanged, "/a")
	}},
	{missedEvent, "an expiry that only a later listing shows", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		b.do(watching(get("/a/e")))
		a.now += 11 * testTick
		a.expire()
		other := a.connect(1)
		other.do(create("/a/x", "2", zk.Persistent))
		other.do(list("/a"))
		b.hearsIf(!broken, zk.NodeDeleted, "/a/e")
	}},
	{missedEvent, "the second for a recursive watch", nil, func(a, b *actor, broken bool) {
		b.do(addWatch("/a", zk.WatchRecursive))
		a.do(create("/a/x", "1", zk.Persistent))
		b.hears(zk.NodeCreated, "/a/x")
		a.do(set("/a/x", "2"))
		b.hearsIf(!broken, zk.NodeDataChanged, "/a/x")
	}},
	{missedEvent, "a one-shot watch ends a persistent one", []string{history.IndependentModes}, func(a, b *actor, broken bool) {
		b.do(addWatch("/a", zk.WatchPersistent))
		b.do(watching(get("/a")))
		a.do(set("/a", "1"))
		b.hears(zk.NodeDataChanged, "/a")
		a.do(set("/a", "2"))
		b.hearsIf(!broken, zk.NodeDataChanged, "/a")
	}},
	{missedEvent, "catching up", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		a.do(set("/a", "1"))
		b.reconnects(zk.WatchSet{Data: []string{"/a"}}, when(!broken, zk.NodeDataChanged, "/a")...)
	}},
	{missedEvent, "a restored watch is not set", nil, func(a, b *actor, broken bool) {
		b.do(watching(list("/a")))
		b = b.reconnects(zk.WatchSet{Children: []string{"/a"}})
		a.do(create("/a/x", "1", zk.Persistent))
		b.hearsIf(!broken, zk.NodeChildrenChanged, "/a")
	}},
	{lateEvent, "after the read that shows it", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		if a.do(set("/a", "1")); broken {
			b.do(get("/a"))
		}
		b.hears(zk.NodeDataChanged, "/a")
	}},
	{earlyEvent, "it overtakes the reply", nil, func(a, b *actor, broken bool) {
		read := b.send(watching(get("/a")))
		reply := b.run(read)
		if a.do(set("/a", "1")); !broken {
			b.answer(read, reply)
		}
		if b.hears(zk.NodeDataChanged, "/a"); broken {
			b.answer(read, reply)
		}
	}},
	{spuriousEvent, "for a refused write", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		a.do(swap("/a", "1", 7))
		b.hearsIf(broken, zk.NodeDataChanged, "/a")
	}},
	{spuriousEvent, "for an unanswered write that never committed", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		a.send(set("/a", "1"))
		b.hearsIf(broken, zk.NodeDataChanged, "/a")
	}},
	{spuriousEvent, "a one-shot watch fires again", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		a.do(set("/a", "1"))
		b.hears(zk.NodeDataChanged, "/a")
		a.do(set("/a", "2"))
		b.hearsIf(broken, zk.NodeDataChanged, "/a")
	}},
	{spuriousEvent, "for a child's data", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/x", "1", zk.Persistent))
		b.do(watching(list("/a")))
		a.do(set("/a/x", "2"))
		b.hearsIf(broken, zk.NodeChildrenChanged, "/a")
	}},
	{spuriousEvent, "catching up on nothing", nil, func(_, b *actor, broken bool) {
		b.do(watching(get("/a")))
		b.reconnects(zk.WatchSet{Data: []string{"/a"}}, when(broken, zk.NodeDataChanged, "/a")...)
	}},
	{spuriousEvent, "with another change's zxid", []string{history.EventsCarryZxid}, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		zxid := a.do(set("/a", "1")).Reply.Zxid
		if broken {
			zxid--
		}
		b.hears(zk.NodeDataChanged, "/a").Zxid = zxid
	}},
	{eventOrder, "two paths", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		b.do(watching(exists("/a/x")))
		a.do(set("/a", "1"))
		if a.do(create("/a/x", "2", zk.Persistent)); !broken {
			b.hears(zk.NodeDataChanged, "/a")
		}
		b.hears(zk.NodeCreated, "/a/x")
		b.hearsIf(broken, zk.NodeDataChanged, "/a")
	}},
	{forbiddenEvent, "without READ", []string{history.ExistsNeedsRead}, func(a, b *actor, broken bool) {
		a.do(beAnn)
		b.do(watching(get("/a")))
		a.do(restrict("/a"))
		a.do(set("/a", "1"))
		b.hearsIf(broken, zk.NodeDataChanged, "/a")
		a.readBack(func(final *actor) { final.do(beAnn) })
	}},
	{wrongWatchReply, "another connection's watch is found", []string{history.IndependentModes}, func(a, b *actor, broken bool) {
		if broken {
			a.do(watching(get("/a")))
		} else {
			b.do(watching(get("/a")))
		}
		b.do(zk.Request{Op: zk.OpCheckWatches, Path: "/a", Kind: zk.WatchData})
	}},
}
