package sim

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

var _ cluster.Operator = (*Cluster)(nil)

const superCredential = "super:operator"

func memberOf(node int, observer bool) member.Member {
	host := "node" + strconv.Itoa(node)
	return member.Member{
		ID: node, Observer: observer, ClientAddress: member.Address(host, 2181),
		Endpoints: []member.Endpoint{{Host: host, QuorumPort: 2888, ElectionPort: 3888}},
	}
}

func membersOf(voters, observers []int) (members []member.Member) {
	for _, node := range slices.Concat(voters, observers) {
		members = append(members, memberOf(node, slices.Contains(observers, node)))
	}
	return members
}

func enableReconfig(config *server.Config) {
	config.Reconfig, config.FewestVoters, config.SuperDigest = true, 1, store.Digest([]byte(superCredential))
	config.Store.Config = member.List{Members: membersOf(config.Voters, config.Observers)}.String()
}

// Reconfigure sends one reconfig request through a node, as the super user.
func (c *Cluster) Reconfigure(ctx context.Context, node int, change cluster.Change) (zk.Zxid, error) {
	var lines, leaving []string
	for _, m := range membersOf(change.Voters, change.Observers) {
		lines = append(lines, m.String())
	}
	for _, node := range change.Leaving {
		leaving = append(leaving, strconv.Itoa(node))
	}
	request := zk.Reconfig{Joining: strings.Join(lines, ","), Leaving: strings.Join(leaving, ","), FromVersion: zk.AnyConfig}
	if change.Whole {
		request.Members, request.Joining = request.Joining, ""
	}
	reply, err := c.visit(ctx, node, nil,
		zk.Request{Op: zk.OpAuth, Path: "digest", Data: []byte(superCredential)}, zk.Request{Op: zk.OpReconfig, Reconfig: &request})
	return reply.Zxid, err
}

// visit makes requests in a session of their own, which no history records, and returns the last reply.
func (c *Cluster) visit(ctx context.Context, node int, during *rehearsal, requests ...zk.Request) (reply zk.Reply, err error) {
	m, err := c.machine(node)
	if err != nil {
		return reply, err
	}
	patience := 3 * m.config.Tick
	ctx, cancel := c.scheduler.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := c.connect(ctx, node, during)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	defer c.scheduler.AfterFunc(patience, func() { conn.Close() })()

	frames := wire.AppendConnectRequest(nil, wire.ConnectRequest{TimeoutMillis: int32(2 * patience.Milliseconds())})
	for i, r := range append(slices.Clone(requests), zk.Request{Op: zk.OpCloseSession}) {
		frames = wire.AppendRequest(frames, int32(i+1), &r)
	}
	if _, err := conn.Write(frames); err != nil {
		return reply, err
	}
	// The server closes the connection after the last reply, unless something else does first.
	rest, _ := io.ReadAll(conn)
	var frame []byte
	for range 1 + len(requests) {
		if frame, rest, _ = codec.CutFrame(rest, math.MaxInt32); frame == nil {
			return reply, errNoAnswer
		}
	}
	if err = wire.DecodeReply(frame, requests[len(requests)-1].Op, &reply); err == nil && reply.Err != zk.OK {
		err = reply.Err
	}
	return reply, err
}

var errNoAnswer = errors.New("no answer came")
