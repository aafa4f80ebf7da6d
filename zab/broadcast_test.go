package zab

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

func TestNothingCommitsUntilAQuorumHasItOnDisk(t *testing.T) {
	e := running(t, 3)
	e.member(1).diskHeld, e.member(2).diskHeld = true, true
	e.propose(3, "a")
	e.requireApplied("", 1, 2, 3)
	e.member(1).diskHeld = false
	e.settle()
	e.requireApplied("a", 1, 3)
	e.requireApplied("", 2)
}

func TestLoneServerWaitsForItsDisk(t *testing.T) {
	e := running(t, 1)
	e.member(1).diskHeld = true
	e.propose(1, "a")
	e.requireApplied("", 1)
	e.member(1).diskHeld = false
	e.settle()
	e.requireApplied("a", 1)
}

func TestDeposedLeaderCannotConfirm(t *testing.T) {
	e := running(t, 3)
	leader := e.member(3).node
	first := leader.Confirm()
	e.settle()
	require.Equal(t, first, leader.Confirmed())

	e.stall(3, 1)
	e.stall(3, 2)
	e.member(1).node.LinkDown(3)
	e.member(2).node.LinkDown(3)
	second := leader.Confirm()
	e.settle()
	require.Equal(t, []int{2, 2, 3}, e.leaders())
	require.Less(t, leader.Confirmed(), second)
}

func TestSlowFollowerIsSentOnlyAWindowAndThenDismissed(t *testing.T) {
	e := running(t, 3, func(c *Config) { c.ChunkBytes = 13 })
	slow := e.member(1)
	slow.diskHeld = true
	e.propose(3, slices.Repeat([]string{"x"}, 50)...)
	require.Len(t, slow.queue, windowChunks)
	e.wait(700 * time.Millisecond)
	require.Equal(t, []int{0, 3, 3}, e.leaders())
	slow.diskHeld = false
	e.wait(100 * time.Millisecond)
	require.Len(t, slow.applied, 50)
}

func TestProposalAfterAHoleDropsTheLink(t *testing.T) {
	e := running(t, 3)
	e.propose(3, "a")
	follower := e.member(1)
	follower.node.Receive(3, &Message{
		kind: kindPropose, attempt: follower.node.attempts, zxid: zk.MakeZxid(1, 1),
		proposals: []zk.Proposal{{Zxid: zk.MakeZxid(1, 3)}},
	})
	require.Contains(t, follower.story, "disconnect")
	require.Empty(t, follower.queue)
}

func TestDamagedMessageIsRefused(t *testing.T) {
	encoded := (&Message{kind: kindPropose, proposals: []zk.Proposal{{Zxid: 1, Payload: []byte("a")}}}).Encode(nil)
	require.NoError(t, new(Message).Decode(encoded))
	for i := range encoded {
		damaged := slices.Clone(encoded)
		damaged[i] ^= 1
		require.Error(t, new(Message).Decode(damaged))
		require.Error(t, new(Message).Decode(encoded[:i]))
	}
}

// FuzzPeerMessage mends the checksum, and hands what decodes to a leader and a follower part-way through an election.
func FuzzPeerMessage(f *testing.F) {
	for k := kindStatus; k < kindCount; k++ {
		m := Message{kind: k, attempt: 1, epoch: 1, proposals: []zk.Proposal{{Zxid: zk.MakeZxid(1, 1), Payload: []byte("a")}}}
		encoded := m.Encode(nil)
		f.Add(encoded[:len(encoded)-crc32.Size], uint8(k)*2)
	}
	f.Fuzz(func(t *testing.T, body []byte, steps uint8) {
		var m, again Message
		if m.Decode(binary.BigEndian.AppendUint32(slices.Clone(body), crc32.Checksum(body, castagnoli))) != nil {
			return
		}
		require.NoError(t, again.Decode(m.Encode(nil)))
		require.Equal(t, m, again)

		e := newEnsemble(t, 3, 0)
		e.start(1, 3)
		for range steps % 48 {
			e.step()
		}
		e.member(1).node.Receive(3, &m)
		e.member(3).node.Receive(1, &m)
		e.member(1).node.Flush()
		e.member(3).node.Flush()
	})
}
