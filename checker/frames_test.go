package checker

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

func either[T any](broken bool, ifBroken, otherwise T) T {
	if broken {
		return ifBroken
	}
	return otherwise
}

// answerWith gives a request a reply without running it.
func (a *actor) answerWith(r zk.Request, reply zk.Reply) *history.Op {
	op := a.answer(a.send(r), reply)
	if op.Reply.Undecided() {
		op.Outcome = history.Unknown
	}
	return op
}

func (a *actor) rejects(kind zk.RejectionKind) {
	a.Rejections = append(a.Rejections, history.Rejection{At: a.tick(), Node: 1, Session: a.session(), Kind: kind, Detail: "no good"})
}

var frameTwists = []twist{
	{wrongError, "SystemError", nil, func(a, _ *actor, broken bool) {
		a.refuse(set("/a", "1"), either(broken, zk.ErrSystem, zk.ErrThrottled))
	}},
	{wrongError, "a request that is well formed is called malformed", nil, func(a, _ *actor, broken bool) {
		a.refuse(set(either(broken, "/a", "/a/"), "1"), zk.ErrBadArguments)
	}},
	{wrongError, "an ACL for whoever has authenticated", nil, func(a, _ *actor, broken bool) {
		if broken {
			a.do(beAnn)
		}
		a.refuse(zk.Request{Op: zk.OpSetACL, Path: "/a", ACL: []zk.ACL{{Perms: zk.PermAll, Scheme: "auth"}}}, zk.ErrInvalidACL)
	}},
	{wrongError, "every server has setData", nil, func(a, _ *actor, broken bool) {
		a.refuse(either(broken, set("/a", "1"), addWatch("/a", zk.WatchPersistent)), zk.ErrUnimplemented)
	}},
	{wrongError, "a sync finds no node", nil, func(a, _ *actor, broken bool) {
		a.answerWith(syncUp, zk.Reply{Err: either(broken, zk.ErrNoNode, zk.OK), Path: "/", Zxid: a.zxid})
	}},
	{wrongError, "in a step of a multi", nil, func(a, _ *actor, broken bool) {
		a.do(multi(swap("/a", "1", 7))).Reply.Results[0].Err = either(broken, zk.ErrSystem, zk.ErrQuotaExceeded)
	}},
	{malformedFrame, "a multi fails, and no step does", nil, func(a, _ *actor, broken bool) {
		a.answerWith(multi(swap("/a", "1", either[int32](broken, 0, 7))), zk.Reply{
			Zxid: a.connect(1).zxid, Results: []zk.Reply{{Op: zk.OpError, Err: either(broken, zk.OK, zk.ErrBadVersion)}},
		})
	}},
	{malformedFrame, "a multi goes on after a step has failed", nil, func(a, _ *actor, broken bool) {
		a.do(multi(remove("/a/x"), set("/a", "1"))).Reply.Results[1].Err = either(broken, zk.OK, zk.ErrRuntimeInconsistency)
	}},
	{malformedFrame, "a step is answered as another", nil, func(a, _ *actor, broken bool) {
		a.do(multi(set("/a", "1"))).Reply.Results[0].Op = either(broken, zk.OpCheck, zk.OpSetData)
	}},
	{malformedFrame, "a create is answered for another path", nil, func(a, _ *actor, broken bool) {
		a.do(create("/a/x", "1", zk.Persistent)).Reply.Path = either(broken, "/a/y", "/a/x")
	}},
	{malformedFrame, "a create has no Stat", nil, func(a, _ *actor, broken bool) {
		if op := a.do(create("/a/x", "1", zk.Persistent)); broken {
			op.Reply.Stat = zk.Stat{}
		}
	}},
	{malformedFrame, "no zxid from a server that claims them", nil, func(a, _ *actor, broken bool) {
		a.do(ping).Reply.Zxid = either(broken, 0, a.zxid)
	}},
	{malformedFrame, "an event of a client's own state", nil, func(a, _ *actor, broken bool) {
		if broken {
			a.hears(zk.EventNone, "")
		}
	}},
	{malformedFrame, "the client cannot decode it", nil, func(a, _ *actor, broken bool) {
		a.rejects(either(broken, zk.FrameMalformed, zk.FrameTooLarge))
	}},
	{malformedFrame, "a second reply", nil, func(a, _ *actor, broken bool) {
		a.rejects(either(broken, zk.FrameUnasked, zk.SessionWithheld))
	}},
	{wrongStat, "a new node has two times", nil, func(a, _ *actor, broken bool) {
		a.do(create("/a/x", "1", zk.Persistent)).Reply.Stat.Mtime = either[int64](broken, 1, 0)
		a.do(remove("/a/x"))
	}},
	{sessionReplaced, "unless the profile says so", nil, func(a, _ *actor, broken bool) {
		if a.rejects(zk.SessionReplaced); !broken {
			a.Header.Departures = []string{history.NoResume}
		}
	}},
	{sessionReplaced, "two sessions share an id", nil, func(a, _ *actor, broken bool) {
		a.handshake(history.Conn{Node: 1, Session: a.session(), Resumed: !broken})
	}},
	{falseExpiry, "in a reply", nil, func(a, _ *actor, broken bool) {
		a.now += 20 * testTick
		if a.refuse(set("/a", "1"), zk.ErrSessionExpired); !broken {
			a.elect(a.zxid)
			a = a.resume(2)
		}
		a.do(set("/a", "2"))
	}},
	{falseExpiry, "in a handshake", nil, func(a, _ *actor, broken bool) {
		a.now += 20 * testTick
		if a.toldExpired(); !broken {
			a.elect(a.zxid)
		}
		a.resume(2).do(set("/a", "2"))
	}},
	{falseExpiry, "unless from a deposed leader", nil, func(a, b *actor, broken bool) {
		a.now += 20 * testTick
		a.elect(a.zxid)
		if b.resume(2).do(set("/a", "1")); broken {
			a.connect(1).do(get("/a"))
		}
		a.toldExpired()
		a.resume(2).do(set("/a", "2"))
	}},
	{sessionMoved, "a connection is told so, and writes on", nil, func(a, _ *actor, broken bool) {
		if a.refuse(set("/a", "1"), zk.ErrSessionMoved); !broken {
			a = a.resume(1)
		}
		a.do(set("/a", "2"))
	}},
	{resumedAfterEnd, "the handshake alone", nil, func(a, _ *actor, broken bool) {
		a.do(closing)
		a.resume(either(broken, 1, 2)) // node 2 has shown nothing, and may follow a deposed leader
	}},
	{ephemeralVanished, "a server that has shown it gone resumes its session", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		a.now += 11 * testTick
		a.expire()
		b.do(exists("/a/e"))
		a.resume(either(broken, 2, 1))
	}},
	{spuriousEvent, "catch-up tells of a write to a node that can only have been deleted", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/x", "1", zk.Persistent))
		b.do(get("/a/x"))
		a.run(a.send(remove("/a/x")))
		b.reconnects(zk.WatchSet{Data: []string{"/a/x"}}, zk.Event{Type: either(broken, zk.NodeDataChanged, zk.NodeDeleted), Path: "/a/x"})
	}},
	{earlyEvent, "an older watch's event overtakes the reply that sets it again", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		again := b.send(watching(get("/a")))
		reply := b.run(again)
		if !broken {
			b.answer(again, reply)
		}
		a.do(set("/a", "1"))
		if b.hears(zk.NodeDataChanged, "/a"); broken {
			b.answer(again, reply)
		}
	}},
	{spuriousEvent, "the version leaves no room for the unanswered write that could have fired it", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		if lost := a.connect(1).send(set("/a", "1")); !broken {
			a.run(lost)
		}
		a.connect(1)
		b.hears(zk.NodeDataChanged, "/a")
		a.do(set("/a", "2"))
	}},
	{twoLeaders, "in the role records", nil, func(a, _ *actor, broken bool) {
		a.Roles = []history.RoleChange{{Node: 1, Role: "leader", Epoch: 1}, {Node: 2, Role: "leader", Epoch: either[zk.Epoch](broken, 1, 2)}}
	}},
	{missedEvent, "an event from before the watch does not pay for it", nil, func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		b.connect(1).send(set("/a", "never"))
		a.run(a.send(set("/a", "1")))
		pending := b.connect(1)
		write := pending.send(set("/a", "2"))
		b.hears(zk.NodeDataChanged, "/a")
		b.do(watching(get("/a")))
		pending.answer(write, pending.run(write))
		b.hearsIf(!broken, zk.NodeDataChanged, "/a")
	}},
}

