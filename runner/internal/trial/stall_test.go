package trial

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
)

func TestStallIsBlamedOnTheServerUnlessItFallsSilentForLong(t *testing.T) {
	for name, test := range map[string]struct {
		silence   time.Duration // in every ten seconds
		simulated bool
		blamed    bool
	}{
		"always answers":         {blamed: true},
		"drops a question":       {silence: 100 * time.Millisecond, blamed: true},
		"starved":                {silence: 3 * time.Second},
		"never answers":          {silence: 10 * time.Second},
		"silent in a simulation": {silence: 10 * time.Second, simulated: true, blamed: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, blamed := stall{patience: time.Minute, simulated: test.simulated}, false
			for now := time.Duration(0); now < 3*time.Minute && !blamed; now += 100 * time.Millisecond {
				role := cluster.Looking
				if now%(10*time.Second) < test.silence {
					role = cluster.Unreachable
				}
				blamed = s.tooLong(now, 1, survey{{Role: cluster.Leader}, {Role: role}})
			}
			require.Equal(t, test.blamed, blamed)
		})
	}
}
