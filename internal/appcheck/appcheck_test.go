package appcheck

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

type stories map[string]func(s *story, a, b, c *player)

func (all stories) expect(t *testing.T, acts string, rules ...string) {
	t.Helper()
	for name, tell := range all {
		s := newStory(acts)
		tell(s, s.a, s.b, s.c)
		assert.Equal(t, rules, s.rules(), name)
	}
}

// failover has a lead, lose its session unawares, and b take over. It returns b's node.
func failover(s *story) string {
	s.a.create("/lock/n-")
	node := s.b.create("/lock/n-")
	s.pass(2, s.a.act)
	s.a.expire()
	s.b.list("/lock", false)
	s.pass(1, s.b.act)
	return node
}

func TestTwoActors(t *testing.T) {
	stories{
		"it goes on":                    func(s *story, a, _, _ *player) { failover(s); s.pass(1, a.act) },
		"it goes on with a new session": func(s *story, a, _, _ *player) { failover(s); a.open(); s.pass(1, a.act) },
		"it queues again, and goes on": func(s *story, a, _, _ *player) {
			failover(s)
			a.open()
			a.create("/lock/n-")
			s.pass(1, a.act)
		},
		"one leader node, and it only registers again": func(s *story, a, b, _ *player) {
			a.create("/members/a")
			a.create("/leader")
			a.act()
			a.expire()
			s.pass(1, a.act)
			b.create("/leader")
			b.act()
			a.open()
			a.create("/members/a")
			s.pass(1, a.act)
		},
		"its successor only heard an event": func(s *story, a, b, _ *player) {
			node := a.createUnanswered("/lock/a-", true)
			b.create("/lock/b-")
			a.act()
			a.expire()
			b.hear(zk.NodeDeleted, node)
			b.act()
			s.pass(1, a.act)
		},
	}.expect(t, "ran job", twoActors)

	stories{
		"it stops":                   func(s *story, _, b, _ *player) { failover(s); s.pass(5, b.act) },
		"its last line is read late": func(s *story, a, _, _ *player) { failover(s); a.act() },
		"nobody has taken over": func(s *story, a, b, _ *player) {
			a.create("/lock/n-")
			a.act()
			a.expire()
			b.list("/lock", false)
			s.pass(3, a.act)
		},
		"it wins the lock back": func(s *story, a, b, _ *player) {
			node := failover(s)
			a.open()
			a.create("/lock/n-")
			b.remove(node)
			s.pass(3, a.act)
		},
		"it wins the lock back with a create that was never answered": func(s *story, a, b, _ *player) {
			node := failover(s)
			a.open()
			a.createUnanswered("/lock/a-", false)
			b.remove(node)
			s.pass(3, a.act)
		},
		"its line is read after it has let go again": func(s *story, a, b, _ *player) {
			node := failover(s)
			a.open()
			mine := a.create("/lock/n-")
			b.remove(node)
			a.remove(mine)
			s.pass(1, a.act)
		},
		"it wins the lock back, but does not register again": func(s *story, a, b, _ *player) {
			a.create("/members/a")
			b.create("/members/b")
			node := failover(s)
			a.open()
			a.create("/lock/n-")
			b.remove(node)
			s.pass(3, a.act)
		},
		"a stale listing shows no end": func(s *story, a, b, _ *player) {
			b.create("/lock/n-")
			before := s.zxid
			a.create("/lock/n-")
			a.act()
			b.do(zk.Request{Op: zk.OpGetChildren, Path: "/lock"}, zk.Reply{Zxid: before, Children: []string{"n-0000000000"}})
			s.pass(2, b.act, a.act)
		},
		"it was restarted": func(s *story, a, _, _ *player) { failover(s); a.note(Started); s.pass(1, a.act) },
	}.expect(t, "ran job")
}

