package checker

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker/internal/checks"
	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/checker/internal/search"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

func TestAWipeLeadsWithItsLostWritesThoughZxidsAreReused(t *testing.T) {
	a, _ := begin()
	for i := range 10 {
		a.do(create(fmt.Sprint("/a/", i), fmt.Sprint("old", i), zk.Persistent))
	}
	a.zxid = zk.MakeZxid(1, 0)
	again := a.connect(1)
	again.do(create("/a", "new", zk.Persistent))
	again.do(create("/a/3", "new3", zk.Persistent))

	report := Judge(a.history(), Options{})
	require.Len(t, report.Violations, 1)
	first := report.Violations[0]
	assert.Equal(t, lostWrite, first.Rule)
	assert.Equal(t, 11, report.Writes.Lost)
	assert.Contains(t, first.Message, "11 of 15 acknowledged writes are gone")
	assert.Len(t, first.Ops, 2)
	assert.Contains(t, rulesOf(report), zxidReused)
}

func TestWritesThatOneServerLacksAreNotCalledGone(t *testing.T) {
	for want, everywhere := range map[string]bool{
		"2 of 5 acknowledged writes are missing from node 2, and still on another server.\n": false,
		"3 of 6 acknowledged writes are lost: 1 is gone, and 2 are still on some server.\n":  true,
	} {
		a, _ := begin()
		old := a.zxid
		a.do(set("/a", "1"))
		if a.do(set("/a", "2")); everywhere {
			a.do(create("/a/x", "3", zk.Persistent))
			a.elect(a.zxid - 1)
		}
		a.readBack(func(final *actor) {
			if final.Conns[final.conn].Node == 2 {
				final.trees[final.zxid] = final.trees[old]
			}
		})
		assert.Contains(t, Judge(a.history(), Options{}).Violations[0].Message, want)
	}
}

func TestUnrelatedViolationsAreListedInOrderAndRepeatsAreCounted(t *testing.T) {
	a, b := begin()
	a.do(create("/b", "1", zk.Persistent))
	b.do(watching(get("/b")))
	a.do(set("/b", "2"))
	b.do(ping)
	for range 3 {
		a.do(get("/a")).Reply.Data = []byte("?")
	}
	report := Judge(a.history(), Options{})
	require.Equal(t, []string{missedEvent, phantomValue}, rulesOf(report))
	assert.Equal(t, 3, report.Violations[1].Count)
}

func TestARunThatProvesTooLittleIsUnknown(t *testing.T) {
	for reason, spoil := range map[string]func(*history.History){
		"workload idle completed 0 operations": func(h *history.History) {
			h.Header.Workloads = append(h.Header.Workloads, history.Workload{Kind: "idle"})
		},
		"none took effect":         func(h *history.History) { h.Faults = []history.Fault{{Kind: "crash"}} },
		"did not reach its end":    func(h *history.History) { h.Complete = false },
		"cut short at line 7":      func(h *history.History) { h.CutAt = 7 },
		"from only 2 of 3 servers": func(h *history.History) { h.Header.Nodes = 3 },
		"from only 1 of 2 servers": func(h *history.History) { h.Ops = h.Ops[:len(h.Ops)-1] },
	} {
		a, _ := begin()
		h := a.history()
		spoil(h)
		report := Judge(h, Options{})
		assert.Equal(t, Unknown, report.Verdict, reason)
		assert.Contains(t, fmt.Sprint(report.Checks), reason)
	}
	a, _ := begin()
	assert.Equal(t, Unknown, Judge(a.history(), Options{FaultsPlanned: true}).Verdict)
	assert.Equal(t, Unknown, Judge(&history.History{Complete: true}, Options{}).Verdict)
}

func TestEveryIncidentIsAViolation(t *testing.T) {
	for _, rule := range Rules() {
		if rule.Check == serversCheck {
			a, _ := begin()
			a.Incidents = []history.Incident{{Rule: rule.Name, Node: 2, Message: "It happened."}}
			assert.Equal(t, []string{rule.Name}, rulesOf(Judge(a.history(), Options{})))
		}
	}
}

