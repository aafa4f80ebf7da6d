package checker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// A twist is a story with two endings: the server keeps the rule or, if broken is set, breaks it.
type twist struct {
	rule, name string
	claims     []string
	tell       func(a, b *actor, broken bool)
}

// begin gives two clients on different servers, and a node /a that holds "0".
func begin(claims ...string) (a, b *actor) {
	s := newStory(claims...)
	a, b = s.connect(1), s.connect(2)
	a.do(create("/a", "0", zk.Persistent))
	return a, b
}

func rulesOf(r Report) (rules []string) {
	for _, v := range r.Violations {
		rules = append(rules, v.Rule)
		for _, consequence := range v.Consequences {
			rules = append(rules, consequence.Rule)
		}
	}
	return rules
}

func allTwists() (all []twist) {
	for _, twists := range [][]twist{writeTwists, readTwists, sessionTwists, watchTwists, frameTwists, timingTwists} {
		all = append(all, twists...)
	}
	return all
}

func TestEachRuleAcceptsOneHistoryAndRejectsAnother(t *testing.T) {
	for _, twist := range allTwists() {
		t.Run(twist.rule+"/"+twist.name, func(t *testing.T) {
			judge := func(broken bool) Report {
				a, b := begin(twist.claims...)
				twist.tell(a, b, broken)
				return Judge(a.history(), Options{})
			}
			kept := judge(false)
			require.Equal(t, Valid, kept.Verdict, "%+v", kept)
			broken := judge(true)
			require.Equal(t, Invalid, broken.Verdict, "%+v", broken)
			assert.Contains(t, rulesOf(broken), twist.rule, "%+v", broken.Violations)
			assert.NotContains(t, rulesOf(broken), checkersDisagree)
			assert.NotContains(t, broken.Violations[0].Message, "%!")
			assert.Equal(t, broken, judge(true))
			for _, check := range broken.Checks {
				assert.NotContains(t, check.Reason, "crashed")
			}
		})
	}
}

func TestEveryRuleHasATwist(t *testing.T) {
	// Incidents, and a disagreement between correct checks, cannot be told as a client's story. Limits have tests of their own.
	tested := map[string]bool{checkersDisagree: true}
	for _, twist := range allTwists() {
		tested[twist.rule] = true
	}
	for _, rule := range Rules() {
		assert.True(t, tested[rule.Name] || rule.Check == serversCheck || rule.Check == limitsCheck || rule.Name == history.CommandFailed, rule.Name)
	}
}

// forget makes the servers lose all that followed a zxid, if broken, and elects a leader either way.
func forget(s *story, after zk.Zxid, broken bool) {
	if !broken {
		after = s.zxid
	}
	s.elect(after)
}