func TestOrphanedNode(t *testing.T) {
	stories{
		"a blind retry":         func(s *story, a, _, _ *player) { a.createUnanswered("/lock/n-", true); a.create("/lock/n-"); s.pass(9) },
		"a retry with a new id": func(s *story, a, _, _ *player) { a.createUnanswered("/lock/x-", true); a.create("/lock/y-"); s.pass(9) },
		"a server lost the reply, and a Stat shows the owner": func(s *story, a, b, _ *player) {
			orphan := a.createUnanswered("/lock/n-", false)
			a.create("/lock/n-")
			b.get(orphan, true)
			s.pass(9)
		},
	}.expect(t, "", orphanedNode)

	stories{
		"it finds its node": func(s *story, a, _, _ *player) {
			a.createUnanswered("/lock/x-", true)
			a.list("/lock", false)
			s.pass(20)
		},
		"it finds its node, and another thread queues": func(s *story, a, _, _ *player) {
			a.createUnanswered("/lock/x-", true)
			a.list("/lock", false)
			a.create("/lock/y-")
			s.pass(20)
		},
		"it tidies up": func(s *story, a, _, _ *player) {
			orphan := a.createUnanswered("/lock/n-", true)
			a.create("/lock/n-")
			s.pass(3)
			a.remove(orphan)
			s.pass(20)
		},
		"it takes a new session": func(s *story, a, _, _ *player) {
			a.createUnanswered("/lock/n-", true)
			a.expire()
			a.open()
			a.create("/lock/n-")
			s.pass(20)
		},
		"the first try never committed": func(s *story, a, b, _ *player) {
			a.Sent(a.conn, &zk.Request{Op: zk.OpCreate, Path: "/lock/n-", Mode: zk.EphemeralSequential})
			a.disconnect()
			a.resume()
			b.get(a.create("/lock/n-"), true)
			s.pass(20)
		},
		"it has had no time connected": func(s *story, a, _, _ *player) {
			a.createUnanswered("/lock/n-", true)
			a.create("/lock/n-")
			a.disconnect()
			s.pass(20)
			a.resume()
			s.pass(1)
		},
	}.expect(t, "")
}

// following has a lead, and the given replicas follow /config.
func following(s *story, followers ...*player) {
	for _, f := range followers {
		f.get("/config", true)
	}
	s.pass(3, s.a.publish(followers...))
}

func TestLostWatch(t *testing.T) {
	reconnect := func(p *player) { p.disconnect(); p.resume() }
	deaf := stories{
		"it reconnects": func(s *story, a, b, c *player) { following(s, a, b, c); reconnect(b); s.pass(12, a.publish(a, c)) },
		"it reads once on a new session": func(s *story, a, b, c *player) {
			following(s, a, b, c)
			b.expire()
			b.open()
			b.get("/config", false)
			s.pass(12, a.publish(a, c))
		},
	}
	deaf.expect(t, "ran job", lostWatch)
	deaf.expect(t, "", lostWatch)
	stories{
		"only standbys follow": func(s *story, a, b, c *player) { following(s, b, c); reconnect(b); s.pass(12, a.publish(c)) },
		"it never sets the watch again": func(s *story, a, b, _ *player) {
			b.get("/config", true)
			s.pass(2, a.act)
			b.hear(zk.NodeDataChanged, "/config")
			b.get("/config", false)
			s.pass(14, a.publish())
		},
		"a persistent watch is not restored": func(s *story, a, b, _ *player) {
			b.do(zk.Request{Op: zk.OpAddWatch, Path: "/", Kind: zk.WatchRecursive}, zk.Reply{})
			s.pass(3, a.publish(), func() { b.hear(zk.NodeDataChanged, "/config") })
			reconnect(b)
			s.pass(12, a.publish())
		},
	}.expect(t, "ran job", lostWatch)

	stories{
		"it sets the watch again, slowly": func(s *story, a, b, c *player) {
			following(s, a, b, c)
			reconnect(b)
			s.pass(5, a.publish(a, c))
			b.get("/config", true)
			s.pass(20, a.publish(a, b, c))
		},
		"its library restores the watch": func(s *story, a, b, c *player) {
			following(s, a, b, c)
			reconnect(b)
			b.do(zk.Request{Op: zk.OpSetWatches, Watches: &zk.WatchSet{Data: []string{"/config"}}}, zk.Reply{})
			s.pass(20, a.publish(a, c))
		},
		"it polls instead": func(s *story, a, b, c *player) {
			following(s, a, b, c)
			reconnect(b)
			s.pass(20, a.publish(a, c), func() { b.get("/config", false) })
		},
		"it removes the watch": func(s *story, a, b, c *player) {
			following(s, a, b, c)
			b.do(zk.Request{Op: zk.OpRemoveWatches, Path: "/config", Kind: zk.WatchAny}, zk.Reply{})
			reconnect(b)
			s.pass(20, a.publish(a, c))
		},
		"the watch was left over from a wait": func(s *story, a, b, _ *player) { b.get("/config", true); reconnect(b); s.pass(20, a.publish()) },
		"only the leader follows, and it no longer leads": func(s *story, a, b, c *player) {
			lead := func(leader *player) {
				leader.get("/config", true)
				s.pass(15, leader.act, func() { c.set("/config"); leader.hear(zk.NodeDataChanged, "/config"); leader.get("/config", true) })
			}
			lead(a)
			a.expire()
			a.open()
			lead(b)
		},
		"it has waited for enough children": func(s *story, a, b, _ *player) {
			b.list("/members", true)
			s.pass(3, a.act, func() { a.create("/members/n-"); b.hear(zk.NodeChildrenChanged, "/members"); b.list("/members", true) })
			b.hear(zk.NodeChildrenChanged, "/members")
			s.pass(20, a.act, func() { a.create("/members/n-") })
		},
		"it is cut off": func(s *story, a, b, c *player) { following(s, a, b, c); b.disconnect(); s.pass(20, a.publish(a, c)) },
	}.expect(t, "ran job")
}

