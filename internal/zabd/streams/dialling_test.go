package streams_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/streams"
)

func TestEveryPairIsDialledAndEveryDialAdmitted(t *testing.T) {
	for _, reconfig := range []bool{false, true} {
		low, high := &server.Config{ID: 1, Reconfig: reconfig}, &server.Config{ID: 2, Reconfig: reconfig}
		require.True(t, streams.Dials(high, low.ID))
		require.NoError(t, streams.Admit(low, high.ID, true, 0))
		require.Equal(t, reconfig, streams.Dials(low, high.ID))
		require.Equal(t, reconfig, streams.Admit(high, low.ID, true, 0) == nil)
		require.Equal(t, reconfig, streams.Admit(low, 9, false, 0) == nil, "a stranger may be about to join")
		require.Error(t, streams.Admit(low, low.ID, true, 0))
	}
}

func TestPausesDoubleUpToTheLongestUntilALinkIsMade(t *testing.T) {
	pauses := streams.NewPauses(&server.Config{ID: 2}, 1)
	var rests []time.Duration
	for range 7 {
		rests = append(rests, pauses.Next()/time.Millisecond)
	}
	require.Equal(t, []time.Duration{5, 10, 20, 40, 80, 100, 100}, rests)
	pauses.Linked()
	require.Equal(t, 5*time.Millisecond, pauses.Next())
}
