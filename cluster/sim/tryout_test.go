package sim

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
)

// tryOne follows a run that never began with the plot of that name, after alter has had its say.
func tryOne(t *testing.T, name string, seed uint64, alter func(*tryout, *plot)) *story {
	t.Helper()
	s := &story{t: t}
	var err error
	s.Cluster, err = New(cluster.Spec{Nodes: 1, Seed: seed, Monitor: s}, Options{})
	require.NoError(t, err)
	tried := &tryout{dice: s.inspector}
	plots := tried.plots()
	p := plots[slices.IndexFunc(plots, func(p plot) bool { return p.name == name })]
	alter(tried, &p)
	require.NoError(t, tried.follow(t.Context(), s.Cluster, p))
	return s
}

func TestASoundServerPassesEveryTryout(t *testing.T) {
	for _, p := range new(tryout).plots() {
		t.Run(p.name, func(t *testing.T) {
			for seed := range uint64(12) {
				var tried *tryout
				s := tryOne(t, p.name, seed, func(t *tryout, _ *plot) { tried = t })
				require.Empty(t, s.broken, "seed %d: %s", seed, tried.message)
			}
		})
	}
}

// Each of these servers is set up otherwise than its plot believes.
func TestATryoutThatGoesWrongIsTheRunsViolation(t *testing.T) {
	unprepared := func(_ *tryout, p *plot) { p.prepare = nil }
	for name, alter := range map[string]func(*tryout, *plot){
		"a long catch-up": unprepared, "a missed handover": unprepared, "short sessions": unprepared,
		"other settings": func(t *tryout, p *plot) {
			p.play = func() {
				t.configure(func(c *server.Config) { c.RequiredSchemes = []string{"x509"} })
				t.trySettings()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := tryOne(t, name, 1, alter)
			require.Equal(t, []string{ruleInspectionFailed}, s.broken)
			lines, err := s.Logs(t.Context(), 1)
			require.NoError(t, err)
			require.Contains(t, lines[0].Text, "[tryout, node 1")
		})
	}
}

func TestATryoutExcusesOnlyTheDeathsThatItCallsFor(t *testing.T) {
	s := tryOne(t, "lost epoch files", 1, func(t *tryout, p *plot) {
		p.play = func() {
			t.returnWithoutEpochs()
			for _, m := range t.machines {
				if m.process != nil {
					m.process.exit("for no reason")
				}
			}
		}
	})
	require.Equal(t, []string{"server-died"}, s.broken)
}