var writeTwists = []twist{
	{notLinearizable, "a versioned write that should fail succeeds", nil, func(a, b *actor, broken bool) {
		a.do(set("/a", "1"))
		op := b.do(swap("/a", "2", 1))
		if broken {
			op.Request.Version = 0
		}
	}},
	{notLinearizable, "a refusal is stale", nil, func(a, b *actor, broken bool) {
		a.do(set("/a", "1"))
		if broken {
			b.refuse(swap("/a", "2", 1), zk.ErrBadVersion)
		}
		b.do(swap("/a", "3", 0))
	}},
	{notLinearizable, "a write is ordered before one that was already answered", nil, func(a, b *actor, broken bool) {
		first := a.send(set("/a", "1"))
		second := b.send(set("/a", "2"))
		early, late := b.run(second), a.run(first)
		a.answer(first, late)
		if broken {
			second.Call = a.tick()
		}
		b.answer(second, early)
	}},
	{notLinearizable, "a sequence number repeats", nil, func(a, _ *actor, broken bool) {
		first := a.do(create("/a/n", "1", zk.PersistentSequential)).Reply.Path
		a.do(remove(first))
		if second := a.do(create("/a/n", "2", zk.PersistentSequential)); broken {
			second.Reply.Path = first
		}
	}},
	{notLinearizable, "an unanswered write lands after its session's next", nil, func(a, b *actor, broken bool) {
		lost := a.send(set("/a", "1"))
		if !broken {
			a.run(lost)
		}
		a.resume(2).do(multi())
		if broken {
			a.run(lost)
		}
		b.do(set("/a", "2"))
	}},
	{notLinearizable, "a version jumps by more than the unanswered writes", nil, func(a, b *actor, broken bool) {
		lost := a.send(set("/a", "1"))
		if a.run(lost); broken {
			a.run(lost)
		}
		b.do(set("/a", "2"))
	}},
	{zxidReused, "two leaders", nil, func(a, b *actor, broken bool) {
		first, second := a.send(create("/a/x", "1", zk.Persistent)), b.send(set("/a", "2"))
		a.answer(first, a.run(first))
		if broken {
			a.zxid--
		}
		b.answer(second, b.run(second))
	}},
	{appliedTwice, "a forwarded write is retried", nil, func(a, b *actor, broken bool) {
		lost := a.send(set("/a", "1"))
		a.run(lost)
		b.do(get("/a"))
		if b.do(set("/a", "2")); broken {
			a.run(lost)
		}
		b.do(get("/a"))
	}},
	{tornMulti, "half is visible", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/x", "x0", zk.Persistent))
		old := b.do(get("/a/x")).Reply
		a.do(multi(set("/a", "1"), set("/a/x", "x1")))
		b.do(get("/a"))
		if op := b.do(get("/a/x")); broken {
			op.Reply.Data, op.Reply.Stat = old.Data, old.Stat
		}
	}},
	{tornMulti, "a failed one leaves its first step behind", nil, func(a, b *actor, broken bool) {
		if a.do(multi(set("/a", "1"), remove("/a/none"))); broken {
			a.trees[a.zxid].write(set("/a", "1"), 0, a.zxid)
		}
		b.do(get("/a"))
	}},
	{wrongPermission, "an ACL is not enforced", nil, func(a, b *actor, broken bool) {
		if !broken {
			b.do(beAnn)
		}
		a.do(restrict("/a"))
		b.do(set("/a", "1"))
		a.readBack(func(final *actor) { final.do(beAnn) })
	}},
	{wrongPermission, "an identity is forgotten", nil, func(a, b *actor, broken bool) {
		if broken {
			b.do(beAnn)
		}
		a.do(restrict("/a"))
		b.refuse(set("/a", "1"), zk.ErrNoAuth)
		a.readBack(func(final *actor) { final.do(beAnn) })
	}},
	{staleSync, "a deposed leader answers", []string{history.StrictSync}, func(a, b *actor, broken bool) {
		if broken {
			b.freeze()
		}
		a.do(set("/a", "1"))
		b.do(syncUp)
		b.do(get("/a"))
	}},
	{staleFollowerSync, "a follower does not wait", nil, func(a, b *actor, broken bool) {
		role := map[bool]string{false: "leader", true: "follower"}[broken]
		a.Roles = []history.RoleChange{{Node: 2, Role: role, Epoch: 1}}
		b.freeze()
		a.do(set("/a", "1"))
		b.do(syncUp)
		b.do(get("/a"))
	}},
	{lostWrite, "the last write", nil, func(a, _ *actor, broken bool) {
		before := a.zxid
		a.do(set("/a", "1"))
		forget(a.story, before, broken)
	}},
	{lostWrite, "one that is overwritten afterwards", nil, func(a, b *actor, broken bool) {
		before := a.zxid
		a.do(set("/a", "1"))
		forget(a.story, before, broken)
		b.do(set("/a", "2"))
	}},
	{lostWrite, "a delete", nil, func(a, _ *actor, broken bool) {
		before := a.zxid
		a.do(remove("/a"))
		forget(a.story, before, broken)
	}},
	{lostRead, "a write that was seen but never acknowledged", nil, func(a, b *actor, broken bool) {
		before := a.zxid
		a.run(a.send(set("/a", "1")))
		b.do(get("/a"))
		forget(a.story, before, broken)
	}},
	{refusedApplied, "a bad version is written anyway", nil, func(a, b *actor, broken bool) {
		if a.do(swap("/a", "1", 7)); broken {
			a.trees[a.zxid].write(set("/a", "1"), 0, a.zxid)
		}
		b.do(get("/a"))
	}},
	{diverged, "one server keeps a write that never committed", nil, func(a, _ *actor, broken bool) {
		lost := a.send(create("/a/x", "1", zk.Persistent))
		a.elect(a.zxid)
		a.readBack(func(final *actor) {
			if broken && final.Conns[final.conn].Node == 2 {
				a.trees[a.zxid].write(lost.Request, 0, zk.MakeZxid(1, 9))
			}
		})
	}},
}