// modest are twists for a server that does not claim exact zxids.
var modest = []twist{
	{notLinearizable, "a refusal has the zxid of the state that it met, which must be fresh", nil, func(a, b *actor, broken bool) {
		old := a.zxid
		a.do(set("/a", "1"))
		b.answerWith(swap("/a", "2", either[int32](broken, 1, 0)), zk.Reply{Err: zk.ErrBadVersion, Zxid: either(broken, old, a.zxid)})
	}},
	{notLinearizable, "a refusal meets its session's unanswered write", nil, func(a, _ *actor, broken bool) {
		a.run(a.send(set("/a", "1")))
		a.resume(2).answerWith(swap("/a", "2", either[int32](broken, 1, 0)), zk.Reply{Err: zk.ErrBadVersion, Zxid: a.zxid})
	}},
	{notLinearizable, "a multi that only checks takes no zxid", nil, func(a, _ *actor, broken bool) {
		check := zk.Request{Op: zk.OpCheck, Path: "/a", Version: either[int32](broken, 1, 0)}
		a.answerWith(multi(check), zk.Reply{Zxid: a.zxid, Results: []zk.Reply{{Op: zk.OpCheck}}})
	}},
	{notLinearizable, "a multi's verdict is in its header", nil, func(a, _ *actor, broken bool) {
		a.answerWith(multi(set("/a", "1"), swap("/a", "2", either[int32](broken, 1, 0))), zk.Reply{Err: zk.ErrBadVersion, Zxid: a.zxid})
	}},
	{ephemeralOutlived, "a close takes a zxid only if it deletes something", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		idle := a.connect(1)
		a.do(set("/a", "2"))
		idle.answerWith(closing, zk.Reply{Zxid: a.zxid})
		if a.do(closing); broken {
			a.trees[a.zxid] = a.trees[a.zxid-1]
		}
		b.do(get("/a"))
		b.do(exists("/a/e"))
	}},
	{phantomValue, "a ping, a refusal, a close and a watch on a missing node carry no zxid", nil, func(a, b *actor, broken bool) {
		a.do(create("/a/e", "1", zk.Ephemeral))
		b.do(watching(exists("/a/x"))).Reply.Zxid = zk.NoZxid
		a.do(create("/a/x", "2", zk.Persistent))
		b.hears(zk.NodeCreated, "/a/x")
		for _, r := range []zk.Request{ping, syncUp, remove("/a/y"), closing} {
			a.do(r).Reply.Zxid = 0
		}
		b.do(get("/a")).Reply.Data = either(broken, []byte("?"), []byte("0"))
	}},
	{wrongRead, "there is no /zookeeper", nil, func(a, _ *actor, broken bool) {
		tree := a.trees[a.zxid]
		delete(tree, "/zookeeper")
		root := tree["/"]
		root.stat.NumChildren, root.stat.Cversion = root.stat.NumChildren-1, root.stat.Cversion+1
		if tree["/"] = root; broken {
			a.do(list("/")).Reply.Children = nil
		}
	}},
}

