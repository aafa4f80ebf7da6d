package checker

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zabotage/zabotage/checker/internal/timing"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

func createFading(a *actor) {
	request := create("/a/t", "1", zk.PersistentTTL)
	request.Op, request.TTL = zk.OpCreateTTL, (5 * testTick).Milliseconds()
	a.do(request)
}

func reapFading(a *actor) { a.run(&history.Op{Request: remove("/a/t")}) }

var timingTwists = []twist{
	{timing.EarlyReaping, "half way through its TTL", nil, func(a, b *actor, broken bool) {
		createFading(a)
		if a.now += 2 * testTick; !broken {
			a.now += 3 * testTick
		}
		reapFading(a)
		b.do(exists("/a/t"))
	}},
	{timing.LateReaping, "many sweeps after its TTL", nil, func(a, b *actor, broken bool) {
		a.Header.Timing = &history.Timing{ReapEvery: testTick}
		createFading(a)
		b.do(exists("/a/t"))
		if a.now += 20 * testTick; !broken {
			reapFading(a)
		}
		b.do(set("/a", "1"))
		b.do(exists("/a/t"))
	}},
	{earlyExpiry, "in a reply", nil, func(a, _ *actor, broken bool) {
		if keepInTouch(a); !broken {
			a.now += 10 * testTick
		}
		a.refuse(set("/a", "1"), zk.ErrSessionExpired)
	}},
}

func TestWorkMustBeDoneUnderTheFaults(t *testing.T) {
	note := func(a *actor, workload int, kind string) {
		a.Notes = append(a.Notes, history.Note{At: a.tick(), Client: history.Client{Workload: workload}, Kind: kind})
	}
	work := func(a *actor) {
		a.do(set("/a", a.now.String()))
		note(a, 0, "granted")
	}
	for name, c := range map[string]struct {
		tell  func(a *actor)
		doubt string
	}{
		"during the fault": {func(a *actor) { a.fault("crash", testTick); work(a) }, ""},
		"after it":         {func(a *actor) { a.fault("crash", testTick); a.now += 2 * testTick; work(a) }, ""},
		"only before it":   {func(a *actor) { work(a); a.fault("crash", testTick) }, "had no write acknowledged between"},
		"only reads":       {func(a *actor) { a.fault("crash", testTick); a.do(get("/a")); note(a, 0, "granted") }, "had no write"},
		"none of its unit": {func(a *actor) { work(a); a.tick(); a.fault("crash", testTick); a.do(set("/a", "1")) }, "had no grant between"},
		"no fault or unit": {func(*actor) {}, "had no grant"},
		"a write that was already on its way": {func(a *actor) {
			op := a.send(set("/a", "1"))
			a.tick()
			a.fault("crash", testTick)
			a.answer(op, a.run(op))
		}, "had no write"},
		"only once the faults are over": {func(a *actor) {
			a.fault("crash", testTick)
			a.now += testTick
			note(a, history.Harness, history.FaultsOver)
			work(a)
		}, "had no write"},
		"only under a fault that missed": {func(a *actor) {
			a.fault("partition", 5*testTick)
			a.Faults[0].TookEffect = false
			work(a)
			a.tick()
			a.fault("crash", testTick)
		}, "had no write"},
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := begin()
			a.Header.Units = map[string]history.Unit{"test": {Name: "grant", Note: "granted"}}
			c.tell(a)
			report := Judge(a.history(), Options{})
			if c.doubt == "" {
				assert.Equal(t, Valid, report.Verdict, "%+v", report.Checks)
			} else {
				assert.Equal(t, Unknown, report.Verdict)
				assert.Contains(t, report.Checks[len(report.Checks)-1].Reason, c.doubt)
			}
		})
	}
}

func TestAProfileCanDeclareThatItServesWhileCutOff(t *testing.T) {
	a, b := begin()
	a.Header.Timing = &history.Timing{Voters: 1, SyncLimit: testTick}
	a.fault("partition", 20*testTick)
	a.Faults[0].Effect = &history.Effect{Blocks: [][2]int{{1, 2}}}
	a.now += 10 * testTick
	b.do(get("/a"))
	a.now += 2 * testTick
	a.do(set("/a", "1"))
	a.now += 10 * testTick
	h := a.history()
	assert.Equal(t, []string{timing.ServedWhileCutOff}, rulesOf(Judge(h, Options{})))

	h.Header.Departures = []string{history.ServesCutOff}
	report := Judge(h, Options{})
	assert.Equal(t, Valid, report.Verdict)
	assert.Len(t, report.NotJudged, 1)
}
