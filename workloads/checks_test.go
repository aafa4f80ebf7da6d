package workloads_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/workloads"
	"github.com/zabotage/zabotage/zk"
)

// A damage turns a valid history into that of a client, or a server, that broke one rule.
type damage func(t *testing.T, h *history.History)

func notes(h *history.History, kind string) (found []*history.Note) {
	for i := range h.Notes {
		if h.Notes[i].Kind == kind {
			found = append(found, &h.Notes[i])
		}
	}
	return found
}

// last damages the last note of a kind, and shows it all of them.
func last(kind string, change func(note *history.Note, all []*history.Note)) damage {
	return func(t *testing.T, h *history.History) {
		all := notes(h, kind)
		require.NotEmpty(t, all)
		change(all[len(all)-1], all)
	}
}

var (
	fallingToken = last("fenced", func(note *history.Note, all []*history.Note) { note.Number = all[0].Number })
	neverWoken   = last("granted", func(note *history.Note, _ []*history.Note) { note.Kind = "stuck" })
)

// tooEarly grants a queued client its turn at a listing in which it came second, behind a
// client that was by then a holder, or was not.
func tooEarly(behindHolder bool) damage {
	return func(t *testing.T, h *history.History) {
		grants := map[string]*history.Note{}
		for _, grant := range notes(h, "granted") {
			grants[path.Base(grant.Path)] = grant
		}
		for _, op := range h.Ops {
			queue := slices.Clone(op.Reply.Children)
			if len(queue) < 2 || !strings.HasSuffix(op.Request.Path, "/lock") {
				continue
			}
			slices.SortFunc(queue, func(a, b string) int { return strings.Compare(a[len(a)-10:], b[len(b)-10:]) })
			first, second := grants[queue[0]], grants[queue[1]]
			if first != nil && second != nil && first.Zxid <= op.Reply.Zxid && strings.Contains(queue[0], "-W-") {
				if second.Zxid = op.Reply.Zxid; !behindHolder {
					first.Kind = "withdrawn"
				}
				return
			}
		}
		t.Fatal("nobody ever queued")
	}
}

// waitForItself hands a client's wait to the client that it waited for, as if that one had waited for nothing.
func waitForItself(t *testing.T, h *history.History) {
	for _, op := range h.Ops {
		for _, grant := range notes(h, "granted") {
			if op.Outcome == history.OK && op.Request.Watch && op.Request.Path == grant.Path && h.Conns[op.Conn].Session != grant.Session {
				grant.Session, grant.Zxid = h.Conns[op.Conn].Session, op.Reply.Zxid+1
				h.Notes = []history.Note{*grant}
				return
			}
		}
	}
	t.Fatal("nobody ever waited")
}

var damages = []struct {
	kind, rule string
	damage     damage
}{
	{"lock", "two-holders", last("granted", func(note *history.Note, all []*history.Note) { note.Zxid = all[0].Zxid })},
	{"lock", "waiter-stuck", neverWoken},
	{"fair-lock", "two-holders", tooEarly(true)},
	{"fair-lock", "two-holders", last("granted", func(note *history.Note, all []*history.Note) { note.Path = all[0].Path })},
	{"fair-lock", "overtaken", tooEarly(false)},
	{"fair-lock", "stale-token", fallingToken},
	{"rwlock", "two-holders", tooEarly(true)},
	{"rwlock", "overtaken", tooEarly(false)},
	{"rwlock", "kept-waiting", waitForItself},
	{"election", "two-elected", tooEarly(true)},
	{"election", "elected-out-of-turn", tooEarly(false)},
	{"election", "candidate-kept-waiting", waitForItself},
	{"election", "deposed-write", fallingToken},
	{"election", "no-successor", neverWoken},
	{"sequencer", "duplicate-id", last("id", func(note *history.Note, all []*history.Note) { note.Number = all[0].Number })},
	{"sequencer", "id-out-of-order", last("id", func(note *history.Note, all []*history.Note) { note.Number, all[0].Number = all[0].Number, note.Number })},
	{"edges", "wrong-answer", last("expected", func(note *history.Note, _ []*history.Note) { note.Number = int64(zk.ErrNotEmpty) })},
	{"edges", "wrong-answer", last("expected", func(note *history.Note, _ []*history.Note) { note.Values = []string{"made up"} })},
	{"bank", "wrong-total", last("total", func(note *history.Note, _ []*history.Note) { note.Number-- })},
	{"config", "config-went-back", last("value", func(note *history.Note, all []*history.Note) { note.Number, note.Values = all[0].Number, all[0].Values })},
	{"config", "config-went-back", last("value", func(note *history.Note, all []*history.Note) { note.Values = all[len(all)/2].Values })},
	{"config", "config-invented", last("value", func(note *history.Note, _ []*history.Note) { note.Values = []string{"made up"} })},
	{"config", "config-stale", last("last-value", func(note *history.Note, _ []*history.Note) { note.Values = []string{""} })},
	{"discovery", "missing-member", last("view", func(note *history.Note, _ []*history.Note) { note.Values = nil })},
	{"discovery", "dead-member", last("view", func(note *history.Note, _ []*history.Note) {
		note.Values = append(slices.Clone(note.Values), "/discovery/gone=1")
	})},
}

func broken(report checker.Report) (rules []string) {
	for _, violation := range report.Violations {
		rules = append(rules, violation.Rule)
		rules = append(rules, broken(checker.Report{Violations: violation.Consequences})...)
	}
	return rules
}

func TestEachRuleAcceptsAHistoryAndRejectsOne(t *testing.T) {
	valid := map[string]*history.History{}
	var tested []string
	for _, c := range damages {
		tested = append(tested, c.rule)
		t.Run(c.kind+"/"+c.rule, func(t *testing.T) {
			if valid[c.kind] == nil {
				valid[c.kind] = calm{specs: []workloads.Spec{{Kind: c.kind, Clients: 6}}}.run(t)
				requireValid(t, valid[c.kind])
			}
			h := *valid[c.kind]
			h.Notes = slices.Clone(h.Notes)
			c.damage(t, &h)
			require.Contains(t, broken(runner.Judge(&h)), c.rule)
		})
	}
	for _, kind := range workloads.Kinds() {
		for _, check := range kind.Checks {
			for _, rule := range check.Rules {
				require.Contains(t, tested, rule.Name)
			}
		}
	}
}

func TestLatenessOnRealServersIsOnlyUnknown(t *testing.T) {
	h := calm{specs: []workloads.Spec{{Kind: "lock"}}}.run(t)
	neverWoken(t, h)
	h.Header.Simulated = false
	require.Equal(t, checker.Unknown, runner.Judge(h).Verdict)
}

func TestReadersDoShare(t *testing.T) {
	h := calm{specs: []workloads.Spec{{Kind: "rwlock", Clients: 6}}}.run(t)
	deleted := map[string]zk.Zxid{}
	for _, op := range h.Ops {
		if op.Request.Op == zk.OpDelete && op.Outcome == history.OK {
			deleted[op.Request.Path] = op.Reply.Zxid
		}
	}
	grants, overlaps := notes(h, "granted"), 0
	for i := 1; i < len(grants); i++ {
		if grants[i-1].Zxid <= grants[i].Zxid && grants[i].Zxid < deleted[grants[i-1].Path] {
			overlaps++
		}
	}
	require.Positive(t, overlaps)
}