func TestAServerNeedNotNumberItsRepliesAsApacheDoes(t *testing.T) {
	for _, twist := range modest {
		t.Run(twist.name, func(t *testing.T) {
			judge := func(broken bool, claims ...string) Report {
				a, b := begin()
				a.Header.Claims = claims
				twist.tell(a, b, broken)
				return Judge(a.history(), Options{})
			}
			kept := judge(false)
			assert.Equal(t, Valid, kept.Verdict, "%+v", kept)
			assert.Contains(t, rulesOf(judge(true)), twist.rule)
			assert.Equal(t, Invalid, judge(false, history.ExactZxids).Verdict, "unless it claims to")
		})
	}
}

func TestUnusableZxidsMakeTheVerdictUnknown(t *testing.T) {
	for name, renumber := range map[string]func(*history.Op){
		"none":          func(op *history.Op) { op.Reply.Zxid = zk.NoZxid },
		"always one":    func(op *history.Op) { op.Reply.Zxid = 1 },
		"none on reads": func(op *history.Op) { op.Reply.Zxid = either(model.IsRead(op.Request.Op), 0, op.Reply.Zxid) },
	} {
		t.Run(name, func(t *testing.T) {
			judge := func(loses bool) Report {
				a, b := begin()
				a.Header.Claims = nil
				for i := range 5 {
					b.do(set("/a", fmt.Sprint("v", i)))
				}
				if loses {
					a.elect(a.zxid - 1)
				}
				h := a.history()
				for i := range h.Ops {
					renumber(&h.Ops[i])
				}
				return Judge(h, Options{})
			}
			report := judge(false)
			assert.Equal(t, Unknown, report.Verdict, "%+v", report)
			assert.Contains(t, fmt.Sprint(report.Checks), "zxids are unusable")
			assert.Contains(t, rulesOf(judge(true)), lostWrite, "which takes no zxids to see")
		})
	}
}