var readTwists = []twist{
	{wrongRead, "data is older than the header", nil, func(a, b *actor, broken bool) {
		b.freeze()
		a.do(set("/a", "1"))
		if op := b.do(get("/a")); broken {
			op.Reply.Zxid = a.zxid
		}
	}},
	{wrongRead, "a child is left out", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/x", "1", zk.Persistent))
		if op := b.do(list("/a")); broken {
			op.Reply.Children = nil
		}
	}},
	{wrongRead, "an unanswered write is seen before it was sent", nil, func(a, b *actor, broken bool) {
		if !broken {
			a.send(set("/a", "1"))
		}
		a.run(&history.Op{Request: set("/a", "1")})
		if b.do(get("/a")); broken {
			a.send(set("/a", "1"))
		}
	}},
	{wrongRead, "unanswered writes of one session swap places", nil, func(a, b *actor, broken bool) {
		first, second := a.send(set("/a", "1")), a.send(set("/a", "2"))
		if broken {
			first, second = second, first
		}
		a.run(first)
		a.run(second)
		b.do(get("/a"))
	}},
	{wrongRead, "a node that is no container is reaped", nil, func(a, b *actor, broken bool) {
		box := create("/a/box", "1", zk.Container)
		if box.Op = zk.OpCreateContainer; broken {
			box = create("/a/box", "1", zk.Persistent)
		}
		a.do(box)
		a.do(multi(create("/a/box/x", "2", zk.Persistent), remove("/a/box/x")))
		a.run(&history.Op{Request: remove("/a/box")})
		b.do(exists("/a/box"))
	}},
	{wrongRead, "a TTL node is reaped too soon", nil, func(a, b *actor, broken bool) {
		timed := create("/a/t", "1", zk.PersistentTTL)
		timed.Op, timed.TTL = zk.OpCreateTTL, testTick.Milliseconds()
		if a.do(timed); !broken {
			a.now += testTick - 15*time.Millisecond // a new leader's clock may be that far ahead
		}
		a.run(&history.Op{Request: remove("/a/t")})
		b.do(exists("/a/t"))
	}},
	{wrongStat, "cversion", nil, func(a, b *actor, broken bool) {
		a.do(multi(create("/a/x", "1", zk.Persistent), remove("/a/x")))
		if op := b.do(exists("/a")); broken {
			op.Reply.Stat.Cversion--
		}
	}},
	{wrongStat, "ctime", nil, func(_, b *actor, broken bool) {
		if op := b.do(exists("/a")); broken {
			op.Reply.Stat.Ctime++
		}
	}},
	{phantomValue, "a flipped bit", nil, func(_, b *actor, broken bool) {
		if op := b.do(get("/a")); broken {
			op.Reply.Data = []byte("8")
		}
	}},
	{wentBack, "a lagging server takes the session", nil, func(a, b *actor, broken bool) {
		before := a.zxid
		a.do(set("/a", "1"))
		b.do(get("/a"))
		if b = b.resume(1); broken {
			b.frozen = before
		}
		b.do(get("/a"))
	}},
	{clientOrder, "a read misses its session's write", nil, func(a, _ *actor, broken bool) {
		if broken {
			a.freeze()
		}
		a.do(set("/a", "1"))
		a.do(get("/a"))
	}},
	{clientOrder, "a read sees its session's later write", nil, func(a, _ *actor, broken bool) {
		read, write := a.send(get("/a")), a.send(set("/a", "1"))
		seen := a.run(read)
		written := a.run(write)
		if broken {
			seen = a.run(read)
		}
		a.answer(read, seen)
		a.answer(write, written)
	}},
	{clientOrder, "a reply overtakes", nil, func(a, _ *actor, broken bool) {
		first, second := a.send(get("/a")), a.send(exists("/a"))
		if broken {
			first, second = second, first
		}
		a.answer(first, a.run(first))
		a.answer(second, a.run(second))
	}},
}

