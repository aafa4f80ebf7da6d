package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// busyLeader returns a maker of leaders that all hold one tree, with every kind of node.
func busyLeader(f *testing.F) func(testing.TB) *leader {
	l := newLeader(f, allFeatures)
	const quota = "/zookeeper/quota/a"
	l.must(create("/a"), createAs(zk.OpCreate, zk.Ephemeral, "/a/a"), createTTL("/a/b", 5), withACL(create("/b"), aliceOnly...),
		createAs(zk.OpCreateContainer, zk.Container, "/c"),
		create(quota), withData(create(quota+"/zookeeper_limits"), "byteHardLimit=9"), create(quota+"/zookeeper_stats"))
	snapshot := encode(f, l.Freeze())
	return func(t testing.TB) *leader {
		s, err := load(snapshot, allFeatures)
		require.NoError(t, err)
		return &leader{s, t, s.NewPending()}
	}
}

func requireSurvivesASnapshot(t *testing.T, s *store.Store) {
	loaded, err := load(encode(t, s.Freeze()), allFeatures)
	require.NoError(t, err)
	require.Equal(t, s.Checksum(), loaded.Checksum())
	require.Equal(t, s.Counts(), loaded.Counts())
}

// Whatever a client sends must give a transaction that applies, and a tree that loads.
func FuzzRequest(f *testing.F) {
	fresh, c := busyLeader(f), seeded(1)
	for range 60 {
		r := c.request(zk.OpCreate, zk.OpCreateTTL, zk.OpDelete, zk.OpSetData, zk.OpSetACL, zk.OpMulti, zk.OpGetACL, zk.OpCloseSession)
		f.Add(wire.AppendRequest(nil, 1, &r)[4:])
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		var r zk.Request
		if wire.DecodeRequest(frame, &r) != zk.OK {
			return
		}
		l := fresh(t)
		for _, caller := range []store.Caller{alice, super, anyone} {
			l.do(caller, r)
		}
		requireSurvivesASnapshot(t, l.Store)
	})
}

func FuzzTransaction(f *testing.F) {
	fresh, c := busyLeader(f), seeded(1)
	for range 60 {
		f.Add(c.proposal()(fresh(f).pending, 100))
	}
	f.Fuzz(func(t *testing.T, txn []byte) {
		if l := fresh(t); l.Apply(100, txn, &store.Result{}) == nil {
			requireSurvivesASnapshot(t, l.Store)
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	f.Add(encode(f, store.New(allFeatures).Freeze()))
	f.Add(encode(f, busyLeader(f)(f).Freeze()))
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		s, err := load(snapshot, allFeatures)
		if err != nil || s.Zxid() > 1<<62 {
			return
		}
		requireSurvivesASnapshot(t, s)
		(&leader{s, t, s.NewPending()}).churn(seeded(1), 30)
		requireSurvivesASnapshot(t, s)
	})
}
