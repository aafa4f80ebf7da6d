package checker

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

// hurried has a round after every reply, and keeps nothing that it need not. patient has only the last round.
var (
	hurried = pace{batch: 1}
	patient = pace{batch: 1 << 60, every: 1 << 60, backlog: 1 << 60}
)

func TestEachRuleIsJudgedAlikeWhenEvidenceIsLetGoAtOnce(t *testing.T) {
	for _, twist := range allTwists() {
		for _, broken := range []bool{false, true} {
			a, b := begin(twist.claims...)
			twist.tell(a, b, broken)
			h := a.history()
			pace := hurried
			pace.hindsight = 2 * time.Millisecond
			want, got := judgeAt(h, Options{}, patient), judgeAt(h, Options{}, pace)
			if want.Verdict != got.Verdict {
				t.Errorf("%s/%s: %v: %+v", twist.rule, twist.name, broken, got)
			}
		}
	}
}

// tangledHistory is one in which half of the writes go unanswered, on five paths: far worse than any real run.
func tangledHistory(random *rand.Rand, turns int) *story {
	s := improvise(random, turns, func(payload string) zk.Request { return randomTreeRequest(random, payload) })
	for i := range s.Conns {
		s.Conns[i].Timeout = time.Millisecond // so that a session's end is soon let go of
	}
	return s
}

func TestLettingGoRaisesNoFalseAlarmAndHidesNoViolation(t *testing.T) {
	undecided, runs := 0, histories/50
	for seed := range uint64(runs) {
		random := rand.New(rand.NewPCG(seed, 3))
		s := tangledHistory(random, 40+random.IntN(110))
		if seed%2 == 1 {
			s.readBack(nil)
			damage(random, s)
		}
		h := s.history()
		want, got := judgeAt(h, Options{}, patient), judgeAt(h, Options{}, hurried)
		if got.Verdict == Unknown && want.Verdict != Unknown {
			undecided++
		} else if want.Verdict != Unknown && want.Verdict != got.Verdict {
			t.Errorf("seed %d: %v\n%+v\n%+v", seed, want.Verdict, want.Violations, got.Violations)
		}
	}
	require.LessOrEqual(t, undecided, runs/10)
}
