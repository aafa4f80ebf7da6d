// Package agent is the first process of a node's container. It answers the harness's calls, and reports what the server does.
package agent

import (
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/zk"
)

const (
	answerTimeout = time.Second
	maxAnswer     = 64 << 10
)

// clientAddress is the server's client port, as seen from its own container.
var clientAddress = net.JoinHostPort("127.0.0.1", strconv.Itoa(sidecar.ClientPort))

// AskServer sends the server the srvr command.
func AskServer() (status cluster.Status, version string) {
	unreachable := cluster.Status{Role: cluster.Unreachable}
	conn, err := net.DialTimeout("tcp", clientAddress, answerTimeout)
	if err != nil {
		return unreachable, ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(answerTimeout))
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return unreachable, ""
	}
	// ZooKeeper may end a whole answer with a reset, so the text decides and the error does not.
	answer, _ := io.ReadAll(io.LimitReader(conn, maxAnswer))
	return parseSrvr(string(answer))
}

func parseSrvr(answer string) (status cluster.Status, version string) {
	if answer == "" {
		return cluster.Status{Role: cluster.Unreachable}, ""
	}
	fields := map[string]string{}
	for line := range strings.Lines(answer) {
		key, value, _ := strings.Cut(line, ":")
		fields[key] = strings.TrimSpace(value)
	}
	version, _, _ = strings.Cut(fields["Zookeeper version"], ",")
	version = strings.TrimSuffix(strings.TrimSuffix(version, "${mvngit.commit.id}"), "-")

	switch mode := cluster.Role(fields["Mode"]); mode {
	case cluster.Leader, cluster.Follower, cluster.Observer:
		status.Role = mode
	case "standalone":
		status.Role = cluster.Leader
	default:
		return cluster.Status{Role: cluster.Looking}, version
	}
	zxid, _ := strconv.ParseUint(fields["Zxid"], 0, 64)
	status.Zxid = zk.Zxid(zxid)
	status.Epoch = status.Zxid.Epoch()
	return status, version
}
