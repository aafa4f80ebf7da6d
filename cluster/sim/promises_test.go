package sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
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