func TestAServerMayLeaveAnOutcomeOpen(t *testing.T) {
	for _, code := range []zk.Code{zk.ErrConnectionLoss, zk.ErrOperationTimeout} {
		for _, applied := range []bool{false, true} {
			a, b := begin()
			b.answerWith(watching(get("/a")), zk.Reply{Err: code})
			if op := a.answerWith(set("/a", "1"), zk.Reply{Err: code}); applied {
				a.run(op)
				b.hears(zk.NodeDataChanged, "/a")
			}
			a.do(get("/a"))
			report := Judge(a.history(), Options{})
			assert.Equal(t, Valid, report.Verdict, "%+v", report)
			assert.Equal(t, 2, report.NotJudged[leftOpen])
			assert.Equal(t, 2, report.Operations.Unknown)
		}
	}
}

func TestWhatIsNotJudgedIsCountedByReason(t *testing.T) {
	a, b := begin()
	a.Header.Departures = []string{history.NoResume}
	a.do(get("/zookeeper/config"))
	a.do(zk.Request{Op: zk.OpWhoAmI})
	a.refuse(set("/a", "1"), zk.ErrQuotaExceeded)
	a.refuse(set("/a", "2"), zk.ErrThrottled)
	a.refuse(set("/a/", "3"), zk.ErrBadArguments)
	a.hears(zk.NodeDataChanged, "/zookeeper/config")
	b.rejects(zk.SessionReplaced)
	report := Judge(a.history(), Options{})
	assert.Equal(t, Valid, report.Verdict)
	assert.Equal(t, map[string]int{outsideModel: 1, unknownOpcode: 1, bySettings: 2, perhapsBadForm: 1, "events for paths outside the model": 1, notResumed: 1}, report.NotJudged)
	assert.Equal(t, []string{history.NoResume}, report.Departures)
}

