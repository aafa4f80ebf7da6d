package checker

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// unanswered sends a write from a client that is never heard from again. If it commits, it does so at once.
func (s *story) unanswered(r zk.Request, commits bool) {
	a := s.connect(1)
	if op := a.send(r); commits {
		a.run(op)
	}
	a.hangUp()
}

// timePasses with work that shows nothing of what went before.
func timePasses(actors ...*actor) {
	for range 100 {
		for _, a := range actors {
			a.now += 100 * time.Millisecond
			a.do(set("/busy", fmt.Sprint(a.now)))
		}
	}
}

// In each of these the evidence comes long after the checker has let go of what went on at the time.
var lateTwists = []twist{
	{rule: missedEvent, name: "of a write that is seen only at the end", tell: func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		if a.unanswered(set("/a", "1"), true); !broken {
			b.hears(zk.NodeDataChanged, "/a")
		}
		timePasses(a, b)
	}},
	{rule: missedEvent, name: "on a connection that is long gone", tell: func(a, b *actor, broken bool) {
		b.do(addWatch("/a", zk.WatchRecursive))
		if a.unanswered(create("/a/x", "1", zk.Persistent), true); !broken {
			b.hears(zk.NodeCreated, "/a/x")
		}
		timePasses(b)
		b.hangUp()
		timePasses(a)
	}},
	{rule: spuriousEvent, name: "of a write that turns out never to have committed", tell: func(a, b *actor, broken bool) {
		b.do(watching(get("/a")))
		a.unanswered(set("/a", "1"), !broken)
		b.hears(zk.NodeDataChanged, "/a")
		timePasses(a, b)
	}},
	{rule: wrongRead, name: "of a node whose create a refusal had called for", tell: func(a, b *actor, broken bool) {
		a.unanswered(create("/a/x", "1", zk.Persistent), !broken)
		a.connect(1)
		a.refuse(create("/a/x", "2", zk.Persistent), zk.ErrNodeExists)
		timePasses(a, b)
		a.do(get("/a/x"))
	}},
	{rule: lostWrite, name: "from long ago", tell: func(a, b *actor, broken bool) {
		a.do(set("/a", "1"))
		before := a.trees[a.zxid]["/a"]
		a.do(set("/a", "2"))
		if timePasses(a, b); broken {
			a.commit(func(t naiveTree) bool { t["/a"] = before; return true })
		}
	}},
	{rule: writeAfterEnd, name: "long after the close", tell: func(a, b *actor, broken bool) {
		a.do(closing)
		if timePasses(b); broken {
			a.do(set("/a", "1"))
		}
	}},
}

// judgeLate also returns the most ops that were kept at once.
func judgeLate(h *history.History) (report Report, kept int) {
	s := newStream(h.Header, Options{}, pace{batch: 5, every: time.Hour, hindsight: 200 * time.Millisecond})
	for r := range h.Records() {
		s.Add(r)
		kept = max(kept, s.size)
	}
	return s.Finish(), kept
}

func TestLateEvidenceIsJudgedAsIfNothingHadBeenLetGo(t *testing.T) {
	for _, twist := range lateTwists {
		for _, broken := range []bool{false, true} {
			t.Run(fmt.Sprint(twist.rule, " ", twist.name, " ", broken), func(t *testing.T) {
				a, b := begin()
				a.Header.Simulated = false
				a.do(create("/busy", "", zk.Persistent))
				twist.tell(a, b, broken)
				report, kept := judgeLate(a.history())
				require.Equal(t, map[bool]Verdict{false: Valid, true: Invalid}[broken], report.Verdict, "%+v", report)
				if assert.Less(t, kept, 60); broken {
					assert.Contains(t, rulesOf(report), twist.rule)
				}
			})
		}
	}
}

func TestAChildThatCameAndWentUnseenStillCountsInItsParent(t *testing.T) {
	for extra, want := range map[int32]Verdict{0: Valid, 2: Unknown} {
		a, b := begin()
		a.Header.Simulated = false
		a.do(create("/busy", "", zk.Persistent))
		lost := a.connect(1)
		lost.run(lost.send(create("/a/x", "", zk.Ephemeral)))
		lost.hangUp()
		lost.expire()
		a.do(create("/a/x", "", zk.Persistent))
		timePasses(a, b)
		a.do(exists("/a")).Reply.Stat.Cversion += extra
		report, _ := judgeLate(a.history())
		assert.Equal(t, want, report.Verdict, "%+v", report)
	}
}

func TestAReplyFromBeforeTheWindowIsNeverPassedOver(t *testing.T) {
	a, b := begin()
	a.Header.Simulated = false
	a.do(create("/busy", "", zk.Persistent))
	b.freeze()
	timePasses(a)
	b.do(get("/a"))
	report, _ := judgeLate(a.history())
	assert.Equal(t, Unknown, report.Verdict)
	assert.Contains(t, report.Checks[0].Reason, "had let go of it")
}

func TestAHistoryCanStartFromATreeThatIsNotEmpty(t *testing.T) {
	for broken, want := range map[bool]Verdict{false: Valid, true: Invalid} {
		a, _ := begin()
		a.do(set("/a", "1"))
		a.do(create("/a/n", "", zk.PersistentSequential))
		owner := a.connect(2)
		owner.do(create("/a/e", "", zk.Ephemeral))
		tree := &InitialTree{Zxid: a.zxid, Nodes: map[string]InitialNode{}}
		for path, n := range a.trees[a.zxid] {
			tree.Nodes[path] = InitialNode{Node: Node{Data: n.data, Stat: n.stat}, ACL: n.acl}
		}
		a.ops, a.Conns = nil, nil

		b := a.connect(1)
		b.do(get("/a"))
		owner.commit(func(t naiveTree) bool { t.remove("/a/e", a.zxid); return true })
		b.do(swap("/a", "2", 1))
		if b.do(create("/a/n", "", zk.PersistentSequential)); broken {
			a.commit(func(t naiveTree) bool { t.remove("/a/n0000000000", a.zxid); return true })
		}
		h := a.history()
		report := Judge(h, Options{Tree: tree})
		assert.Equal(t, want, report.Verdict, "%+v", report)
		assert.Equal(t, Invalid, Judge(h, Options{}).Verdict)
		delete(tree.Nodes, "/a")
		assert.Contains(t, Judge(h, Options{Tree: tree}).Checks[0].Reason, `the initial tree has "/a/e"`)
	}
}
