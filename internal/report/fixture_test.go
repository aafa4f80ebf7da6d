package report

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/result"
	"github.com/zabotage/zabotage/zk"
)

// hostile tries to be markup in every format at once.
const hostile = "</script></code><img src=x onerror=\"window.injected=1\">]]>&amp; [link](//x.invalid) http://x.invalid www.x.invalid | ``` \x1b[2J\r\u202e\x00\xff\n# heading\n::error::x"

// staged is a run made up for a test: ten seconds on three nodes, whose leader
// crashes at 4 s and leaves writes down until 5 s.
type staged struct {
	run     *result.Run
	history *history.History
	logs    map[int][]cluster.LogLine
}

func stage(operations int) *staged {
	const clients = 6
	h := &history.History{
		Header: history.Header{Nodes: 3, Tick: 200 * time.Millisecond, Workloads: []history.Workload{{Kind: "register", Root: "/register"}}},
		Faults: []history.Fault{
			{Kind: "clock", Nodes: []int{3}, Start: time.Second, End: 2 * time.Second},
			{Kind: "crash", Nodes: []int{1}, Start: 4 * time.Second, End: 6 * time.Second, TookEffect: true, Evidence: "killed"},
		},
		Roles: []history.RoleChange{
			{Node: 1, Role: "leader", Epoch: 1}, {Node: 2, Role: "follower", Epoch: 1}, {Node: 3, Role: "follower", Epoch: 1},
			{At: 4 * time.Second, Node: 1, Role: "down"}, {At: 4100 * time.Millisecond, Node: 2, Role: "looking"},
			{At: 5 * time.Second, Node: 2, Role: "leader", Epoch: 2}, {At: 5 * time.Second, Node: 3, Role: "follower", Epoch: 2},
			{At: 6 * time.Second, Node: 1, Role: "follower", Epoch: 2},
		},
		Healed: 6 * time.Second, End: 10 * time.Second, Complete: true,
	}
	for id := range clients {
		h.Conns = append(h.Conns, history.Conn{ID: id, Client: history.Client{ID: id}, Node: id%3 + 1})
	}
	h.Conns[0].Closed = 4 * time.Second
	random := rand.New(rand.NewPCG(1, 2))
	for id := range operations {
		call := 9 * time.Second * time.Duration(id) / time.Duration(operations)
		if call >= 4*time.Second {
			call += time.Second
		}
		h.Ops = append(h.Ops, history.Op{
			ID: id, Conn: id % clients, Call: call, Return: call + time.Duration(random.IntN(1000))*time.Microsecond, Outcome: history.OK,
			Request: zk.Request{Op: zk.OpSetData, Path: fmt.Sprint("/register/k", id/200), Data: fmt.Appendf(nil, "%x", random.Uint64()), Version: zk.AnyVersion},
			Reply:   zk.Reply{Op: zk.OpSetData, Zxid: zk.MakeZxid(1, uint32(id+1))},
		})
	}
	h.Events = []history.Event{{Conn: 1, At: 3 * time.Second, Event: zk.Event{Type: zk.NodeDataChanged, Path: "/register/k0"}}}
	run := result.New(h, checker.Report{
		Verdict: checker.Valid, Operations: checker.Operations{OK: operations}, Writes: checker.Writes{Acknowledged: operations},
		Checks: []checker.CheckResult{
			{Name: "durability", Verdict: checker.Valid, Covered: "every write, on 3 servers"},
			{Name: "watches", Verdict: checker.Valid, Covered: "1 event"},
		},
	})
	run.Scenario, run.On, run.Server, run.ServerVersion, run.Seed = "staged", "sim", "zabd", "v1", 7
	return &staged{run: run, history: h, logs: map[int][]cluster.LogLine{
		1: {{At: time.Millisecond, Text: "leading epoch 1"}},
		2: {{At: 5 * time.Second, Text: "leading epoch 2"}},
	}}
}

