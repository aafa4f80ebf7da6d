package server_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/memfs"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/zk"
)

func TestPipelinedReadsSeeEarlierWritesAndNoLaterOnes(t *testing.T) {
	for _, m := range newEnsemble(t, 3).members {
		c := m.open()
		c.send(set("/", "a"), get("/"), set("/", "b"), syncRoot, get("/"), set("/", "c"), get("/"))
		require.Len(t, c.replies, 7)
		require.Equal(t, "abc", string(slices.Concat(c.replies[1].Data, c.replies[4].Data, c.replies[6].Data)))
		require.Equal(t, c.replies[0].Zxid, c.replies[1].Zxid)
	}
}

func TestSyncWaitsForAQuorum(t *testing.T) {
	e := newEnsemble(t, 3)
	leader, followers := e.leader(), e.followers()
	c := leader.open()
	e.stall(leader, followers[0], true)
	e.stall(leader, followers[1], true)
	c.send(syncRoot)
	require.Empty(t, c.replies)
	e.stall(leader, followers[0], false)
	e.settle()
	require.Len(t, c.replies, 1)
}

func TestSyncWaitsUntilTheWriteIsAppliedLocally(t *testing.T) {
	for _, role := range []server.Role{server.Leader, server.Follower} {
		e := newEnsemble(t, 3)
		slow := e.withRole(role)[0]
		reader, writer := slow.open(), e.followers()[1].open()
		slow.diskHeld = true
		writer.do(set("/", "new"))
		reader.send(syncRoot, get("/"))
		require.Empty(t, reader.replies)
		slow.diskHeld = false
		e.settle()
		require.Equal(t, "new", string(reader.replies[1].Data))
	}
}

func TestEventComesBetweenItsWatchAndTheReplyThatShowsIt(t *testing.T) {
	c := newEnsemble(t, 3).followers()[0].open()
	c.send(set("/", "a"), zk.Request{Op: zk.OpGetData, Path: "/", Watch: true}, set("/", "b"), set("/", "c"))
	require.Equal(t, "setData getData NodeDataChanged setData setData", strings.Join(c.heard, " "))
}

func TestAuthCoversOnlyLaterRequests(t *testing.T) {
	e := newEnsemble(t, 3)
	login := zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte("ann:secret")}
	owner, c := e.leader().open(), e.followers()[0].open()
	owner.send(login, zk.Request{Op: zk.OpCreate, Path: "/p", ACL: []zk.ACL{{Perms: zk.PermAll, Scheme: "auth"}}})
	c.send(set("/p", "a"), get("/p"), login, set("/p", "b"), get("/p"))
	var codes []zk.Code
	for _, reply := range c.replies {
		codes = append(codes, reply.Err)
	}
	require.Equal(t, []zk.Code{zk.ErrNoAuth, zk.ErrNoAuth, zk.OK, zk.OK, zk.OK}, codes)
}

func TestRequiredAuthStopsAWrite(t *testing.T) {
	m := newEnsemble(t, 1, func(c *server.Config) { c.RequiredSchemes = []string{"digest"} }).leader()
	stranger, member := m.open(), m.open()
	require.Equal(t, zk.ErrSessionClosedRequireAuth, stranger.do(set("/", "a")).Err)
	require.True(t, stranger.closed)
	member.send(zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte("ann:secret")}, set("/", "b"))
	require.Equal(t, int32(1), member.replies[1].Stat.Version)
}

func TestClientThatDoesNotReadIsHeldBack(t *testing.T) {
	m := newEnsemble(t, 1).leader()
	c := m.open()
	c.do(set("/", strings.Repeat("x", server.ClientHighWater)))
	c.deaf = true
	c.send(slices.Repeat([]zk.Request{{Op: zk.OpExists, Path: "/"}}, 3)...)
	c.send(append([]zk.Request{get("/")}, slices.Repeat([]zk.Request{set("/", "a")}, 1100)...)...)
	require.Len(t, c.replies, 5)
	require.True(t, c.paused)

	c.deaf, c.backlog = false, 0
	m.node.ClientDrained(c.id)
	m.e.settle()
	require.Len(t, c.replies, len(c.sent))
	require.False(t, c.paused)
}

func TestWritesBeyondTheLimitWaitTheirTurn(t *testing.T) {
	m := newEnsemble(t, 1, func(c *server.Config) { c.OutstandingLimit = 2 }).leader()
	first, second := m.open(), m.open()
	m.diskHeld = true
	first.send(slices.Repeat([]zk.Request{set("/", "a")}, 10)...)
	second.send(set("/", "b"))
	require.Equal(t, 2, m.node.Status().Outstanding)
	m.diskHeld = false
	m.e.settle()
	require.Len(t, first.replies, 10)
	require.Less(t, second.replies[0].Zxid, first.replies[9].Zxid)
}

func TestFailedSyncStopsTheNodeUnacknowledged(t *testing.T) {
	e := newEnsemble(t, 1)
	m, broken := e.leader(), false
	m.losePower()
	m.fs = m.fs.WithHooks(memfs.Hooks{Before: func(memfs.Call) error {
		if broken {
			return syscall.EIO
		}
		return nil
	}})
	m.start()
	e.settle()
	c := m.open()
	broken = true
	c.send(set("/", "a"))
	require.ErrorIs(t, m.failure, syscall.EIO)
	require.Empty(t, c.replies)
}

func TestAcknowledgedWritesOutliveALossOfAllPower(t *testing.T) {
	e := newEnsemble(t, 3, func(c *server.Config) { c.SnapCount, c.RecentCount = 8, 2 })
	e.followers()[0].losePower()
	c := e.leader().open()
	for range 30 {
		c.do(create("/n", zk.PersistentSequential))
	}
	for _, m := range e.members {
		m.losePower()
	}
	for _, m := range e.members {
		m.start()
	}
	e.wait(tick)
	for _, m := range e.members {
		require.Len(t, m.open().do(zk.Request{Op: zk.OpGetChildren, Path: "/"}).Children, 31)
	}
}

func TestLogWithoutItsEpochFilesIsRefused(t *testing.T) {
	m := newEnsemble(t, 1).leader()
	m.open().do(set("/", "a"))
	m.losePower()
	require.NoError(t, m.fs.Remove("/data/acceptedEpoch"))
	require.NoError(t, m.fs.Remove("/data/currentEpoch"))
	_, err := m.boot()
	require.ErrorContains(t, err, "/data has no epoch files")
}
