package migration

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/zk"
)

// This is the move that the manual gives, with every zoo.cfg unchanged, and then the way back.
func TestAnEnsembleMovesUnderAKazooClient(t *testing.T) {
	testenv.File(t, "/usr/lib/python3/dist-packages/kazoo", "python3-kazoo")
	e := ensemble.Apache(t, loopback.Options{Config: frozen()})
	kazoo := exec.CommandContext(t.Context(), "/usr/bin/python3", "-B", "testdata/hold_session_test.py", strings.Join(e.Addresses(), ","))
	kazoo.Stderr = t.Output()
	stdin, err := kazoo.StdinPipe()
	require.NoError(t, err)
	stdout, err := kazoo.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, kazoo.Start())
	t.Cleanup(func() { _ = kazoo.Wait() }) // it is judged by what it prints
	said := bufio.NewScanner(stdout)
	require.True(t, said.Scan())

	// After an election a client has seen a zxid that no transaction has.
	leader, err := e.AwaitLeader(t.Context())
	require.NoError(t, err)
	idle, err := rawclient.Dial(t.Context(), e.Addresses()[leader%3], rawclient.NewSession(patience))
	require.NoError(t, err)
	defer idle.Close()
	e.Kill(leader)
	require.Eventually(t, func() bool {
		if leader, err = e.AwaitLeader(t.Context()); err == nil {
			idle, err = redial(t, e, leader, idle)
		}
		return err == nil
	}, patience, 10*time.Millisecond)
	idle.Resume.LastZxid = do(t, idle, zk.Request{Op: zk.OpExists, Path: "/mine"})[0].Zxid
	require.Zero(t, idle.Resume.LastZxid.Counter())
	killAll(e)

	for _, id := range e.IDs() {
		output, code := zabdImport(t, e.DataDir(leader), e.ConfigFile(id))
		require.Zero(t, code, output)
	}
	apache := e.Use(ensemble.ZabdCommand(t))
	restart(t, e)
	idle, err = redial(t, e, 1, idle)
	require.NoError(t, err)
	require.Greater(t, do(t, idle, rawclient.Create("/on-zabd", nil))[0].Zxid, idle.Resume.LastZxid)
	fmt.Fprintln(stdin)
	require.True(t, said.Scan())
	require.Equal(t, "kept", said.Text())

	killAll(e)
	e.Use(apache)
	restart(t, e)
	require.ElementsMatch(t, []string{"zookeeper", "mine"}, do(t, connect(t, e), zk.Request{Op: zk.OpGetChildren, Path: "/"})[0].Children)
}

// redial returns the old connection if it fails.
func redial(t *testing.T, e *loopback.Ensemble, id int, old *rawclient.Conn) (*rawclient.Conn, error) {
	c, err := rawclient.Dial(t.Context(), e.Addresses()[id-1], old.Resume)
	if err != nil {
		return old, err
	}
	t.Cleanup(func() { c.Close() })
	return c, nil
}

func killAll(e *loopback.Ensemble) {
	for _, id := range e.IDs() {
		e.Kill(id)
	}
}
