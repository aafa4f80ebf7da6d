package result_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// writing is a history of 10 s with a write acknowledged at once every 10 ms, but for
// the outages. In those, one write goes unanswered and only reads succeed.
func writing(outages ...[2]int) *history.History {
	h := &history.History{Header: history.Header{Nodes: 3, Tick: ms(100)}, Conns: []history.Conn{{}}, End: ms(10_000)}
	for at := 0; at <= 10_000; at += 10 {
		op := history.Op{Call: ms(at), Return: ms(at), Outcome: history.OK, Request: zk.Request{Op: zk.OpSetData}}
		for _, outage := range outages {
			if at == outage[0] {
				op.Return, op.Outcome = 0, history.Unknown
			} else if outage[0] < at && at < outage[1] {
				op.Request.Op = zk.OpGetData
			}
		}
		h.Ops = append(h.Ops, op)
	}
	return h
}

func fault(kind string, start, end int) history.Fault {
	return history.Fault{Kind: kind, Start: ms(start), End: ms(end), TookEffect: true}
}

func TestHowLongAFaultKeptWritesDown(t *testing.T) {
	for name, c := range map[string]struct {
		fault history.Fault
		want  float64
	}{
		"an outage during it":              {fault("crash", 1500, 4000), 1},
		"an outage that outlasts it":       {fault("crash", 1900, 2100), 1},
		"an outage just after an instant":  {fault("cut", 1950, 1950), 1},
		"none of an earlier one":           {fault("crash", 2600, 4000), 0},
		"a request sent just before it":    {fault("crash", 2010, 4000), 0.99},
		"none of an outage well after it":  {fault("crash", 500, 1500), 0},
		"a fault that the history cut off": {fault("crash", 1000, 0), 1},
	} {
		h := writing([2]int{2000, 3000})
		h.Faults = []history.Fault{c.fault}
		assert.Equal(t, c.want, result.New(h, checker.Report{}).Faults[0].WritesDown, name)
	}
}

func TestWritesAreDownOnlyOnceAClientIsKeptWaiting(t *testing.T) {
	for name, c := range map[string]struct {
		resumes int
		at6s    history.Op
		closed  int
		back    int
		want    float64
	}{
		"nobody tried":              {resumes: 8000, at6s: history.Op{Outcome: history.OK, Return: ms(6000)}},
		"nobody ever tried again":   {resumes: 20_000, at6s: history.Op{Outcome: history.OK, Return: ms(6000)}},
		"a connection was lost":     {resumes: 8000, at6s: history.Op{Outcome: history.OK, Return: ms(6000)}, closed: 6500, want: 1.5},
		"it was soon replaced":      {resumes: 8000, at6s: history.Op{Outcome: history.OK, Return: ms(6000)}, closed: 6500, back: 6520, want: 0.02},
		"a write was slow":          {resumes: 8000, at6s: history.Op{Outcome: history.OK, Return: ms(7000)}, want: 1},
		"writes were down for good": {resumes: 20_000, want: 4},
	} {
		h := writing([2]int{6000, c.resumes})
		h.Ops[600].Outcome, h.Ops[600].Return, h.Conns[0].Closed = c.at6s.Outcome, c.at6s.Return, ms(c.closed)
		if c.back > 0 {
			h.Conns = append(h.Conns, history.Conn{ID: 1, Opened: ms(c.back)})
		}
		h.Faults = []history.Fault{fault("partition", 6000, 7000)}
		assert.Equal(t, c.want, result.New(h, checker.Report{}).Faults[0].WritesDown, name)
	}
}

func TestRefusalsDoNotEndAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		answered int
		refusals []int
		want     float64
	}{
		"after a long wait": {7000, []int{6000, 7500, 8990}, 2.99},
		"with no wait":      {6000, []int{6000, 7000, 8000}, 2},
		"one lost race":     {6000, []int{6000}, 0},
	} {
		h := writing([2]int{6000, 9000})
		for _, at := range c.refusals {
			h.Ops[at/10] = history.Op{Call: ms(at), Return: ms(max(at, c.answered)), Outcome: history.Failed, Request: zk.Request{Op: zk.OpSetData}}
		}
		h.Faults = []history.Fault{fault("wipe", 6000, 7000)}
		assert.Equal(t, c.want, result.New(h, checker.Report{}).Faults[0].WritesDown, name)
	}
}

func TestAnOutageIsLaidOnTheNewestFaultInForce(t *testing.T) {
	h := writing([2]int{2000, 3000}, [2]int{6000, 6500})
	h.Faults = []history.Fault{fault("slow-disk", 1000, 8000), fault("partition", 2000, 4000), fault("clock", 2500, 3500)}
	faults := result.New(h, checker.Report{}).Faults
	assert.Equal(t, []float64{0.5, 1, 0}, []float64{faults[0].WritesDown, faults[1].WritesDown, faults[2].WritesDown})
}

