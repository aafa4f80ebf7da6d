package trial

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStandstillCountsOnlyTimeInWhichTheMachineRan(t *testing.T) {
	for name, test := range map[string]struct {
		frozen time.Duration // in every ten seconds
		want   time.Duration
	}{
		"never stalls":    {0, time.Minute},
		"stalls a little": {time.Second, 54 * time.Second},
		"freezes":         {6 * time.Second, 4 * time.Second},
		"never runs":      {10 * time.Second, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var now, ran, length time.Duration
			s := standstill{now: func() time.Duration { return now }, ran: func() time.Duration { return ran }}
			for now < time.Minute {
				if now%(10*time.Second) >= test.frozen {
					ran += time.Second
				}
				now += time.Second
				length = s.length(0)
			}
			require.Equal(t, test.want, length)
			require.Zero(t, s.length(1), "progress")
		})
	}
}
