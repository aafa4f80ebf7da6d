package store_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

func TestSystemNodes(t *testing.T) {
	l := newLeader(t, store.Options{Config: "version=0"})
	assert.Equal(t, zk.Stat{Cversion: -1, NumChildren: 1}, l.must(on(zk.OpExists, "/")).Stat)
	assert.Equal(t, zk.Stat{Cversion: -2, NumChildren: 2}, l.must(on(zk.OpExists, "/zookeeper")).Stat)
	config := l.must(on(zk.OpGetData, "/zookeeper/config"))
	assert.Equal(t, "version=0", string(config.Data))
	assert.Equal(t, zk.Stat{Version: -1, Aversion: -1, DataLength: 9}, config.Stat)
	assert.Equal(t, zk.ErrNoAuth, l.do(alice, setData("/zookeeper/config", "")).Err)
	assert.Equal(t, zk.ErrBadArguments, l.do(super, setData("/zookeeper/config", "")).Err)

	same := newLeader(t, store.Options{Config: "another"})
	assert.Equal(t, newLeader(t, store.Options{}).Checksum(), same.Checksum(), "the configuration is not replicated")
}

func TestStat(t *testing.T) {
	l := newLeader(t, store.Options{})
	l.must(create("/p"), setData("/p", "abc"), create("/p/a"), create("/p/b"), on(zk.OpDelete, "/p/a"))
	assert.Equal(t, zk.Stat{
		Czxid: 4, Ctime: 4000, Mzxid: 5, Mtime: 5000, Pzxid: 8,
		Version: 1, Cversion: 3, Aversion: 1, DataLength: 3, NumChildren: 1,
	}, l.must(withACL(on(zk.OpSetACL, "/p"), aliceOnly...)).Stat)
	assert.Equal(t, store.Counts{Nodes: 6, Sessions: 3, DataBytes: 44 + int64(len("/p"+"abc"+"/p/b"))}, l.Counts())
}

func TestNullDataIsNotEmptyData(t *testing.T) {
	l := newLeader(t, store.Options{})
	assert.Nil(t, l.must(create("/n"), on(zk.OpGetData, "/n")).Data)
	assert.Equal(t, []byte{}, l.must(setData("/n", ""), on(zk.OpGetData, "/n")).Data)
}

func TestSequentialNamesCountOnlyCreates(t *testing.T) {
	l := newLeader(t, store.Options{})
	sequential := createAs(zk.OpCreate, zk.PersistentSequential, "/p/")
	l.must(create("/p"), create("/p/a"), on(zk.OpDelete, "/p/a"))
	assert.Equal(t, "/p/0000000001", l.must(sequential).Path)
	l.must(create("/p/0000000003"))
	assert.Equal(t, zk.ErrNodeExists, l.do(alice, sequential).Err)
	assert.Equal(t, zk.ErrNodeExists, l.do(alice, sequential).Err, "a clash does not advance the count")
}

func TestCloseRemovesEphemeralsUnderOneZxid(t *testing.T) {
	l := newLeader(t, store.Options{})
	l.must(withACL(create("/p"), aliceOnly...), createAs(zk.OpCreate, zk.Ephemeral, "/p/b"))
	assert.Equal(t, alice.Session, l.must(createAs(zk.OpCreate2, zk.Ephemeral, "/a")).Stat.EphemeralOwner)
	require.Equal(t, zk.OK, l.do(anyone, createAs(zk.OpCreate, zk.Ephemeral, "/other")).Err)
	assert.Equal(t, []string{"/p/b"}, l.must(on(zk.OpGetEphemerals, "/p")).Children)

	result := l.write(alice, zk.Request{Op: zk.OpCloseSession})
	assert.True(t, result.Closed)
	assert.Equal(t, []store.Change{
		{Type: zk.NodeDeleted, Path: "/a", ACL: zk.OpenACL()}, {Type: zk.NodeChildrenChanged, Path: "/", ACL: zk.OpenACL()},
		{Type: zk.NodeDeleted, Path: "/p/b", ACL: zk.OpenACL()}, {Type: zk.NodeChildrenChanged, Path: "/p", ACL: aliceOnly},
	}, result.Changes)
	stat, _ := l.Stat("/p")
	assert.Equal(t, l.Zxid(), stat.Pzxid)
	assert.Equal(t, 1, l.Counts().Ephemerals)
	assert.Equal(t, zk.ErrSessionExpired, l.do(alice, create("/late")).Err)
}

func TestOpeningALiveSessionChangesItsTimeout(t *testing.T) {
	l := newLeader(t, store.Options{})
	l.must(createAs(zk.OpCreate, zk.Ephemeral, "/e"))
	renewed := store.Session{ID: alice.Session, Timeout: time.Minute}
	assert.True(t, l.apply(l.pending.OpenSession(nil, l.Zxid()+1, renewed)).Opened)
	assert.Equal(t, renewed, l.Sessions()[1])
	assert.Equal(t, []string{"/e"}, l.Ephemerals(alice.Session))
}