func TestDowntimeByKindAndElections(t *testing.T) {
	h := writing([2]int{1000, 1200}, [2]int{3000, 3400}, [2]int{5000, 7000})
	h.Faults = []history.Fault{fault("crash", 1000, 1100), fault("crash", 3000, 3100), fault("crash", 5000, 5100), {Kind: "clock", Start: ms(5000)}}
	h.Header.Workloads = []history.Workload{{Kind: "register"}}
	h.Roles = []history.RoleChange{
		{Node: 1, Role: "leader", Epoch: 1}, {Node: 1, Role: "unreachable"}, {Node: 1, Role: "leader", Epoch: 1},
		{Node: 2, Role: "leader", Epoch: 3}, {Node: 1, Role: "follower", Epoch: 3},
		{Node: 1, Role: "down"}, {Node: 1, Role: "leader", Epoch: 1},
	}
	r := result.New(h, checker.Report{})
	assert.Equal(t, []result.Downtime{{Kind: "crash", Faults: 3, Median: 0.4, Longest: 2}}, r.Downtime)
	assert.Equal(t, 2, r.Elections)
}

func TestARunSurvivesBeingSavedAndMoved(t *testing.T) {
	h := writing()
	h.Faults = []history.Fault{fault("crash", 3100, 6000)}
	saved := result.New(h, checker.Report{Verdict: checker.Valid})
	saved.Scenario, saved.On, saved.Server, saved.Seed = "default", "sim", "zabd", 1<<64-1
	dir, moved := t.TempDir(), filepath.Join(t.TempDir(), "it's here")
	require.NoError(t, saved.Write(dir))
	require.NoError(t, os.Rename(dir, moved))

	read, err := result.ReadRun(moved)
	require.NoError(t, err)
	saved.Dir, saved.Replay = moved, `zabotage replay '`+filepath.Dir(moved)+`/it'"'"'s here'`
	assert.Equal(t, saved, read)

	text, err := os.ReadFile(filepath.Join(moved, result.RunFile))
	require.NoError(t, err)
	var fields map[string]any
	require.NoError(t, json.Unmarshal(text, &fields))
	for _, name := range []string{"format", "verdict", "scenario", "on", "server", "seed", "seconds", "operations", "writes", "checks", "faults", "build"} {
		assert.Contains(t, fields, name)
	}
	assert.Equal(t, []any{}, fields["violations"])
}

func TestReadersRefuseWhatTheyDoNotKnow(t *testing.T) {
	for text, want := range map[string]string{
		`{"format": 2, "seed": {}, "runs": {}}`: "use a newer one",
		`{"verdict": "valid"}`:                  "no format number",
		`{"format": 1, "verd`:                   "unexpected end",
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, result.RunFile), []byte(text), 0o644))
		require.NoError(t, os.WriteFile(filepath.Join(dir, result.CampaignFile), []byte(text), 0o644))
		_, err := result.ReadRun(dir)
		assert.ErrorContains(t, err, want)
		_, err = result.ReadCampaign(dir)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheShortestExampleHasAFolder(t *testing.T) {
	var c result.Campaign
	invalid := checker.Report{Verdict: checker.Invalid}
	c.Add(&result.Run{Report: invalid, Seed: 1, Faults: make([]result.Fault, 5)}, "kept")
	c.Add(&result.Run{Report: invalid, Seed: 2}, "")
	assert.Equal(t, "kept", c.Failures[0].Shortest.Dir)
}

func TestMergedShardsEqualOneCampaign(t *testing.T) {
	failing := func(seed uint64, rule string, faults int) *result.Run {
		return &result.Run{
			Report: checker.Report{Verdict: checker.Invalid, Violations: []checker.Violation{{Rule: rule}}},
			Seed:   seed, Faults: make([]result.Fault, faults), RarePaths: map[string]int{"snap": 5},
		}
	}
	runs := []*result.Run{
		failing(1, "lost-write", 3), failing(2, "lost-write", 1), failing(3, "stale-sync", 2), failing(4, "lost-write", 2),
		{Report: checker.Report{Verdict: checker.Valid}},
		{Report: checker.Report{Verdict: checker.Unknown, Checks: []checker.CheckResult{{Name: "coverage", Verdict: checker.Unknown}}}},
	}
	var whole, merged result.Campaign
	var shards [2]result.Campaign
	for i, r := range runs {
		whole.Add(r, "shard/run")
		shards[i%2].Add(r, "run")
	}
	whole.AddError("", 9, "", errors.New("no engine"))
	shards[0].AddError("", 9, "", errors.New("no engine"))
	merged.Merge(&shards[1], "shard")
	merged.Merge(&shards[0], "shard")

	assert.Equal(t, whole, merged)
	assert.Equal(t, []int{7, 1, 4, 1, 1}, []int{whole.Runs, whole.Valid, whole.Invalid, whole.Unknown, whole.Errors})
	assert.Equal(t, 3, whole.Failures[0].Count)
	assert.Equal(t, uint64(2), whole.Failures[0].Shortest.Seed)
	assert.Equal(t, "coverage", whole.Undecided[0].Rule)
	assert.Equal(t, 4, whole.RarePaths["snap"])
}
