package host_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/zk"
)

const (
	patience = time.Minute
	poll     = 10 * time.Millisecond
)

type keys = map[string]string

func standalone(t *testing.T, config keys) (*loopback.Ensemble, string) {
	t.Helper()
	e := ensemble.Zabd(t, loopback.Options{Nodes: 1, Config: config})
	return e, e.Addresses()[0]
}

func connect(t *testing.T, address string) *rawclient.Conn {
	t.Helper()
	c, err := rawclient.Dial(t.Context(), address, rawclient.NewSession(patience))
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func do(t *testing.T, c *rawclient.Conn, request zk.Request) zk.Reply {
	t.Helper()
	reply, err := c.Do(request)
	require.NoError(t, err)
	return reply
}

// read returns a node's data as of now.
func read(t *testing.T, c *rawclient.Conn, path string) string {
	t.Helper()
	do(t, c, zk.Request{Op: zk.OpSync, Path: path})
	return string(do(t, c, zk.Request{Op: zk.OpGetData, Path: path}).Data)
}

func word(t *testing.T, address, name string) string {
	t.Helper()
	answer, err := rawclient.Word(t.Context(), address, name)
	require.NoError(t, err)
	return answer
}

func awaitLeader(t *testing.T, e *loopback.Ensemble) int {
	t.Helper()
	leader, err := e.AwaitLeader(t.Context())
	require.NoError(t, err)
	return leader
}

func TestWritesAndSessionsOutliveEachLeader(t *testing.T) {
	e := ensemble.Zabd(t, loopback.Options{Nodes: 4, Observers: 1})
	require.Contains(t, word(t, e.Addresses()[3], "srvr"), "Mode: observer\n")
	c := connect(t, e.Addresses()[3])
	do(t, c, zk.Request{Op: zk.OpCreate, Path: "/owned", Mode: zk.Ephemeral, ACL: zk.OpenACL()})

	for round, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL} {
		value := fmt.Sprint("round ", round)
		do(t, c, rawclient.Set("/owned", []byte(value)))
		leader := awaitLeader(t, e)
		e.Stop(leader, signal)
		awaitLeader(t, e)
		require.NoError(t, e.Launch(leader))
		awaitLeader(t, e)

		var err error
		c, err = rawclient.Dial(t.Context(), e.Addresses()[leader-1], c.Resume)
		require.NoError(t, err)
		defer c.Close()
		require.Equal(t, value, read(t, c, "/owned"))
	}
}

func TestWipedServerGetsATreeLargerThanItsSocketBuffers(t *testing.T) {
	e := ensemble.Zabd(t, loopback.Options{})
	leader := awaitLeader(t, e)
	late := leader%3 + 1
	e.Kill(late)
	require.NoError(t, e.Wipe(late))

	c, value := connect(t, e.Addresses()[leader-1]), make([]byte, 1_000_000)
	for i := range 20 {
		value[0] = byte(i)
		do(t, c, rawclient.Create(fmt.Sprint("/big", i), value))
	}
	require.NoError(t, e.Launch(late))
	awaitLeader(t, e)
	require.True(t, string(value) == read(t, connect(t, e.Addresses()[late-1]), "/big19"))
}

func TestSigtermStopsCleanly(t *testing.T) {
	e, address := standalone(t, nil)
	do(t, connect(t, address), rawclient.Create("/kept", []byte("yes")))
	require.Zero(t, e.Stop(1, syscall.SIGTERM))
	require.Contains(t, e.Log(1), "zabd stopped")

	require.NoError(t, e.Launch(1))
	awaitLeader(t, e)
	require.Equal(t, "yes", read(t, connect(t, address), "/kept"))
	require.NotContains(t, e.Log(1), "torn")
}

// freezeOthers stops every node but one until thaw is called.
func freezeOthers(t *testing.T, e *loopback.Ensemble, spared int) (thaw func()) {
	signalOthers := func(signal syscall.Signal) {
		for _, id := range e.IDs() {
			if id != spared {
				require.NoError(t, syscall.Kill(e.PID(id), signal))
			}
		}
	}
	signalOthers(syscall.SIGSTOP)
	return func() { signalOthers(syscall.SIGCONT) }
}
