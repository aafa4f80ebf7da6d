package checker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker/internal/model"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// improvise has clients overlap random requests, and lose their connections, against the naive server.
func improvise(random *rand.Rand, turns int, request func(payload string) zk.Request, claims ...string) *story {
	first, second := begin(claims...)
	s := first.story
	type player struct {
		*actor
		op    *history.Op
		reply *zk.Reply
	}
	players := []*player{{actor: first}, {actor: second}, {actor: s.connect(1)}}
	s.Header.Simulated = false // expiries here ignore time
	for turn := range turns {
		switch p := players[random.IntN(len(players))]; {
		case p.op == nil:
			p.op = p.send(request(fmt.Sprint("v", turn)))
		case random.IntN(30) == 0:
			p.expire()
			p.hangUp()
			*p = player{actor: s.connect(1)}
		case random.IntN(8) == 0:
			p.hangUp()
			*p = player{actor: p.resume(1)}
		case p.reply == nil:
			p.reply = new(p.run(p.op))
		default:
			p.answer(p.op, *p.reply)
			p.op, p.reply = nil, nil
		}
	}
	return s
}

// damage changes one reply, and reports whether there was one to change.
func damage(random *rand.Rand, s *story) bool {
	answered := slices.DeleteFunc(slices.Clone(s.ops[1:]), func(op *history.Op) bool {
		return model.StatOf(&op.Request, &op.Reply) == nil || op.Outcome != history.OK
	})
	if len(answered) == 0 {
		return false
	}
	op := answered[random.IntN(len(answered))]
	switch other := answered[random.IntN(len(answered))]; {
	case op.Request.Op == zk.OpGetData && other.Request.Op == zk.OpSetData:
		op.Reply.Data, op.Reply.Stat, op.Reply.Zxid = other.Request.Data, other.Reply.Stat, other.Reply.Zxid
	case op.Request.Op == zk.OpSetData && random.IntN(2) == 0:
		op.Request.Version = int32(random.IntN(4))
	default:
		op.Reply.Stat.Version += int32(2*random.IntN(2) - 1)
	}
	return true
}

// The replay also uses zxids, so it may reject more than Porcupine does, but never less: that would be a disagreement.
func TestTheReplayAgreesWithPorcupine(t *testing.T) {
	refuted := 0
	for seed := range uint64(histories) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := improvise(random, 30, func(payload string) zk.Request {
			return []zk.Request{get("/a"), get("/a"), syncUp, set("/a", payload), swap("/a", payload, int32(random.IntN(3)))}[random.IntN(5)]
		}, history.StrictSync)
		damaged := seed%2 == 1 && damage(random, s)
		s.Complete = true
		report := Judge(s.history(), Options{})
		require.NotContains(t, rulesOf(report), checkersDisagree, "seed %d", seed)
		require.True(t, len(report.Violations) == 0 || damaged, "seed %d: %v", seed, report.Violations)
		require.NotEqual(t, Unknown, report.Checks[0].Verdict, "seed %d", seed)
		if len(report.Violations) > 0 {
			refuted++
		}
	}
	require.Greater(t, refuted, histories/10)
}

func randomTreeRequest(random *rand.Rand, payload string) zk.Request {
	path := []string{"/a/x", "/a/y", "/a/x/z", "/a/x/n0000000000", "/a/n0000000001"}[random.IntN(5)]
	switch random.IntN(10) {
	case 0, 1:
		return create(path, payload, zk.CreateMode(random.IntN(2)))
	case 2:
		return create([]string{"/a/n", "/a/x/n"}[random.IntN(2)], payload, zk.PersistentSequential+zk.CreateMode(random.IntN(2)))
	case 3:
		return remove(path)
	case 4, 5:
		return swap(path, payload, int32(random.IntN(3)-1))
	case 6:
		return multi(set("/a", payload), []zk.Request{remove(path), create(path, payload+"+", zk.Ephemeral)}[random.IntN(2)])
	case 7:
		return list([]string{"/a", "/a/x"}[random.IntN(2)])
	}
	return get(path)
}

// Half of the writes here go unanswered, on five paths: far worse than any real run.
func TestTheSearchExplainsTangledHistoriesAndNoMore(t *testing.T) {
	undecided := 0
	for seed := range uint64(histories / 50) {
		random := rand.New(rand.NewPCG(seed, 2))
		s := improvise(random, 150, func(payload string) zk.Request { return randomTreeRequest(random, payload) })
		h := s.history()
		report := Judge(h, Options{})
		require.Empty(t, report.Violations, "seed %d", seed)
		if report.Verdict == Unknown {
			undecided++
			continue
		}
		// Whatever the search may suppose, it cannot make one mzxid have two versions.
		if last := &h.Ops[len(h.Ops)-1]; last.Outcome == history.OK {
			last.Reply.Stat.Version++
			require.NotEqual(t, Valid, Judge(h, Options{}).Verdict, "seed %d", seed)
		}
	}
	require.LessOrEqual(t, undecided, histories/50/100)
}
