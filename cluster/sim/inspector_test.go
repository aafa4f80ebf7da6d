package sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
)

func TestTheInspectorPassesASoundEnsemble(t *testing.T) {
	spec := three
	spec.Needs = []cluster.Mechanism{cluster.Reconfiguration}
	tell(t, spec, Options{Inspect: true}, func(s *story) {
		s.sleep(300 * tick)
		require.Greater(t, s.Status(s.ctx, 1).Zxid.Counter(), uint32(500), "its visits take zxids")
	})
}

// The inspector goes by the machine's settings, and a running server by those that it started with.
func TestTheInspectorNoticesAServerThatAnswersOtherwise(t *testing.T) {
	for name, change := range map[string]func(*machine){
		"failed logins":    func(m *machine) { m.config.SASL.AllowFailed = !m.config.SASL.AllowFailed },
		"session timeouts": func(m *machine) { m.config.MaxSessionTimeout = 10 * tick },
		"TTL nodes":        func(m *machine) { m.config.Store.ExtendedTypes = true },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, three, Options{Inspect: true}, func(s *story) {
				for _, m := range s.machines {
					change(m)
				}
				s.await("a wrong answer", func() bool { return len(s.broken) > 0 })
				require.Equal(t, []string{ruleInspectionFailed}, s.broken)
				s.broken = nil
			})
		})
	}
}

func TestTheInspectorNoticesAConnectionClosedWithoutCause(t *testing.T) {
	tell(t, three, Options{Inspect: true}, func(s *story) {
		s.await("a complaint", func() bool {
			if p := s.machines[0].process; p.inspected != nil {
				(&driver{p.board, p}).CloseClient(p.inspected.conn)
				p.node.ClientClosed(p.inspected.conn)
			}
			return len(s.broken) > 0
		})
		require.Equal(t, []string{ruleInspectionFailed}, s.broken)
		s.broken = nil
	})
}

func TestAnInspectionNeedsACLs(t *testing.T) {
	_, err := New(cluster.Spec{Nodes: 1, Config: map[string]string{"skipACL": "yes"}}, Options{Inspect: true})
	require.ErrorContains(t, err, "needs ACLs to be enforced")
}