func TestEachReportSaysWhatWasToldWhatWasDoneAndTheRemedy(t *testing.T) {
	s := newStory("ran job")
	failover(s)
	s.Connected(history.Conn{Client: s.a.client, Node: 1, Session: s.a.session, Resumed: true, Expired: true})
	s.pass(1, s.a.act)
	s.b.Note(history.Note{Client: s.b.client, Kind: Exited, Number: 3, Values: []string{"SessionExpiredError"}})
	s.a.Note(history.Note{Client: s.a.client, Kind: GaveUp, Number: int64(time.Minute)})
	require.Equal(t, []string{twoActors, appDied, appStuck}, s.rules())
	found := s.finding().Violations
	for _, v := range found {
		assert.Regexp(t, `(?s)\nWhat it was told: .*Session.*\nWhat it did: .+\nThe usual remedy: \w`, v.Message)
	}
	assert.Contains(t, found[0].Message, "Replica shop 1 acted after its session had ended and shop 2 had taken over.")
	assert.Contains(t, found[0].Message, "that the session had expired")
	assert.Regexp(t, `2 failovers, the slowest from shop \d to shop \d at .+, after 1\.\d+ s without an act`, s.finding().Covered)
	assert.Contains(t, found[1].Message, "SessionExpiredError")
}

func TestAnApplicationThatShowedTooLittleIsUnknown(t *testing.T) {
	s := newStory("ran jab")
	s.a.create("/leader")
	s.a.note(Output)
	s.a.note(GaveUp)
	assert.Empty(t, s.rules(), "a wrong pattern is not a stuck application")
	assert.Contains(t, s.finding().Unknown, `no line from shop matched "ran jab", and the last was "ran job"`)
	s.a.act()
	s.Healed()
	assert.Contains(t, s.finding().Unknown, "was not seen to act on a healed ensemble")
	s.a.act()
	assert.Empty(t, s.finding().Unknown)
	assert.Contains(t, NewObserver(&history.Header{Apps: []history.App{{Name: "shop"}}}).Finding().Unknown, "never connected")
}

func TestACommandPassesOnlyIfItSucceededUnderAFault(t *testing.T) {
	fault := history.Record{Type: history.FaultRecord, Fault: &history.Fault{TookEffect: true}}
	miss := history.Record{Type: history.FaultRecord, Fault: &history.Fault{}}
	end := func(kind string, number int64) history.Record {
		return history.Record{Type: history.NoteRecord, Note: &history.Note{Kind: kind, Number: number, Values: []string{"3 tests failed"}}}
	}
	judge := func(records ...history.Record) string {
		c := new(command)
		for _, r := range records {
			c.Observe(r)
		}
		if f := c.Finding(); len(f.Violations) > 0 {
			return f.Violations[0].Message
		}
		return c.Finding().Unknown
	}
	assert.Empty(t, judge(fault, end(CommandEnded, 0)))
	assert.Contains(t, judge(miss, end(CommandEnded, 0), fault), "ended before any fault took effect")
	assert.Contains(t, judge(end(CommandEnded, 1)), "exit status 1.\nIts last lines:\n  3 tests failed")
	assert.Contains(t, judge(fault, end(CommandTimedOut, int64(time.Minute))), "limit of 1m0s")
	assert.Contains(t, judge(fault), "did not run to its end")
}
