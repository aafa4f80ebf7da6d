package zab

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/zk"
)

// Servers of different versions compare these, and snapshots hold them.
func TestChecksumsNeverChange(t *testing.T) {
	var l Lineage
	l.Add(zk.Proposal{Zxid: zk.MakeZxid(1, 1), Payload: []byte("a")})
	l.Add(zk.Proposal{Zxid: zk.MakeZxid(2, 1), Payload: []byte("b")})
	l.Add(zk.Proposal{Zxid: zk.MakeZxid(2, 2), Payload: []byte("c")})
	require.Equal(t, [3]uint64{0xef279a764f672e88, 0xb1edc70ca7ed2a56, 0x689856727a008278}, [3]uint64{l.Identity(), l.end().opening, l.end().sum})
}

// grow adds proposals that no other history has, starting in a new epoch as a restarted ensemble does.
func grow(rng *rand.Rand, history []zk.Proposal) []zk.Proposal {
	var last zk.Zxid
	if history = slices.Clone(history); len(history) > 0 {
		last = history[len(history)-1].Zxid
	}
	for i := range rng.IntN(8) {
		if last++; i == 0 || rng.IntN(4) == 0 {
			last = zk.MakeZxid(last.Epoch()+1+zk.Epoch(rng.IntN(2)), 1)
		}
		history = append(history, zk.Proposal{Zxid: last, Payload: appendWords(nil, rng.Uint64())})
	}
	return history
}

func TestMatchFindsExactlyThePrefixesHoweverLittleLogIsKept(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		trunk := grow(rng, nil)
		ours, theirs := grow(rng, trunk[:rng.IntN(len(trunk)+1)]), grow(rng, trunk[:rng.IntN(len(trunk)+1)])
		var log recentLog
		for _, proposal := range ours {
			log.add(proposal)
		}
		for range rng.IntN(len(ours) + 1) {
			log.dropFirst()
		}
		var stored Lineage
		base, rest := log.lineageAt(log.base), log.proposals
		require.NoError(t, stored.UnmarshalBinary(base.encode(nil)))
		log.reset(log.base, stored)
		for _, proposal := range rest {
			log.add(proposal)
		}

		var other Lineage
		for i, proposal := range theirs {
			other.Add(proposal)
			isPrefix := i < len(ours) && string(ours[i].Payload) == string(proposal.Payload)
			require.Equal(t, isPrefix, log.match(other.end()) == same)
			require.NotEqual(t, unknown, log.match(other.end()))
		}
	}
}

func TestStoredLineageForgetsItsOldestEpochsAndKeepsItsIdentity(t *testing.T) {
	var whole Lineage
	for epoch := range zk.Epoch(keptEpochs + 1) {
		whole.Add(zk.Proposal{Zxid: zk.MakeZxid(epoch+1, 1)})
	}
	var log recentLog
	log.reset(whole.end().zxid, whole)
	require.Equal(t, []match{unknown, same}, []match{log.match(whole.ends[0]), log.match(whole.ends[1])})
	require.Equal(t, whole.Identity(), log.lineage.Identity())
}
