package sim

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zabd/streams"
	"github.com/zabotage/zabotage/store/disk"
	"github.com/zabotage/zabotage/zk"
)

// Each case has a sound leader claim more than it has.
func TestEachPromiseCanBreak(t *testing.T) {
	for name, c := range map[string]struct {
		rule  string
		claim func(w *promises, leader *process, epoch zk.Epoch)
	}{
		"a log that is not on disk": {ruleBrokenPromise, func(w *promises, leader *process, _ zk.Epoch) {
			w.requireStored(leader.machine, urgent, "acknowledged", stored{last: leader.node.LastLogged() + 1})
		}},
		"an epoch that is not on disk": {ruleBrokenPromise, func(w *promises, leader *process, epoch zk.Epoch) {
			w.requireStored(leader.machine, urgent, "promised", stored{accepted: epoch + 1})
		}},
		"an epoch ahead of its history": {ruleBrokenPromise, func(w *promises, leader *process, epoch zk.Epoch) {
			w.words[leader.config.ID].offers[0] = offer{epoch: epoch, end: leader.node.LastLogged() + 1}
			w.epochStored(leader)
		}},
		"a commit that nobody acknowledged": {ruleNoQuorum, func(w *promises, leader *process, _ zk.Epoch) { w.applied(leader, w.committed+1) }},
		"an epoch that nobody promised":     {ruleNoQuorum, func(w *promises, leader *process, epoch zk.Epoch) { w.beganToLead(leader, epoch+1) }},
		"a sync on earlier answers": {ruleNoQuorum, func(w *promises, leader *process, _ zk.Epoch) {
			w.barrier(leader, false)
			w.barrier(leader, true)
		}},
		"office without a commit": {ruleCommitForgotten, func(w *promises, leader *process, epoch zk.Epoch) {
			w.committed++
			w.beganToLead(leader, epoch+1)
		}},
		"learners without links": {ruleMiscounted, func(w *promises, leader *process, _ zk.Epoch) {
			board := leader.board
			leader.board = streams.NewBoard(streams.Options{})
			w.census(leader)
			leader.board = board
		}},
		"a frame that it did not count": {ruleMiscounted, func(w *promises, leader *process, _ zk.Epoch) {
			leader.chores.frames++
			w.census(leader)
			leader.chores.frames--
		}},
		"a silent connection": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			leader.chores.now += time.Hour
			w.census(leader)
		}},
		"a file left open": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			leader.chores.jobs, leader.filing.open = 0, 2
			w.census(leader)
		}},
		"no snapshot": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			leader.chores.jobs, leader.chores.unsaved.transactions = 0, int64(leader.config.SnapCount+1)
			w.census(leader)
		}},
		"a leftover": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			_, _ = leader.drive.fs.Create("/currentEpoch.tmp")
			w.checkLeftovers(leader)
		}},
		"a failed call to the disk": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			leader.chores.refused, leader.jobs, leader.chores.jobs = "sync", 0, 0
			w.checkDisk(leader)
		}},
		"files of the log that are not full": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			for range 2 {
				leader.filing.logEnd = 100
				w.beganLog(leader)
			}
		}},
		"kept files that are gone": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) { w.checkKept(leader) }},
		"a snapshot too soon":      {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) { w.reached(leader, server.MarkSnapshotStarted) }},
		"no heartbeat": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			leader.peers[leader.config.ID%3+1].spoke -= tick
			w.checkLinks(leader)
		}},
		"a commit sent twice": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			for range 2 {
				w.sent(leader, leader.config.ID%3+1, (&message{kind: commitKind}).frame())
			}
		}},
		"files kept for no reason": {ruleNeedlessUpset, func(w *promises, leader *process, _ zk.Epoch) {
			w.logged(leader, &logEntry{level: slog.LevelWarn, text: string(server.MarkFilesKept)})
		}},
		"a counter that is not spent": {ruleNeedlessUpset, func(w *promises, leader *process, _ zk.Epoch) { w.stepsDown(leader, server.MarkCounterWrap) }},
		"a hung disk": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			leader.chores.appendingSince, leader.chores.now = 1, time.Hour
			w.checkDisk(leader)
		}},
		"no purge": {ruleChoreNeglected, func(w *promises, leader *process, _ zk.Epoch) {
			for _, zxid := range []string{"1", "2"} {
				_, _ = leader.drive.fs.Create("/snapshot.00000000-000000010000000" + zxid)
			}
			leader.config.RetainSnapshots = 1
			w.checkPurge(leader)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, three, Options{}, func(s *story) {
				id := s.awaitRole(cluster.Leader, 0)
				c1 := s.connect(id)
				s.create(c1, "/a")
				require.NoError(t, c1.Sync(s.ctx, "/"))
				leader := s.machines[id-1].process
				s.await("the leader to be idle", func() bool { return !leader.inTurn })
				require.Empty(t, s.broken)
				c.claim(&s.promises, leader, leader.node.LastLogged().Epoch())
				require.Equal(t, []string{c.rule}, s.broken)
				s.broken = nil
			})
		})
	}
}

func TestADrillForgivesOnlyTheEndOfTheLog(t *testing.T) {
	sound := &contents{state: disk.State{CurrentEpoch: 2, Last: 2}, sums: map[zk.Zxid]uint32{1: 11, 2: 22}}
	short := &contents{state: disk.State{CurrentEpoch: 2, Last: 1}, sums: map[zk.Zxid]uint32{1: 11}}
	require.True(t, sound.agreesWith(sound, false))
	require.True(t, short.agreesWith(sound, true))
	require.False(t, short.agreesWith(sound, false))
	require.False(t, (&contents{state: sound.state, sums: map[zk.Zxid]uint32{1: 12, 2: 22}}).agreesWith(sound, true))
	require.False(t, (&contents{state: disk.State{CurrentEpoch: 1, Last: 2}, sums: sound.sums}).agreesWith(sound, true))
}