// The right answer to each request is known, so any other must be found wrong or be counted.
func TestNoCodeToAnyRequestPassesInSilence(t *testing.T) {
	requests := []zk.Request{
		create("/a/x", "1", zk.Persistent), set("/a", "1"), remove("/a"), restrict("/a"), multi(set("/a", "1")), closing,
		get("/a"), exists("/a"), list("/a"), {Op: zk.OpGetACL, Path: "/a"}, {Op: zk.OpGetChildren, Path: "/a"},
		{Op: zk.OpGetAllChildrenNumber, Path: "/a"}, {Op: zk.OpGetEphemerals, Path: "/"}, {Op: zk.OpMultiRead, Ops: []zk.Request{get("/a")}},
		addWatch("/a", zk.WatchPersistent), restore(zk.WatchSet{}), {Op: zk.OpCheckWatches, Path: "/a", Kind: zk.WatchAny},
		syncUp, ping, beAnn, {Op: zk.OpWhoAmI}, {Op: zk.OpReconfig}, {Op: 999},
	}
	for _, r := range requests {
		for code := zk.Code(-130); code <= 1; code++ {
			if code == zk.OK || code < -20 && code > -99 {
				continue
			}
			a, _ := begin()
			a.answerWith(r, zk.Reply{Err: code, Zxid: a.connect(1).zxid})
			a.do(set("/a", "2"))
			report := Judge(a.history(), Options{})
			assert.True(t, report.Verdict == Invalid || len(report.NotJudged) == 1, "%v to a %v: %v", code, r.Op, report.NotJudged)
		}
	}
}

func TestAMultiWithNoCulpritIsBlamedOnlyForThat(t *testing.T) {
	a, _ := begin()
	a.do(multi(remove("/a/x"), set("/a", "1"))).Reply.Results[0].Err = zk.OK
	assert.Equal(t, []string{malformedFrame}, rulesOf(Judge(a.history(), Options{})))
}

func TestLinearizabilityIsNotValidBesideALostWrite(t *testing.T) {
	a, _ := begin()
	a.do(set("/a", "1"))
	a.elect(a.zxid - 1)
	report := Judge(a.history(), Options{})
	require.Equal(t, lostWrite, report.Violations[0].Rule)
	i := slices.IndexFunc(report.Checks, func(c CheckResult) bool { return c.Name == linearizabilityCheck })
	assert.Equal(t, Invalid, report.Checks[i].Verdict)
}

func TestEitherOfTwoSessionsMayHaveOwnedANode(t *testing.T) {
	for _, winnerClosesFirst := range []bool{false, true} {
		a, b := begin()
		a.run(a.send(create("/a/x", "1", zk.Ephemeral)))
		b.send(create("/a/x", "2", zk.Ephemeral))
		a, b = a.resume(1), b.resume(1)
		onlooker := a.connect(2)
		onlooker.do(watching(list("/a")))
		if !winnerClosesFirst {
			b.do(closing)
			onlooker.do(ping)
		}
		a.do(closing)
		onlooker.hearsIf(true, zk.NodeChildrenChanged, "/a")
		if winnerClosesFirst {
			b.do(closing)
		}
		a.connect(1).do(remove("/a"))
		report := Judge(a.history(), Options{})
		assert.Equal(t, Valid, report.Verdict, "%+v", report)
	}
}

func TestRecordedHistoriesGetTheirVerdicts(t *testing.T) {
	read := func(name string) Report {
		h, err := history.ReadFile("testdata/" + name)
		require.NoError(t, err)
		return Judge(h, Options{})
	}
	// This one is too short to earn a pass, but has nothing wrong.
	assert.Empty(t, read("two-sessions-race-for-an-ephemeral.valid.jsonl").Violations)

	report := read("old-event-pays-for-a-new-watch.invalid.jsonl.zst")
	require.Equal(t, []string{missedEvent}, rulesOf(report))
	assert.Contains(t, report.Violations[0].Ops, 653)
}
