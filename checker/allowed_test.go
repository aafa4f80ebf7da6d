package checker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// allowed are stories that look wrong, and that a correct server can tell.
var allowed = map[string]func(a, b *actor){
	"a read misses another session's write, and a node that exists": func(a, b *actor) {
		b.freeze()
		a.do(multi(set("/a", "1"), create("/a/x", "2", zk.Persistent)))
		b.do(get("/a"))
		b.do(get("/a/x"))
	},
	"a retry is refused because the first attempt succeeded": func(a, _ *actor) {
		a.run(a.send(create("/a/x", "1", zk.Persistent)))
		a.resume(2).do(create("/a/x", "1", zk.Persistent))
	},
	"sync is stale on a deposed leader's follower": func(a, b *actor) {
		a.Roles = []history.RoleChange{{Node: 2, Role: "follower", Epoch: 1}}
		b.freeze()
		a.elect(a.zxid)
		a.resume(1).do(set("/a", "1"))
		b.do(syncUp)
		b.do(get("/a"))
	},
	"sync is stale on the leader": func(a, b *actor) {
		a.Roles = []history.RoleChange{{Node: 2, Role: "leader", Epoch: 1}}
		b.freeze()
		a.do(set("/a", "1"))
		b.do(syncUp)
		b.do(get("/a"))
	},
	"an unanswered write never happens": func(a, _ *actor) { a.send(set("/a", "1")) },
	"an unanswered write lands long after, and after its own session read the old value": func(a, b *actor) {
		lost := a.send(set("/a", "1"))
		a.now += 1000 * testTick
		a.elect(a.zxid)
		b.resume(1).do(set("/a", "2"))
		moved := a.resume(2)
		moved.do(get("/a"))
		a.run(lost)
		moved.do(get("/a"))
	},
	"unanswered writes leave only a jump in version": func(a, b *actor) {
		a.run(a.send(set("/a", "1")))
		a.run(a.send(set("/a", "2")))
		b.do(set("/a", "3"))
	},
	"an ephemeral outlives its timeout while there is no quorum": func(a, b *actor) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		a.fault("partition", 50*testTick)
		a.now += 51 * testTick
		b.do(multi())
		b.do(get("/a/e"))
	},
	"a session expires while a cut-off server answers it": func(a, b *actor) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		a.fault("partition", 20*testTick)
		a.freeze()
		for range 12 {
			a.now += testTick
			a.do(get("/a/e"))
		}
		a.expire()
		b.do(set("/a", "2"))
		b.do(get("/a/e"))
		a.do(get("/a/e"))
		a.toldExpired()
	},
	"a fast clock expires a session early": func(a, b *actor) {
		keepInTouch(a)
		a.fault("clock", testTick)
		b.do(set("/a", "2"))
		a.expire()
		a.toldExpired()
	},
	"a slow machine expires a session early": func(a, _ *actor) {
		a.Header.Simulated = false
		keepInTouch(a)
		a.expire()
		a.toldExpired()
	},
	"two clients believe that they hold a lock": func(a, b *actor) {
		a.do(create("/a/lock", "1", zk.Ephemeral))
		a.freeze()
		a.now += 11 * testTick
		a.expire()
		b.do(create("/a/lock", "2", zk.Ephemeral))
		a.do(get("/a/lock"))
	},
	"sequence numbers skip, restart, and are given to a create that nobody hears of": func(a, b *actor) {
		a.do(create("/a/q", "1", zk.Persistent))
		a.do(multi(create("/a/q/x", "2", zk.Persistent), remove("/a/q/x")))
		a.do(remove(a.do(create("/a/q/n", "3", zk.PersistentSequential)).Reply.Path))
		a.do(multi(remove("/a/q"), create("/a/q", "4", zk.Persistent)))
		a.run(a.send(create("/a/q/n", "5", zk.EphemeralSequential)))
		b.do(create("/a/q/n", "6", zk.EphemeralSequential))
	},
	"changes go unannounced before a watch is set again": func(a, b *actor) {
		b.do(watching(get("/a")))
		a.do(set("/a", "1"))
		a.do(set("/a", "2"))
		b.hears(zk.NodeDataChanged, "/a")
		b.do(watching(get("/a")))
	},
	"one event serves two watches, or each gets its own": func(a, b *actor) {
		for _, watcher := range []*actor{a, b} {
			watcher.do(watching(get("/a")))
			watcher.do(watching(list("/a")))
		}
		a.connect(1).do(remove("/a"))
		a.hearsIf(true, zk.NodeDeleted, "/a")
		b.hears(zk.NodeDeleted, "/a")
		b.hearsIf(true, zk.NodeDeleted, "/a")
	},
	"an event runs ahead of a reply, and of the writer's": func(a, b *actor) {
		b.do(watching(get("/a")))
		b.freeze()
		write := a.send(set("/a", "1"))
		reply := a.run(write)
		b.hearsIf(true, zk.NodeDataChanged, "/a")
		a.answer(write, reply)
	},
	"an event is withheld from a client that may not read, or is not": func(a, b *actor) {
		third := a.connect(1)
		a.do(beAnn)
		b.do(watching(get("/a")))
		third.do(watching(get("/a")))
		a.do(restrict("/a"))
		a.do(set("/a", "1"))
		b.do(ping)
		third.hearsIf(true, zk.NodeDataChanged, "/a")
		a.readBack(func(final *actor) { final.do(beAnn) })
	},
	"an old server lets a one-shot watch end a persistent one": func(a, b *actor) {
		b.do(addWatch("/a", zk.WatchPersistent))
		b.do(watching(get("/a")))
		a.do(set("/a", "1"))
		b.hears(zk.NodeDataChanged, "/a")
		a.do(set("/a", "2"))
		b.do(ping)
	},
	"an event is the only trace of an unanswered write": func(a, b *actor) {
		b.do(addWatch("/a", zk.WatchPersistent))
		a.run(a.send(set("/a", "1")))
		b.hears(zk.NodeDataChanged, "/a")
		b.do(remove("/a")).Seq += 2
		b.hears(zk.NodeDeleted, "/a")
		b.arrivals += 2
	},
	"a create and delete between connections are missed": func(a, b *actor) {
		b.do(watching(exists("/a/x")))
		a.do(create("/a/x", "1", zk.Persistent))
		a.do(remove("/a/x"))
		b.reconnects(zk.WatchSet{Exist: []string{"/a/x"}})
	},
	"catch-up shows a re-creation as a change, out of order, and a deletion twice": func(a, b *actor) {
		a.do(multi(create("/a/x", "1", zk.Persistent), create("/a/y", "2", zk.Persistent)))
		b.do(get("/a/x"))
		a.do(remove("/a/y"))
		a.do(multi(remove("/a/x"), create("/a/x", "3", zk.Persistent)))
		b.reconnects(zk.WatchSet{Data: []string{"/a/x", "/a/y"}, Children: []string{"/a/y"}},
			zk.Event{Type: zk.NodeDataChanged, Path: "/a/x"}, zk.Event{Type: zk.NodeDeleted, Path: "/a/y"}, zk.Event{Type: zk.NodeDeleted, Path: "/a/y"})
	},
	"a persistent watch gets nothing for the gap": func(a, b *actor) {
		b.do(addWatch("/a", zk.WatchPersistent))
		a.do(set("/a", "1"))
		b.reconnects(zk.WatchSet{Persistent: []string{"/a"}}).do(ping)
	},
	"a lagging server shows older state than an event, and repeats it": func(a, b *actor) {
		before := b.do(addWatch("/a", zk.WatchPersistent)).Reply.Zxid
		a.do(set("/a", "1"))
		b.hears(zk.NodeDataChanged, "/a")
		b = b.resume(1)
		b.frozen = before
		b.do(restore(zk.WatchSet{Since: before, Persistent: []string{"/a"}}))
		b.do(get("/a"))
		b.frozen = 0
		b.hearsIf(true, zk.NodeDataChanged, "/a")
	},
	"nothing comes for a watch whose reply was lost": func(a, b *actor) {
		b.send(watching(get("/a")))
		a.do(set("/a", "1"))
		b.resume(1).do(ping)
	},
	"a connection breaks between the events of one transaction, or before a catch-up's reply": func(a, b *actor) {
		b.do(watching(get("/a")))
		b.do(watching(list("/a")))
		a.do(multi(set("/a", "1"), create("/a/x", "2", zk.Persistent)))
		b.hears(zk.NodeDataChanged, "/a")
		b = b.resume(1)
		b.send(restore(zk.WatchSet{Since: b.lastSeen(), Children: []string{"/a"}}))
		b.hears(zk.NodeChildrenChanged, "/a")
	},
	"an unrecorded client shares the tree": func(a, _ *actor) {
		a.Header.Claims = []string{history.SharedTree}
		a.run(&history.Op{Request: create("/theirs", "1", zk.Persistent)})
	},
}

func TestWhatServersMayDoIsNotFlagged(t *testing.T) {
	for name, tell := range allowed {
		t.Run(name, func(t *testing.T) {
			for _, claims := range [][]string{{history.ExactZxids}, nil} {
				a, b := begin()
				a.Header.Claims = claims
				tell(a, b)
				report := Judge(a.history(), Options{})
				require.Equal(t, Valid, report.Verdict, "%+v", report)
			}
		})
	}
}
