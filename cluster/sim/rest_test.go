package sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
)

// In each case the network, with no fault on record, does to one kind of message what a bug in its sender might.
func TestAServerMustFinishItsWorkAndHaveCauseForAnUpset(t *testing.T) {
	const dismissKind, busyRole = 22, 1
	lose := func(*message) []byte { return nil }
	for name, c := range map[string]struct {
		rule   string
		kind   byte
		change func(*message) []byte
		// election says that it takes one to show.
		election bool
	}{
		"a commit that is never sent":   {rule: ruleLeftWaiting, kind: commitKind, change: lose},
		"a request that is never sent":  {rule: ruleLeftWaiting, kind: requestKind, change: lose},
		"an election that never begins": {rule: ruleLeftWaiting, kind: statusKind, election: true, change: func(m *message) []byte { m.role = busyRole; return m.frame() }},
		"a message out of turn":         {rule: ruleNeedlessUpset, kind: commitKind, change: func(m *message) []byte { m.kind = leaderInfoKind; return m.frame() }},
		"a sound follower dismissed":    {rule: ruleNeedlessUpset, kind: commitKind, change: func(m *message) []byte { m.kind = dismissKind; return m.frame() }},
		"a sound peer taken for silent": {rule: ruleNeedlessUpset, kind: statusKind, change: lose},
		"a quorum given up":             {rule: ruleNeedlessUpset, kind: ackKind, change: func(m *message) []byte { m.kind = leaveKind; return m.frame() }},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, three, Options{}, func(s *story) {
				client := s.connect(s.awaitRole(cluster.Follower, 0))
				s.sleep(30 * tick) // for the start to be long past
				s.tamper = func(_ *process, _ int, frame []byte) []byte {
					if m := readMessage(frame); m.kind == c.kind {
						return c.change(&m)
					}
					return frame
				}
				if c.election {
					s.do(s.Kill, s.awaitRole(cluster.Leader, 0))
				}
				s.scheduler.Go(func() { _, _ = client.Set(s.ctx, "/", nil, -1) })
				s.await("a complaint", func() bool { return len(s.broken) > 0 })
				require.Equal(t, []string{c.rule}, s.broken)
				s.broken = nil
			})
		})
	}
}

func TestALinkOfTheFirstReleaseCarriesNoLineage(t *testing.T) {
	spec := three
	spec.Config = map[string]string{"commitLogCount": "1"}
	tell(t, spec, Options{}, func(s *story) {
		s.veteran, s.tamper = s.awaitRole(cluster.Follower, 0), s.translate
		s.do(s.Kill, s.veteran)
		leader := s.connect(s.awaitRole(cluster.Leader, 0))
		for _, path := range []string{"/a", "/b", "/c"} {
			s.create(leader, path)
		}
		s.do(s.Start, s.veteran)
		s.awaitServing()
		require.True(t, s.has(s.veteran, "/c"))
		entries := s.machines[s.veteran-1].log.entries
		require.NotContains(t, entries[len(entries)-1].String(), "ensemble=")
		require.False(t, (&message{kind: membersKind}).inFirstRelease())
	})
}
