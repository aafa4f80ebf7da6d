// Package agent is the first process of a node's container. It answers the harness's calls, and reports what the server does.
package agent

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/rawclient"
)

const answerTimeout = time.Second

// loopback is a port of the server, as seen from its own container.
func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// AskServer sends the server the srvr command.
func AskServer(port int) (status cluster.Status, version string) {
	answer, _ := sendSrvr(port) // ZooKeeper may end a whole answer with a reset, so the text decides and the error does not
	return statusOf(answer)
}

func sendSrvr(port int) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	return rawclient.Word(ctx, loopback(port), "srvr")
}

func statusOf(answer string) (status cluster.Status, version string) {
	srvr := rawclient.ParseSrvr(answer)
	status = cluster.Status{Role: cluster.Role(srvr.Mode), Zxid: srvr.Zxid, Epoch: srvr.Zxid.Epoch()}
	switch {
	case answer == "":
		status.Role = cluster.Unreachable
	case srvr.Mode == "standalone":
		status.Role = cluster.Leader
	case !status.Serving():
		status = cluster.Status{Role: cluster.Looking}
	}
	return status, srvr.Version
}
