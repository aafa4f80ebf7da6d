// Package operator makes an operator's requests, for every kind of cluster.
package operator

import (
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/zk"
)

// The super user of an ensemble that is to be reconfigured.
const (
	User     = "super"
	Password = "operator"
)

// Members gives the nodes' lines their numbers and roles.
func Members(voters, observers []int, line func(node int) member.Member) (members []member.Member) {
	for _, node := range slices.Concat(voters, observers) {
		m := line(node)
		m.ID, m.Observer = node, slices.Contains(observers, node)
		members = append(members, m)
	}
	return members
}

// Reconfig is the requests that make a change as the super user.
func Reconfig(change cluster.Change, line func(node int) member.Member) []zk.Request {
	var lines, leaving []string
	for _, m := range Members(change.Voters, change.Observers, line) {
		lines = append(lines, m.String())
	}
	for _, node := range change.Leaving {
		leaving = append(leaving, strconv.Itoa(node))
	}
	request := zk.Reconfig{Joining: strings.Join(lines, ","), Leaving: strings.Join(leaving, ","), FromVersion: zk.AnyConfig}
	if change.Whole {
		request.Members, request.Joining = request.Joining, ""
	}
	return []zk.Request{{Op: zk.OpAuth, Path: "digest", Data: []byte(User + ":" + Password)}, {Op: zk.OpReconfig, Reconfig: &request}}
}

var errNoAnswer = errors.New("no answer came")

// Visit makes requests in a session of their own, which no history records, and returns the last reply. The caller closes conn in time.
func Visit(conn io.ReadWriter, timeout time.Duration, requests ...zk.Request) (reply zk.Reply, err error) {
	frames := wire.AppendConnectRequest(nil, wire.ConnectRequest{TimeoutMillis: int32(timeout.Milliseconds())})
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
