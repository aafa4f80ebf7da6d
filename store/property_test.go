package store_test

import (
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// chooser makes a test's random choices.
type chooser struct{ *rand.Rand }

func seeded(seed uint64) chooser { return chooser{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](c chooser, from ...T) T { return from[c.IntN(len(from))] }

func (c chooser) path() string {
	if c.IntN(12) == 0 {
		return pick(c, "", "/", "a", "/a/", "//a", "/a/\x00", "/zookeeper", "/zookeeper/config", "/0000000003",
			"/zookeeper/quota/a", "/zookeeper/quota/a/zookeeper_limits", "/zookeeper/quota/a/zookeeper_stats")
	}
	path := ""
	for range pick(c, 1, 1, 2, 2, 3) {
		path += pick(c, "/a", "/b", "/c")
	}
	return path
}

func (c chooser) request(ops ...zk.Op) zk.Request {
	r := zk.Request{
		Op: pick(c, ops...), Path: c.path(), Version: pick[int32](c, -1, -1, -1, 0, 1), TTL: pick[int64](c, 0, 5, 50),
		Data: pick(c, nil, []byte{}, []byte("x"), []byte("count=1,bytes=2")),
		Mode: pick[zk.CreateMode](c, 0, 0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 6),
		ACL:  pick(c, zk.OpenACL(), zk.OpenACL(), zk.OpenACL(), aliceOnly, []zk.ACL{{Perms: zk.PermAll, Scheme: "auth"}}),
	}
	if r.Op == zk.OpMulti {
		for range c.IntN(4) {
			r.Ops = append(r.Ops, c.request(zk.OpCreate, zk.OpCreate2, zk.OpDelete, zk.OpDelete, zk.OpSetData, zk.OpCheck))
		}
	}
	return r
}

// proposal prepares the same transaction on any leader, or returns nil if there is none.
type proposal func(p *store.Pending, zxid zk.Zxid) []byte

func (c chooser) proposal() proposal {
	caller := pick(c, anyone, alice, super)
	caller.Session = pick[zk.SessionID](c, 1, 2, 3)
	r := c.request(zk.OpCreate, zk.OpCreate, zk.OpCreate2, zk.OpCreateContainer, zk.OpCreateTTL,
		zk.OpDelete, zk.OpDelete, zk.OpDelete, zk.OpSetData, zk.OpSetACL, zk.OpMulti, zk.OpMulti)
	switch choice := c.IntN(40); {
	case choice == 0:
		r.Op = zk.OpCloseSession
	case choice < 6:
		return func(p *store.Pending, zxid zk.Zxid) []byte {
			return p.OpenSession(nil, zxid, store.Session{ID: caller.Session, Timeout: time.Duration(zxid)})
		}
	case choice < 10:
		return func(p *store.Pending, zxid zk.Zxid) []byte {
			txn, _ := p.Reap(nil, zxid, int64(zxid), r.Path)
			return txn
		}
	}
	return func(p *store.Pending, zxid zk.Zxid) []byte { return p.Prepare(nil, zxid, int64(zxid), caller, &r) }
}

func (l *leader) churn(c chooser, proposals int) {
	for range proposals {
		if txn := c.proposal()(l.pending, l.Zxid()+1); txn != nil {
			l.apply(txn)
		}
	}
}

// A leader with proposals in flight must decide as one that has applied them all.
func TestOverlayAgreesWithTheAppliedTree(t *testing.T) {
	outcomes := map[zk.Code]int{}
	for seed := range uint64(60) {
		c, options := seeded(seed), store.Options{ExtendedTypes: true}
		ahead, behind := newLeader(t, options), newLeader(t, options)
		var inFlight [][]byte
		for range 1000 {
			propose, zxid := c.proposal(), ahead.Zxid()+1
			txn := propose(ahead.NewPending(), zxid)
			require.Equal(t, txn, propose(behind.pending, zxid), "seed %d, zxid %v", seed, zxid)
			if txn != nil {
				outcomes[ahead.apply(txn).Reply.Err]++
				inFlight = append(inFlight, txn)
			}
			for len(inFlight) > c.IntN(2+int(seed)*3) {
				behind.apply(inFlight[0])
				inFlight = inFlight[1:]
			}
		}
		for _, txn := range inFlight {
			behind.apply(txn)
		}
		require.Equal(t, encode(t, ahead.Freeze()), encode(t, behind.Freeze()), "seed %d", seed)
		require.Zero(t, behind.pending.Size(), "seed %d: the overlay keeps nothing that is applied", seed)
	}
	for _, code := range []zk.Code{
		zk.OK, zk.ErrNoNode, zk.ErrNoAuth, zk.ErrBadVersion, zk.ErrNodeExists, zk.ErrNotEmpty,
		zk.ErrNoChildrenForEphemerals, zk.ErrSessionExpired, zk.ErrInvalidACL, zk.ErrBadArguments,
	} {
		assert.Greater(t, outcomes[code], 100, "%v is too rare for the test to mean much", code)
	}
}

func TestViewsStayFrozenUnderWrites(t *testing.T) {
	l, c := newLeader(t, allFeatures), seeded(1)
	var readers sync.WaitGroup
	for range 30 {
		l.churn(c, 300)
		view, want := l.Freeze(), encode(t, l.Freeze())
		l.Checksum()
		readers.Go(func() {
			got, err := io.ReadAll(view.Reader())
			assert.NoError(t, err)
			assert.Equal(t, want, got, "read during writes")
		})
		defer func() { assert.Equal(t, want, encode(t, view), "read after writes") }()
	}
	readers.Wait()
	assert.Greater(t, l.Counts().Nodes, 100, "the tree must span pages")
}

func TestALoadedStoreCarriesOnAsTheOriginal(t *testing.T) {
	for seed := range uint64(30) {
		l, c := newLeader(t, allFeatures), seeded(seed)
		l.Checksum() // from here on the original's is incremental
		l.churn(c, 600)
		loader := store.NewLoader(allFeatures)
		for piece := range slices.Chunk(encode(t, l.Freeze()), 1+int(seed*seed)) {
			_, err := loader.Write(piece)
			require.NoError(t, err)
		}
		loaded, err := loader.Finish()
		require.NoError(t, err)
		twin := &leader{loaded, t, loaded.NewPending()}
		for round := range uint64(5) {
			require.Equal(t, l.Checksum(), twin.Checksum(), "seed %d", seed)
			require.Equal(t, l.Counts(), twin.Counts())
			require.Equal(t, l.pending.Reapable(1e9), twin.pending.Reapable(1e9))
			require.Equal(t, encode(t, l.Freeze()), encode(t, twin.Freeze()))
			require.Equal(t, l.ACLUsers(), twin.ACLUsers())
			l.churn(seeded(round), 100)
			twin.churn(seeded(round), 100)
		}
	}
}

func TestChecksumChangesWithTheState(t *testing.T) {
	l, c := newLeader(t, allFeatures), seeded(2)
	for range 3000 {
		before := l.Checksum()
		if txn := c.proposal()(l.pending, l.Zxid()+1); txn != nil {
			r := l.apply(txn)
			changed := len(r.Changes) > 0 || r.Opened || r.Closed || r.Reply.Op == zk.OpSetACL && r.Reply.Err == zk.OK
			require.Equal(t, changed, l.Checksum() != before, "%+v", r)
		}
	}
}

func TestLoaderRefusesASnapshotOfTheWrongLength(t *testing.T) {
	l := newLeader(t, allFeatures)
	l.churn(seeded(3), 100)
	snapshot := encode(t, l.Freeze())
	for length := range snapshot {
		_, err := load(snapshot[:length], allFeatures)
		require.ErrorContains(t, err, "ends early")
	}
	_, err := load(append(snapshot, snapshot...), allFeatures)
	assert.ErrorContains(t, err, "follows the last node")
}
