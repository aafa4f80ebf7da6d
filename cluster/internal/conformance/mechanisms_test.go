package conformance

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
)

func TestAnEnsemble(t *testing.T) {
	inEveryWorld(t, cluster.Spec{Nodes: 3, Needs: []cluster.Mechanism{
		cluster.PacketFilter, cluster.PacketDelay, cluster.ConnectionCut, cluster.DiskControl, cluster.Triggers,
	}},
		clause{"processes say whether they changed", processesSayWhetherTheyChanged},
		clause{"a drop holds writes until it is healed", aDropHoldsWrites},
		clause{"a delay slows writes", aDelaySlowsWrites},
		clause{"every event shows", everyEventShows},
		clause{"log-truncated follows the cut", logTruncatedFollowsTheCut},
	)
}

func TestALoneServer(t *testing.T) {
	inEveryWorld(t, cluster.Spec{Nodes: 1, Needs: []cluster.Mechanism{cluster.ClockControl, cluster.ConnectionCut, cluster.DiskControl, cluster.Triggers}},
		clause{"the server makes its claims", func(s *scene) { require.Contains(s, s.Server().Claims, history.StrictSync) }},
		clause{"a cut ends a request", aCutEndsARequest},
		clause{"a skew outlives a restart", aSkewOutlivesARestart},
		clause{"one occurrence fires the oldest trigger", oneOccurrenceFiresTheOldestTrigger},
		clause{"only power loss takes an unsynced write", onlyPowerLossTakesAnUnsyncedWrite},
		clause{"a full disk stops the server", aFullDiskStopsTheServer},
		clause{"corruption falls on its place", corruptionFallsOnItsPlace},
	)
}

func processesSayWhetherTheyChanged(s *scene) {
	leader, _ := s.settle()
	path, epoch := s.write(s.connect(leader)), s.Status(s.ctx, leader).Epoch
	require.False(s, s.changes(s.Start, leader))
	require.False(s, s.changes(s.Resume, leader))
	s.do(s.Pause, leader)
	require.False(s, s.changes(s.Pause, leader))
	require.Equal(s, cluster.Unreachable, s.role(leader))
	s.do(s.Resume, leader)

	for _, end := range []func(context.Context, int) (bool, error){s.Kill, s.Stop} {
		s.do(end, leader)
		require.Equal(s, cluster.Down, s.role(leader))
		require.False(s, s.changes(end, leader))
		require.False(s, s.changes(s.Pause, leader))
		s.settle(leader)
		s.do(s.Start, leader)
		s.settle()
	}
	require.Greater(s, s.Status(s.ctx, leader).Epoch, epoch)
	require.True(s, s.has(leader, path))
	_, err := s.Kill(s.ctx, 4)
	require.Error(s, err)
}

func aDropHoldsWrites(s *scene) {
	leader, others := s.settle()
	c := s.connect(leader)
	link := cluster.Link{Routes: between(leader, others...), Drop: true}
	first, second := must(s.Impair(s.ctx, link))(s), must(s.Impair(s.ctx, link))(s)
	must(first(s.ctx))(s)
	write := s.beginWrite(c)
	briefly, cancel := s.Scheduler().WithTimeout(s.ctx, 300*time.Millisecond)
	defer cancel()
	_, err := write.Wait(briefly)
	require.ErrorIs(s, err, context.DeadlineExceeded, "healing one impairment leaves the other")
	require.Positive(s, must(second(s.ctx))(s))
	s.write(c)
}

const delay = 100 * time.Millisecond

func aDelaySlowsWrites(s *scene) {
	leader, others := s.settle()
	c := s.connect(leader)
	heal := must(s.Impair(s.ctx, cluster.Link{Routes: between(leader, others...), Delay: delay}))(s)
	require.GreaterOrEqual(s, s.timeToWrite(c), 2*delay)
	require.Positive(s, must(heal(s.ctx))(s))
	s.await("a quick write", func() bool { return s.timeToWrite(c) < delay })
}