func TestMulti(t *testing.T) {
	l := newLeader(t, allFeatures)
	failed := l.write(alice, multi(create("/a"), withVersion(on(zk.OpCheck, "/a"), 1), create("/b")))
	assert.Equal(t, zk.Reply{Op: zk.OpMulti, Zxid: 4, Results: []zk.Reply{
		{Op: zk.OpError}, {Op: zk.OpError, Err: zk.ErrBadVersion}, {Op: zk.OpError, Err: zk.ErrRuntimeInconsistency},
	}}, failed.Reply)
	assert.Empty(t, failed.Changes)

	fresh := zk.Stat{Czxid: 5, Mzxid: 5, Pzxid: 5, Ctime: 5000, Mtime: 5000}
	changed := fresh
	changed.Version, changed.DataLength = 1, 1
	assert.Equal(t, []zk.Reply{
		{Op: zk.OpCreate, Path: "/a"}, {Op: zk.OpSetData, Stat: changed}, {Op: zk.OpCheck}, {Op: zk.OpDelete},
		{Op: zk.OpCreate2, Path: "/b", Stat: fresh}, {Op: zk.OpCreate2, Path: "/c", Stat: fresh}, {Op: zk.OpCreate2, Path: "/d", Stat: fresh},
	}, l.must(multi(
		create("/a"), setData("/a", "x"), withVersion(on(zk.OpCheck, "/a"), 1), on(zk.OpDelete, "/a"),
		createAs(zk.OpCreate2, zk.Persistent, "/b"), createAs(zk.OpCreate, zk.Container, "/c"), createAs(zk.OpCreateContainer, zk.Persistent, "/d"),
	)).Results)
}

func TestMultiRead(t *testing.T) {
	l := newLeader(t, store.Options{})
	l.must(withData(create("/big"), strings.Repeat("x", 1<<20)))
	read := zk.Request{Op: zk.OpMultiRead, Ops: []zk.Request{on(zk.OpGetData, "/missing"), on(zk.OpGetChildren, "/")}}
	assert.Equal(t, []zk.Reply{
		{Op: zk.OpError, Err: zk.ErrNoNode}, {Op: zk.OpGetChildren, Children: []string{"big", "zookeeper"}},
	}, l.must(read).Results)
	for range 33 {
		read.Ops = append(read.Ops, on(zk.OpGetData, "/big"))
	}
	assert.Equal(t, zk.ErrBadArguments, l.do(alice, read).Err)
}

func TestReaping(t *testing.T) {
	l := newLeader(t, allFeatures)
	l.must(createTTL("/ttl", 500), createTTL("/parent", 500), create("/parent/child"))
	l.must(createAs(zk.OpCreateContainer, zk.Container, "/unused"), createAs(zk.OpCreate, zk.Container, "/plain"))
	l.must(createAs(zk.OpCreateContainer, zk.Persistent, "/used"))
	l.must(create("/used/c"), on(zk.OpDelete, "/used/c"), create("/plain/c"), on(zk.OpDelete, "/plain/c"))
	assert.Equal(t, []string{"/used"}, l.pending.Reapable(4500))
	assert.Equal(t, []string{"/ttl", "/used"}, l.pending.Reapable(1e9))

	txn, ok := l.pending.Reap(nil, l.Zxid()+1, 1e9, "/ttl")
	require.True(t, ok)
	assert.Equal(t, zk.NodeDeleted, l.apply(txn).Changes[0].Type)

	revive := create("/used/again")
	l.pending.Prepare(nil, l.Zxid()+1, 0, alice, &revive)
	_, ok = l.pending.Reap(nil, l.Zxid()+2, 1e9, "/used")
	assert.False(t, ok, "a child is on its way")
}

func TestQuota(t *testing.T) {
	for _, enforce := range []bool{true, false} {
		l := newLeader(t, store.Options{EnforceQuota: enforce})
		const quota = "/zookeeper/quota/p"
		l.must(withData(create("/p"), "ab"), create(quota), create(quota+"/zookeeper_stats"),
			withData(create(quota+"/zookeeper_limits"), "count=-1,bytes=-1=;byteHardLimit=5;countHardLimit=2"))
		usage := l.must(withData(create("/p/a"), "cde"), on(zk.OpGetData, quota+"/zookeeper_stats"))
		assert.Equal(t, "count=2,bytes=5", string(usage.Data))
		assert.Zero(t, usage.Stat.Version)
		assert.Equal(t, enforce, l.do(alice, create("/p/b")).Err == zk.ErrQuotaExceeded)
		assert.Equal(t, enforce, l.do(alice, withVersion(setData("/p", "abc"), 9)).Err == zk.ErrQuotaExceeded)

		l.must(setData(quota+"/zookeeper_limits", "nonsense"), setData(quota+"/zookeeper_stats", "=;count=x"))
		assert.Equal(t, "count=-2,bytes=-4", string(l.must(on(zk.OpDelete, "/p/a"), on(zk.OpGetData, quota+"/zookeeper_stats")).Data),
			"unreadable values count as -1, and stop nothing")
	}
}

func TestDeepTree(t *testing.T) {
	const depth = 1500
	l, path := newLeader(t, store.Options{}), ""
	for range depth {
		path += "/d"
		l.must(create(path))
	}
	assert.EqualValues(t, depth-1, l.must(on(zk.OpGetAllChildrenNumber, "/d")).Count)
	snapshot := encode(t, l.Freeze())
	assert.Less(t, len(snapshot), 40*depth, "a snapshot holds names, not paths")
	loaded, err := load(snapshot, store.Options{})
	require.NoError(t, err)
	assert.Equal(t, l.Counts(), loaded.Counts())
}

func TestApplyRefusesWhatDoesNotFit(t *testing.T) {
	l, request := newLeader(t, store.Options{}), create("/n")
	txn := l.pending.Prepare(nil, 4, 0, alice, &request)
	for length := range txn {
		assert.Error(t, newLeader(t, store.Options{}).Apply(4, txn[:length], &store.Result{}), "cut to %d bytes", length)
	}
	l.apply(txn)
	assert.ErrorContains(t, l.Apply(4, txn, &store.Result{}), "cannot follow")
	assert.ErrorIs(t, l.Apply(5, txn, &store.Result{}), zk.ErrNodeExists)
}