// keepInTouch has one client ping, and another write through the same server, for longer than a timeout.
func keepInTouch(a *actor) {
	neighbour := a.connect(1)
	for range 12 {
		a.now += testTick
		neighbour.do(multi())
		a.do(ping)
	}
}

var sessionTwists = []twist{
	{writeAfterEnd, "behind the close", nil, func(a, _ *actor, broken bool) {
		if a.do(closing); broken {
			a.do(set("/a", "1"))
		} else {
			a.refuse(set("/a", "1"), zk.ErrSessionExpired)
		}
	}},
	{writeAfterEnd, "behind a close, when neither is answered", nil, func(a, b *actor, broken bool) {
		end, late := a.send(closing), a.send(set("/a", "1"))
		if a.run(end); broken {
			a.run(late)
		}
		b.do(get("/a"))
	}},
	{resumedAfterEnd, "after the close", nil, func(a, _ *actor, broken bool) {
		if a.do(closing); broken {
			a.resume(2).do(ping)
		} else {
			a.toldExpired()
		}
	}},
	{ephemeralOutlived, "the close", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		if a.do(closing); broken {
			a.trees[a.zxid] = a.trees[a.zxid-1]
		}
		b.do(exists("/a/e"))
	}},
	{ephemeralVanished, "while its session goes on writing", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		a.now += 20 * testTick
		a.expire()
		if b.do(exists("/a/e")); broken {
			a.do(set("/a", "2"))
		}
	}},
	{ephemeralVanished, "without its sibling", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		a.do(create("/a/f", "2", zk.Ephemeral))
		if a.now += 20 * testTick; broken {
			a.run(&history.Op{Request: remove("/a/e")})
		} else {
			a.expire()
		}
		b.do(exists("/a/f"))
		b.do(exists("/a/e"))
	}},
	{ephemeralVanished, "before its session is resumed", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		a.now += 20 * testTick
		a.expire()
		if b.do(exists("/a/e")); broken {
			a.resume(2).do(get("/a"))
		}
	}},
	{earlyExpiry, "in spite of pings", nil, func(a, _ *actor, broken bool) {
		if keepInTouch(a); !broken {
			a.now += 10 * testTick
		}
		a.expire()
		a.toldExpired()
	}},
	{lateExpiry, "a dead client's node stays", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		if a.now += 20 * testTick; !broken {
			a.expire()
		}
		b.do(multi())
		b.do(exists("/a/e"))
	}},
	{sessionMoved, "the old connection writes", nil, func(a, _ *actor, broken bool) {
		if a.resume(2).do(get("/a")); broken {
			a.do(set("/a", "1"))
		} else {
			a.send(set("/a", "1"))
		}
	}},
	{sessionStolen, "a wrong password", nil, func(a, _ *actor, broken bool) {
		a.handshake(history.Conn{Node: 2, Session: a.session(), Resumed: true, WrongPassword: true, Expired: !broken})
	}},
}

func TestAnEphemeralThatIsMadeAndRefusedHasNotVanished(t *testing.T) {
	a, b := begin()
	op := a.send(create("/a/e", "1", zk.Ephemeral))
	a.answer(op, zk.Reply{Err: zk.ErrNoNode, Zxid: a.run(op).Zxid})
	b.do(get("/a/e"))
	rules := rulesOf(Judge(a.history(), Options{}))
	assert.Contains(t, rules, refusedApplied)
	assert.NotContains(t, rules, ephemeralVanished)
}
