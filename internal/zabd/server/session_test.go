package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

func TestSilentSessionExpiresAndALiveOneDoesNot(t *testing.T) {
	e := newEnsemble(t, 3)
	silent, live := e.followers()[0].open(), e.followers()[1].open()
	silent.do(create("/silent", zk.Ephemeral))
	live.do(create("/live", zk.Ephemeral))
	e.wait(4*tick, live)
	require.Equal(t, zk.OK, live.do(get("/silent")).Err)
	e.wait(tick, live)
	require.Equal(t, zk.ErrNoNode, live.do(get("/silent")).Err)
	e.wait(20*tick, live)
	require.Equal(t, zk.OK, live.do(get("/live")).Err)
	require.True(t, silent.closed)
	require.Zero(t, e.leader().resume(silent).granted.TimeoutMillis)
}

func TestNewLeaderGrantsAWholeTimeout(t *testing.T) {
	e := newEnsemble(t, 3)
	c := e.followers()[0].open()
	e.wait(3 * tick)
	e.leader().losePower()
	e.wait(3 * tick)
	require.True(t, c.closed)
	require.Equal(t, c.granted.Session, e.leader().resume(c).granted.Session)
}

func TestRenegotiatedTimeoutReachesTheNextLeader(t *testing.T) {
	e := newEnsemble(t, 3)
	c := e.followers()[0].open()
	e.leader().connect(wire.ConnectRequest{TimeoutMillis: 2000, Session: c.granted.Session, Password: c.granted.Password})
	e.leader().losePower()
	e.wait(10 * tick)
	require.Equal(t, c.granted.Session, e.leader().resume(c).granted.Session)
}

func TestConnectionThatTheSessionLeftCannotWrite(t *testing.T) {
	e := newEnsemble(t, 3)
	old := e.followers()[0].open()
	moved := e.followers()[1].resume(old)
	old.send(create("/late", zk.Persistent))
	require.True(t, old.closed)
	require.Equal(t, zk.ErrNoNode, moved.do(get("/late")).Err)
}

func TestWrongPasswordLeavesTheSessionAlone(t *testing.T) {
	e := newEnsemble(t, 3)
	c := e.followers()[0].open()
	for _, m := range e.members {
		guess := m.connect(wire.ConnectRequest{Session: c.granted.Session, Password: make([]byte, 16)})
		require.Zero(t, guess.granted.Session)
	}
	require.Equal(t, zk.OK, c.do(set("/", "a")).Err)
}

func TestLaggingServerRefusesAClientThatIsAhead(t *testing.T) {
	e := newEnsemble(t, 3)
	lagging := e.followers()[0]
	e.stall(e.leader(), lagging, true)
	seen := e.leader().open().do(set("/", "a")).Zxid
	c := lagging.connect(wire.ConnectRequest{LastZxid: seen})
	require.True(t, c.closed)
	require.Nil(t, c.granted)
}

func TestLaggingServerNeverCallsANewSessionExpired(t *testing.T) {
	e := newEnsemble(t, 3)
	lagging := e.followers()[0]
	lagging.diskHeld = true
	first := e.leader().open()
	second := lagging.resume(first)
	require.Nil(t, second.granted)
	lagging.diskHeld = false
	e.settle()
	require.Equal(t, first.granted.Session, second.granted.Session)
}

func TestWritePipelinedBehindACloseIsRefused(t *testing.T) {
	e := newEnsemble(t, 3)
	c := e.followers()[0].open()
	c.send(zk.Request{Op: zk.OpCloseSession}, create("/orphan", zk.Ephemeral))
	require.Equal(t, []string{"closeSession"}, c.heard)
	require.Equal(t, zk.ErrNoNode, e.leader().open().do(get("/orphan")).Err)
}
