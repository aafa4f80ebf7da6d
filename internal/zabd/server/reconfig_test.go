package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

const configNode = "/zookeeper/config"

func line(id int, role string) string {
	return fmt.Sprintf("server.%d=host%d:2888:3888:%s;0.0.0.0:2181", id, id, role)
}

func lines(separator string, voters ...int) string {
	var all []string
	for _, id := range voters {
		all = append(all, line(id, "participant"))
	}
	return strings.Join(all, separator)
}

// listing is a zoo.cfg's members. Any other server of the ensemble is a joiner.
func listing(enabled bool, voters ...int) func(*server.Config) {
	return func(c *server.Config) {
		c.Reconfig, c.Voters, c.Store.Config = enabled, voters, lines("\n", voters...)+"\nversion=100000000"
		c.SuperDigest = store.Digest([]byte("super:secret"))
	}
}

func (m *member) admin() *client {
	c := m.open()
	c.do(zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte("super:secret")})
	return c
}

func reconfig(joining, leaving, members string) zk.Request {
	return zk.Request{Op: zk.OpReconfig, Reconfig: &zk.Reconfig{Joining: joining, Leaving: leaving, Members: members, FromVersion: zk.AnyConfig}}
}

func from(version zk.Zxid, r zk.Request) zk.Request {
	r.Reconfig.FromVersion = version
	return r
}

func TestReconfigIsRefusedInZooKeepersOrder(t *testing.T) {
	e := newEnsemble(t, 3, listing(true, 1, 2, 3))
	stranger := e.leader().open()
	for _, c := range []struct {
		request zk.Request
		want    zk.Code
	}{
		{from(7, reconfig("nonsense", "", "")), zk.ErrBadVersion},
		{reconfig("nonsense", "", ""), zk.ErrBadArguments},
		{reconfig("server.4=host4:2888:3888", "", ""), zk.ErrBadArguments},
		{reconfig("server.4=host1:2888:3999;2181", "", ""), zk.ErrBadArguments},
		{reconfig("", "", "tickTime=5"), zk.ErrBadArguments},
		{reconfig("", "", line(1, "observer")), zk.ErrBadArguments},
		{reconfig("", "1, 2", ""), zk.ErrBadArguments},
		{reconfig("", "one", ""), zk.ErrMarshalling},
		{reconfig(lines(",", 4, 5, 6), "", ""), zk.ErrNewConfigNoQuorum},
		{from(1<<32, reconfig(lines(",", 4, 5), "", "")), zk.ErrNoAuth},
	} {
		require.Equal(t, c.want, stranger.do(c.request).Err, "%+v", c.request.Reconfig)
	}
	require.Equal(t, e.config.Store.Config, string(stranger.do(get(configNode)).Data))

	admin := e.leader().admin()
	admin.do(zk.Request{Op: zk.OpSetACL, Path: configNode, ACL: zk.OpenACL(), Version: zk.AnyVersion})
	stranger.send(reconfig("", "9", ""), reconfig("", "9", ""))
	last := stranger.replies[len(stranger.replies)-2:]
	require.Equal(t, []zk.Code{zk.OK, zk.ErrReconfigInProgress}, []zk.Code{last[0].Err, last[1].Err})

	require.Equal(t, zk.ErrReconfigDisabled, newEnsemble(t, 3, listing(false, 1, 2, 3)).leader().admin().do(reconfig("", "1", "")).Err)
	standalone := newEnsemble(t, 1, func(c *server.Config) { c.Reconfig = true })
	require.Equal(t, zk.ErrUnimplemented, standalone.leader().open().do(reconfig("", "1", "")).Err)
}

func TestReconfigWaitsUntilEveryMemberHasItEnabled(t *testing.T) {
	e := newEnsemble(t, 3, listing(true, 1, 2, 3))
	lagging := e.followers()[0]
	for _, want := range []zk.Code{zk.ErrReconfigDisabled, zk.OK} {
		lagging.stop()
		e.config.Reconfig = want == zk.OK
		e.startInTurn(lagging.id)
		require.Equal(t, want, e.leader().admin().do(reconfig("", "9", "")).Err)
	}
}

func TestReconfigShowsInTheConfigNodeAndFiresItsWatches(t *testing.T) {
	e := newEnsemble(t, 4, listing(true, 1, 2, 3))
	watcher := e.members[3].open()
	watcher.do(zk.Request{Op: zk.OpGetData, Path: configNode, Watch: true})
	demoted := e.followers()[0]
	reply := demoted.admin().do(reconfig(line(4, "participant")+","+line(demoted.id, "observer"), "", ""))
	require.Equal(t, zk.OK, reply.Err)
	require.True(t, strings.HasSuffix(string(reply.Data), fmt.Sprintf("%s\nversion=%x", line(4, "participant"), int64(reply.Zxid))))
	require.Equal(t, zk.Stat{Mzxid: reply.Zxid, Mtime: reply.Stat.Mtime, Version: -1, Aversion: -1, DataLength: int32(len(reply.Data))}, reply.Stat)
	require.Equal(t, []string{"getData", zk.NodeDataChanged.String()}, watcher.heard)
	require.Equal(t, reply.Data, watcher.do(get(configNode)).Data)
	require.Equal(t, []*member{demoted}, e.withRole(server.Observing))

	require.Equal(t, zk.OK, demoted.admin().do(from(reply.Zxid, reconfig(line(demoted.id, "participant"), "", ""))).Err)
	require.Empty(t, e.withRole(server.Observing))
}

func TestEnsembleOutlivesAllItsFirstMembers(t *testing.T) {
	for _, tune := range memories {
		e := newEnsemble(t, 6, listing(true, 1, 2, 3), tune)
		e.write("kept", 5)
		require.Equal(t, zk.OK, e.leader().admin().do(reconfig("", "", lines(",", 4, 5, 6))).Err, "the leader answers its own removal")
		require.Greater(t, e.leader().id, 3)
		require.Len(t, e.serving(), 6)

		for _, m := range e.members {
			m.losePower()
		}
		e.startInTurn(1, 2, 3)
		require.Empty(t, e.serving())
		e.stopAll()
		e.startInTurn(4, 5)
		require.Equal(t, []int{4, 5}, e.serving())
		require.Equal(t, "kept", e.requireOneTree())
	}
}

// An operator who has lost a quorum for good turns reconfig off, and lists what is left.
func TestFilesDecideWhileReconfigIsDisabled(t *testing.T) {
	e := newEnsemble(t, 5, listing(true, 1, 2, 3))
	e.write("kept", 1)
	require.Equal(t, zk.OK, e.leader().admin().do(reconfig(lines(",", 4, 5), "", "")).Err)
	for _, enabled := range []bool{false, true} {
		e.stopAll()
		listing(enabled, 1, 2)(&e.config)
		e.startInTurn(1, 2)
		require.Equal(t, []int{1, 2}, e.serving())
		require.Equal(t, "kept", e.requireOneTree())
		require.Contains(t, string(e.leader().open().do(get(configNode)).Data), lines("\n", 1, 2)+"\nversion=")
	}
}
