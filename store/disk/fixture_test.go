package disk_test

import (
	"encoding/json"
	"flag"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv/ensemble"
	"github.com/zabotage/zabotage/internal/testenv/loopback"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

var newFixture = flag.String("new-fixture", "", "have zabd write a data directory into this new folder, such as testdata/format-2")

// served is what the server that wrote a fixture was serving when it was killed.
type served struct {
	Resume wire.ConnectRequest
	Nodes  map[string]zk.Reply
}

func fixtureServer(t *testing.T) *loopback.Ensemble {
	return ensemble.Zabd(t, loopback.Options{Nodes: 1, Config: map[string]string{
		"snapCount": "60", "extendedTypesEnabled": "true", "znode.container.checkIntervalMs": "50", "maxSessionTimeout": "600000",
	}})
}

type fixtureClient struct {
	*rawclient.Conn
	t *testing.T
}

func dialFixture(t *testing.T, e *loopback.Ensemble, hello wire.ConnectRequest) fixtureClient {
	conn, err := rawclient.Dial(t.Context(), e.Addresses()[0], hello)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	c := fixtureClient{conn, t}
	c.do(zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte("fixture:fixture")})
	return c
}

// do leaves a refusal in the reply.
func (c fixtureClient) do(r zk.Request) zk.Reply {
	reply, err := c.Do(r)
	if reply.Err == zk.OK {
		require.NoError(c.t, err)
	}
	return reply
}

func (c fixtureClient) walk(name string, nodes map[string]zk.Reply) map[string]zk.Reply {
	data := c.do(zk.Request{Op: zk.OpGetData, Path: name})
	children := c.do(zk.Request{Op: zk.OpGetChildren, Path: name}).Children
	slices.Sort(children)
	nodes[name] = zk.Reply{Data: data.Data, Stat: data.Stat, Children: children, ACL: c.do(zk.Request{Op: zk.OpGetACL, Path: name}).ACL}
	for _, child := range children {
		c.walk(path.Join(name, child), nodes)
	}
	return nodes
}

func (c fixtureClient) awaitGone(name string) {
	for deadline := time.Now().Add(time.Minute); c.do(zk.Request{Op: zk.OpExists, Path: name}).Err != zk.ErrNoNode; {
		require.True(c.t, time.Now().Before(deadline), "%s is never reaped", name)
		time.Sleep(10 * time.Millisecond)
	}
}

// Each folder of testdata/format-* was written by a released format, and is never written again.
func TestFixturesOpen(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/format-*")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		var want served
		text, err := os.ReadFile(filepath.Join(fixture, "served.json"))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &want))

		e := fixtureServer(t)
		e.Kill(1)
		require.NoError(t, os.RemoveAll(e.DataDir(1)))
		require.NoError(t, os.CopyFS(e.DataDir(1), os.DirFS(filepath.Join(fixture, "data"))))
		require.NoError(t, e.Launch(1))
		_, err = e.AwaitLeader(t.Context())
		require.NoError(t, err)

		c := dialFixture(t, e, want.Resume)
		got, err := json.Marshal(served{want.Resume, c.walk("/", map[string]zk.Reply{})})
		require.NoError(t, err)
		require.JSONEq(t, string(text), string(got), fixture)
		for _, top := range []string{"/in-snapshot", "/in-log"} {
			require.Equal(t, zk.OK, c.do(zk.Request{Op: zk.OpDelete, Path: top + "/container/child"}).Err)
			c.awaitGone(top + "/container")
		}
	}
}

func TestWriteFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("runs only with -new-fixture")
	}
	e := fixtureServer(t)
	c := dialFixture(t, e, rawclient.NewSession(10*time.Minute))
	c.writeEverything(e, "/in-snapshot")
	for snapshots := []string(nil); len(snapshots) == 0; time.Sleep(100 * time.Millisecond) {
		c.do(rawclient.Set("/in-snapshot", []byte("filler")))
		snapshots, _ = filepath.Glob(filepath.Join(e.DataDir(1), "snapshot.*"))
	}
	c.writeEverything(e, "/in-log")
	text, err := json.MarshalIndent(served{c.Resume, c.walk("/", map[string]zk.Reply{})}, "", " ")
	require.NoError(t, err)
	e.Kill(1)
	require.NoError(t, os.CopyFS(filepath.Join(*newFixture, "data"), os.DirFS(e.DataDir(1))))
	require.NoError(t, os.WriteFile(filepath.Join(*newFixture, "served.json"), append(text, '\n'), 0o644))
}

// writeEverything makes every kind of node and of transaction, in fewer than the 30 that can call for a snapshot.
func (c fixtureClient) writeEverything(e *loopback.Ensemble, top string) {
	create := func(op zk.Op, mode zk.CreateMode, name string, ttl int64) zk.Request {
		return zk.Request{Op: op, Mode: mode, Path: top + name, TTL: ttl, ACL: zk.OpenACL()}
	}
	for _, r := range []zk.Request{
		rawclient.Create(top, []byte("top")), rawclient.Create(top+"/empty", []byte{}), rawclient.Create(top+"/é", []byte{0, 255}),
		create(zk.OpCreate2, zk.EphemeralSequential, "/ephemeral-", 0),
		create(zk.OpCreateContainer, zk.Container, "/container", 0), create(zk.OpCreate, zk.Persistent, "/container/child", 0),
		create(zk.OpCreateTTL, zk.PersistentTTL, "/ttl", 1<<40-1), create(zk.OpCreateTTL, zk.PersistentTTL, "/reaped", 1),
		{Op: zk.OpSetACL, Path: top + "/é", ACL: []zk.ACL{{Perms: zk.PermAll, Scheme: "auth"}, {Perms: zk.PermRead, Scheme: "ip", ID: "10.0.0.0/8"}}},
		{Op: zk.OpMulti, Ops: []zk.Request{
			rawclient.Create(top+"/gone", nil), {Op: zk.OpCheck, Path: top}, rawclient.Set(top, []byte("set")), {Op: zk.OpDelete, Path: top + "/gone"},
		}},
		{Op: zk.OpMulti, Ops: []zk.Request{rawclient.Create(top+"/never", nil), rawclient.Create(top, nil)}},
	} {
		require.Equal(c.t, zk.OK, c.do(r).Err)
	}
	require.Equal(c.t, zk.ErrNodeExists, c.do(rawclient.Create(top, nil)).Err)
	other := dialFixture(c.t, e, rawclient.NewSession(time.Minute))
	require.Equal(c.t, zk.OK, other.do(create(zk.OpCreate, zk.Ephemeral, "/closed", 0)).Err)
	require.NoError(c.t, other.End())
	c.awaitGone(top + "/reaped")
}
