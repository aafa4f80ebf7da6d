package docker_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/rawclient"
)

func (r rig) arm(t *testing.T, trigger cluster.Trigger) (wait func() []int) {
	t.Helper()
	armed := must(r.Arm(t.Context(), trigger))(t)
	return func() []int {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		fired := must(armed.Wait(ctx))(t)
		require.NotEmpty(t, fired, "%+v never fired", trigger)
		return fired
	}
}

// probeEvents holds a profile to its server: a change of leader and a catch-up show the events that it maps.
func probeEvents(t *testing.T, r rig) {
	leader, others := r.settle(t)
	var waits []func() []int
	for _, event := range []cluster.Event{
		cluster.ElectionStarted, cluster.BecameLeader, cluster.BecameFollower, cluster.EpochAccepted,
		cluster.CatchUpStarted, cluster.EpochStored, cluster.Serving, cluster.LogWritten,
	} {
		waits = append(waits, r.arm(t, cluster.Trigger{Nodes: others, Event: event}))
	}
	did(t, r.Kill, leader)
	create(t, r.connect(t, others[0]))
	for _, wait := range waits {
		fired := wait()
		assert.Subset(t, others, fired)
		assert.Len(t, fired, 1, "without a reflex, only the first node counts")
	}

	// A trigger can be armed on a node that is down, and kills it on the spot.
	wait := r.arm(t, cluster.Trigger{Nodes: []int{leader}, Event: cluster.EpochStored, Reflex: cluster.KillNode})
	did(t, r.Start, leader)
	assert.Equal(t, []int{leader}, wait())
	assert.Equal(t, cluster.Down, r.Status(t.Context(), leader).Role)

	wait = r.arm(t, cluster.Trigger{Nodes: []int{leader}, Event: cluster.BecameFollower, Reflex: cluster.PauseNode})
	did(t, r.Start, leader)
	wait()
	did(t, r.Resume, leader)
	r.settle(t)
}

func probeDisarm(t *testing.T, r rig) {
	conn := r.connect(t, 1)
	armed := must(r.Arm(t.Context(), cluster.Trigger{Nodes: []int{1}, Event: cluster.LogWritten, Reflex: cluster.KillNode}))(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Empty(t, must(armed.Wait(ended))(t))
	create(t, conn)
	create(t, conn)

	_, err := r.Arm(t.Context(), cluster.Trigger{Nodes: []int{1}, Log: "("})
	assert.ErrorContains(t, err, "missing closing )")
}

// probeSyncTrigger kills a server between its sync and its answer.
func probeSyncTrigger(t *testing.T, r rig) {
	conn, path := r.connect(t, 1), newPath()
	wait := r.arm(t, cluster.Trigger{Nodes: []int{1}, Event: cluster.LogSynced, Reflex: cluster.KillNode})
	_, err := conn.Do(rawclient.Create(path, nil))
	require.Error(t, err)
	wait()
	must(r.LosePower(t.Context(), 1, cluster.DropUnsynced))(t)
	did(t, r.Start, 1)
	assert.True(t, exists(t, r.connect(t, 1), path))
}