func TestACheckThatCrashesIsUnknown(t *testing.T) {
	a, _ := begin()
	report := Judge(a.history(), Options{Checks: []Check{{Name: "mine", Run: func(*Evidence) Finding { panic("oops") }}}})
	assert.Equal(t, Unknown, report.Verdict)
	mine := report.Checks[slices.IndexFunc(report.Checks, func(c CheckResult) bool { return c.Name == "mine" })]
	assert.Equal(t, Unknown, mine.Verdict)
	assert.Regexp(t, `^the check crashed: oops\n(?s:.*)judge_test.go`, mine.Reason)
}

func TestEvidenceAnswersFromTheOrderOfCommits(t *testing.T) {
	a, b := begin()
	made := a.do(create("/a/e", "1", zk.Ephemeral))
	a.now += 11 * testTick
	a.expire()
	expired := a.zxid
	b.do(list("/a"))

	report := Judge(a.history(), Options{Checks: []Check{{Name: "mine", Run: func(e *Evidence) Finding {
		assert.True(t, e.Explained("/a"))
		assert.Equal(t, a.zxid, e.Last())
		assert.Equal(t, []string{"e"}, e.Children("/a", made.Reply.Zxid))
		assert.Empty(t, e.Children("/a", expired))
		assert.Equal(t, []string{"e"}, e.EverChildren("/a"))
		node, found := e.Node("/a/e", made.Reply.Zxid)
		assert.True(t, found)
		assert.Equal(t, Node{Data: []byte("1"), Stat: made.Reply.Stat}, node)
		assert.Equal(t, []Version{
			{Zxid: made.Reply.Zxid, Exact: true, Change: zk.NodeCreated, Op: made.ID, Node: node},
			{Zxid: expired, Change: zk.NodeDeleted, Op: -1},
		}, e.Versions("/a/e"))
		end, known := e.SessionEnd(a.session())
		assert.True(t, known)
		assert.Equal(t, expired, end)
		return Finding{Violations: []Violation{{Rule: "my-rule"}}}
	}}}})
	require.Len(t, report.Violations, 1)
	assert.Equal(t, "mine", report.Violations[0].Check)
}

func swappedBehindItsBack(data string) *history.History {
	a, b := begin()
	a.do(set("/a", data))
	b.do(swap("/a", "2", 1)).Request.Version = 0
	return a.history()
}

func TestARejectionThatTheReplayDoesNotShareFailsTheRun(t *testing.T) {
	h := swappedBehindItsBack("1")
	tree := model.NewTree(&h.Header)
	run := checks.NewRun(tree)
	second := checks.NewSecondOpinion(run, 0)
	for r := range h.Records() {
		tree.Observe(r)
		run.Observe(r)
		second.Observe(r)
	}
	second.Settle(&search.Order{})
	var rules []string
	for _, v := range second.Finding().Violations {
		rules = append(rules, v.Rule)
	}
	assert.Equal(t, []string{notLinearizable, checkersDisagree}, rules)
}

func TestPorcupineOutOfBudgetOnlyLowersItsCoverage(t *testing.T) {
	a, _ := begin()
	var late []*history.Op
	for i := range 20 {
		late = append(late, a.connect(1).send(set("/a", fmt.Sprint("late", i))))
	}
	for _, op := range late[10:] {
		a.run(op)
	}
	a.do(set("/a", "1"))
	a.do(get("/a"))
	a.run(late[0])
	a.do(multi())
	a.do(get("/a"))
	report := Judge(a.history(), Options{})
	assert.Equal(t, Valid, report.Verdict)
	assert.Contains(t, report.Checks[0].Covered, "Porcupine checked 0 ")
}

func TestVisualizeShowsAFailedKeyAndKeepsDataAsText(t *testing.T) {
	h := swappedBehindItsBack("<img>")
	var page bytes.Buffer
	require.NoError(t, Visualize(&page, h, Judge(h, Options{}).Violations[0]))
	assert.Contains(t, page.String(), "setData /a")
	assert.Contains(t, page.String(), `lt;img`)
	assert.NotContains(t, page.String(), "<img>")

	a, _ := begin()
	a.do(set("/a", "1"))
	assert.ErrorIs(t, Visualize(&page, a.history(), Violation{Path: "/a"}), ErrNoVisualization)
}

func TestTheDocsListEveryRule(t *testing.T) {
	page, err := os.ReadFile("../docs/rules.md")
	require.NoError(t, err)
	for _, rule := range Rules() {
		assert.Contains(t, string(page), fmt.Sprintf("| `%s` | %s |", rule.Name, rule.Promise))
	}
}
