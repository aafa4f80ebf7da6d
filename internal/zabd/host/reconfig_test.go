package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

// fleet is stopped servers, whose ids and files a test chooses.
type fleet struct {
	*loopback.Ensemble
	t *testing.T
	// ids and lines are by node, from 1.
	ids, lines []string
}

func newFleet(t *testing.T, ids ...string) *fleet {
	spare := map[string]string{"newClientPort": loopback.FreePort, "newQuorumPort": loopback.FreePort}
	f := &fleet{Ensemble: ensemble.Zabd(t, loopback.Options{Nodes: len(ids), Config: spare}), t: t, ids: append([]string{""}, ids...), lines: []string{""}}
	for _, node := range f.IDs() {
		f.Kill(node)
		f.lines = append(f.lines, f.line(node, "quorumPort", "clientPort"))
	}
	return f
}

func (f *fleet) line(node int, quorumPort, clientPort string) string {
	return fmt.Sprintf("server.%s=%s:1:participant;%s", f.ids[node], f.Address(node, quorumPort), f.Address(node, clientPort))
}

// prepare empties a node, and gives it a zoo.cfg that lists some nodes.
func (f *fleet) prepare(node int, settings string, listed ...int) {
	text := "# a comment\ntickTime=500\n4lw.commands.whitelist=*\ndataDir=" + f.DataDir(node) + "\n" + settings + "\n" +
		"DigestAuthenticationProvider.superDigest=" + store.Digest([]byte("super:secret")) + "\n"
	for _, other := range listed {
		text += f.lines[other] + "\n"
	}
	require.NoError(f.t, f.Wipe(node))
	require.NoError(f.t, os.WriteFile(filepath.Join(f.DataDir(node), "myid"), []byte(f.ids[node]), 0o600))
	require.NoError(f.t, os.WriteFile(f.ConfigFile(node), []byte(text), 0o600))
}

func (f *fleet) launch(nodes ...int) (leader int) {
	for _, node := range nodes {
		require.NoError(f.t, f.Launch(node))
	}
	leader, err := f.AwaitLeader(f.t.Context())
	require.NoError(f.t, err)
	return leader
}

// do tries until a server answers.
func (f *fleet) do(address string, r zk.Request) (reply zk.Reply) {
	require.Eventually(f.t, func() bool {
		conn, err := rawclient.Dial(f.t.Context(), address, rawclient.NewSession(10*time.Second))
		if err != nil {
			return false
		}
		defer conn.Close()
		_, _ = conn.Do(zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte("super:secret")})
		reply, err = conn.Do(r)
		return err == nil || reply.Err != zk.OK && reply.Err != zk.ErrConnectionLoss
	}, time.Minute, 10*time.Millisecond)
	return reply
}

func (f *fleet) reconfig(node int, change zk.Reconfig) zk.Reply {
	change.FromVersion = zk.AnyConfig
	reply := f.do(f.Addresses()[node-1], zk.Request{Op: zk.OpReconfig, Reconfig: &change})
	require.Equal(f.t, zk.OK, reply.Err)
	return reply
}

func (f *fleet) awaitFile(node int, version zk.Zxid) (zooCfg string) {
	require.Eventually(f.t, func() bool {
		text, _ := os.ReadFile(f.ConfigFile(node))
		zooCfg = string(text)
		return strings.Contains(zooCfg, fmt.Sprintf("zoo.cfg.dynamic.%x\n", int64(version)))
	}, time.Minute, 10*time.Millisecond)
	return zooCfg
}

func TestServersTakeAnyID(t *testing.T) {
	f := newFleet(t, "0", "-7", "9000000000")
	for _, node := range f.IDs() {
		f.prepare(node, "", f.IDs()...)
	}
	// Each pair in turn is the quorum, so that 0 both leads and follows.
	for _, absent := range []int{3, 2, 1} {
		f.Kill(absent)
		present := slices.DeleteFunc(f.IDs(), func(node int) bool { return node == absent })
		f.launch(present...)
		for _, node := range present {
			require.Equal(t, zk.OK, f.do(f.Addresses()[node-1], rawclient.Set("/", nil)).Err)
		}
	}
}