func aCutEndsARequest(s *scene) {
	c := s.connect(1)
	must(s.SetDisk(s.ctx, 1, cluster.DiskTrouble{SyncDelay: time.Minute}))(s)
	write := s.beginWrite(c)
	s.awaitSlowSync()
	require.Equal(s, 1, must(s.Cut(s.ctx, between(1, cluster.Clients)))(s))
	_, err := write.Wait(s.ctx)
	require.Error(s, err)
	must(s.SetDisk(s.ctx, 1, cluster.DiskTrouble{}))(s)
}

func (s *scene) awaitSlowSync() {
	s.await("a sync", func() bool { return must(s.SetDisk(s.ctx, 1, cluster.DiskTrouble{SyncDelay: time.Minute}))(s) > 0 })
}

func aSkewOutlivesARestart(s *scene) {
	require.NoError(s, s.SetClock(s.ctx, 1, cluster.Skew{Offset: -time.Hour}))
	s.do(s.Kill, 1)
	_, seen := s.MeasureClock(s.ctx, 1)
	require.False(s, seen)
	s.do(s.Start, 1)
	for _, offset := range []time.Duration{-time.Hour, 0} {
		s.await("the clock to show its skew", func() bool {
			measured, seen := s.MeasureClock(s.ctx, 1)
			return seen && measured == offset
		})
		require.NoError(s, s.SetClock(s.ctx, 1, cluster.Skew{}))
	}
}

func onlyPowerLossTakesAnUnsyncedWrite(s *scene) {
	for _, losePower := range []bool{false, true} {
		c := s.connect(1)
		synced := s.write(c)
		must(s.SetDisk(s.ctx, 1, cluster.DiskTrouble{SyncDelay: time.Minute}))(s)
		unsynced := synced + "-next"
		c.Send(client.CreateRequest(unsynced, nil, client.CreateOptions{}), nil)
		s.awaitSlowSync()
		s.do(s.Kill, 1)
		if losePower {
			require.Positive(s, must(s.LosePower(s.ctx, 1, cluster.DropUnsynced))(s))
		}
		must(s.SetDisk(s.ctx, 1, cluster.DiskTrouble{}))(s)
		s.do(s.Start, 1)
		require.True(s, s.has(1, synced))
		require.Equal(s, !losePower, s.has(1, unsynced))
	}
}

func aFullDiskStopsTheServer(s *scene) {
	c := s.connect(1)
	must(s.SetDisk(s.ctx, 1, cluster.DiskTrouble{Full: true}))(s)
	s.beginWrite(c)
	require.Contains(s, s.awaitExit(), "no space left on device")
	require.Positive(s, must(s.SetDisk(s.ctx, 1, cluster.DiskTrouble{}))(s))
	s.do(s.Start, 1)
}

func corruptionFallsOnItsPlace(s *scene) {
	_, err := s.Wipe(s.ctx, 1)
	require.ErrorContains(s, err, "must be down")
	wipe := func() {
		s.changes(s.Kill, 1)
		require.Positive(s, must(s.Wipe(s.ctx, 1))(s))
		require.Empty(s, must(s.Corrupt(s.ctx, 1, cluster.Corruption{}))(s), "there is nothing to damage")
		s.do(s.Start, 1)
	}
	wipe()
	c := s.connect(1)
	for range 20 {
		s.write(c)
	}
	require.NoError(s, c.Close(s.ctx))
	s.do(s.Kill, 1)
	require.Regexp(s, `^cut log\.\S+ from \d+ bytes to 900$`, must(s.Corrupt(s.ctx, 1, cluster.Corruption{Truncate: true, Seed: 900}))(s))
	require.Regexp(s, `^flipped bit 0 of byte 200 in log\.`, must(s.Corrupt(s.ctx, 1, cluster.Corruption{Seed: 200}))(s))
	s.do(s.Start, 1)
	require.Contains(s, s.awaitExit(), "log.")
	wipe()
}