// loseWrite adds a violation at 5.5 s, proved by the operations at 3.6 s and 5.5 s.
func (s *staged) loseWrite() *staged {
	all := len(s.history.Ops)
	s.run.Verdict, s.run.Checks[0].Verdict, s.run.Writes.Lost = checker.Invalid, checker.Invalid, 1
	s.run.Violations = []checker.Violation{{
		Check: "durability", Rule: "lost-write", Message: "A write that was acknowledged is gone.",
		At: 5500 * time.Millisecond, Ops: []int{all * 2 / 5, all / 2},
	}}
	return s
}

// explained adds an account of the lost write, which turns on the election at 5 s.
func (s *staged) explained() *staged {
	s.run.Description, s.run.Faults[1].OutsideModel = "Crashes the leader.", true
	s.run.Account = &result.Account{Text: "Node 2 won the election with the shorter log.", At: 5, Nodes: []int{2}, Steps: []result.Step{
		{At: 4.1, Node: 3, Text: "looked for a leader", Holds: "all"},
		{At: 5, Node: 2, Text: "won the election", Holds: "none", Deciding: true},
	}}
	return s
}

// poison puts hostile text wherever a server or a user can put text.
func (s *staged) poison() *staged {
	r, h := s.run, s.history
	r.Scenario, r.Server, r.ServerVersion, r.Notes, r.RarePaths = hostile, hostile, hostile, []string{hostile}, map[string]int{hostile: 1}
	r.Checks[1] = checker.CheckResult{Name: hostile, Verdict: checker.Unknown, Covered: hostile, Reason: hostile}
	r.Faults[1].Detail, r.Faults[1].Evidence = hostile, hostile
	r.Description, r.Account = hostile, &result.Account{Text: hostile, At: 5.5, Steps: []result.Step{{At: 5.5, Node: 3, Text: hostile, Holds: hostile}}}
	v := &r.Violations[0]
	v.Message, v.Path, v.Events = hostile, hostile, []int{0}
	v.Consequences = []checker.Violation{{Check: "durability", Rule: hostile, Message: hostile}}
	r.Violations = append(r.Violations, v.Consequences...)
	h.Ops[v.Ops[0]].Request.Path, h.Ops[v.Ops[0]].Request.Data, h.Events[0].Path = hostile, []byte(hostile), hostile
	s.logs[3] = []cluster.LogLine{{At: v.At, Text: hostile}}
	return s
}

func (s *staged) records(use func(history.Record)) error {
	for record := range s.history.Records() {
		use(record)
	}
	return nil
}

func (s *staged) digest(marks int) *Digest {
	d := NewDigest(s.history.Header)
	d.lanes.limit = marks
	_ = s.records(d.Add)
	return d
}

func (s *staged) logLines(yield func(int, cluster.LogLine) bool) {
	for node, lines := range s.logs {
		for _, line := range lines {
			if !yield(node, line) {
				return
			}
		}
	}
}

func (s *staged) save(t testing.TB, dir string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, s.run.Write(dir))
	require.NoError(t, WriteRun(dir, s.run, s.digest(maxMarks), s.records, s.logLines))
	return dir
}

// stageCampaign saves a campaign of one valid run, one error and the given failing runs.
func stageCampaign(t testing.TB, failing ...*staged) *result.Campaign {
	t.Helper()
	dir := t.TempDir()
	c := &result.Campaign{
		Scenarios: []string{"staged"}, On: "sim", Server: "zabd", Seeds: result.Seeds{First: 1, Last: 9},
		RarePaths: map[string]int{"torn-tail": 0, "snap": 1},
	}
	c.Add(stage(100).run, "")
	c.AddError("staged", 9, "", errors.New("the ensemble never formed"))
	for i, s := range failing {
		s.run.Seed = uint64(i + 1)
		name := fmt.Sprint("run #", s.run.Seed)
		s.save(t, filepath.Join(dir, name))
		c.Add(s.run, name)
	}
	require.NoError(t, c.Write(dir))
	require.NoError(t, WriteCampaign(dir, c))
	return c
}

func readText(t testing.TB, elements ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(elements...))
	require.NoError(t, err)
	return string(text)
}