func TestEnsembleMovesToOtherServers(t *testing.T) {
	const dynamic = "reconfigEnabled=true\nstandaloneEnabled=false"
	f := newFleet(t, "5", "2", "9")
	f.prepare(1, dynamic, 1)
	f.launch(1)
	require.Equal(t, zk.OK, f.do(f.Addresses()[0], rawclient.Create("/kept", []byte("yes"))).Err)

	// One joiner has a lower id than the member, and one a higher. Neither knows of the other.
	for _, node := range []int{2, 3} {
		f.prepare(node, dynamic, 1, node)
		require.Equal(t, 1, f.launch(node))
	}
	reply := f.reconfig(2, zk.Reconfig{Joining: f.lines[2] + "," + f.lines[3], Leaving: "5"})
	require.Equal(t, fmt.Sprintf("%s\n%s\nversion=%x", f.lines[2], f.lines[3], int64(reply.Zxid)), string(reply.Data))
	require.Equal(t, zk.OK, f.do(f.Addresses()[0], rawclient.Set("/", nil)).Err, "a server that was removed still serves")
	require.NotEqual(t, 1, f.launch())

	for _, node := range []int{2, 3} {
		zooCfg := f.awaitFile(node, reply.Zxid)
		require.Contains(t, zooCfg, "# a comment\n")
		require.NotContains(t, zooCfg, "server.")
		require.FileExists(t, f.ConfigFile(node)+".bak")
	}
	for _, node := range f.IDs() {
		f.Kill(node)
	}
	f.launch(2, 3)
	require.Equal(t, "yes", string(f.do(f.Addresses()[2], zk.Request{Op: zk.OpGetData, Path: "/kept"}).Data))
	conf, err := rawclient.Word(t.Context(), f.Addresses()[1], "conf")
	require.NoError(t, err)
	require.Contains(t, conf, string(reply.Data))

	// By its own file, the removed server is a whole ensemble.
	require.NotEqual(t, 1, f.launch(1))
}

func TestServerMovesToOtherPorts(t *testing.T) {
	f := newFleet(t, "1", "2")
	for _, node := range f.IDs() {
		f.prepare(node, "reconfigEnabled=true", f.IDs()...)
	}
	f.launch(1, 2)
	reply := f.reconfig(2, zk.Reconfig{Joining: f.line(1, "newQuorumPort", "newClientPort")})
	for _, restarted := range []int{2, 1, 0} {
		require.Equal(t, zk.OK, f.do(f.Address(1, "newClientPort"), rawclient.Set("/", nil)).Err)
		require.Eventually(t, func() bool {
			_, err := rawclient.Word(t.Context(), f.Address(1, "clientPort"), "ruok")
			return err != nil
		}, time.Minute, 10*time.Millisecond, "the old port is still open")
		if restarted != 0 {
			f.awaitFile(restarted, reply.Zxid)
			f.Kill(restarted)
			require.NoError(t, f.Launch(restarted))
		}
	}
	require.Contains(t, f.Log(1), "for=peers address="+f.Address(1, "newQuorumPort"))
}

func TestJoinerNeedsACertificateForItsOwnAddress(t *testing.T) {
	authority := issue(t, nil, "")
	settings := func(ip string) string {
		return "reconfigEnabled=true\nstandaloneEnabled=false\nsslQuorum=true\nssl.quorum.trustStore.location=" + authority.file +
			"\nssl.quorum.keyStore.location=" + issue(t, authority, ip).file
	}
	f := newFleet(t, "1", "2")
	f.prepare(1, settings("127.0.0.1"), 1)
	f.launch(1)
	f.prepare(2, settings("10.0.0.2"), 1, 2)
	require.NoError(t, f.Launch(2))
	require.Eventually(t, func() bool {
		return strings.Contains(f.Log(1), "its certificate names no host at 127.0.0.1")
	}, time.Minute, 10*time.Millisecond)

	f.Kill(2)
	f.prepare(2, settings("127.0.0.1"), 1, 2)
	require.Equal(t, 1, f.launch(2))
}
