package docker

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
	"github.com/zabotage/zabotage/cluster/internal/operator"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/zk"
)

// operatorPatience is how long a server has to answer a reconfig.
const operatorPatience = 2 * time.Second

func reconfigSettings() map[string]string {
	return map[string]string{
		"reconfigEnabled": "true", "standaloneEnabled": "false",
		"DigestAuthenticationProvider.superDigest": client.DigestACL(zk.PermAll, operator.User, operator.Password).ID,
	}
}

// line is a node's line in the membership, without its number and role.
func (l layout) line(peer netip.Addr) member.Member {
	return member.Member{
		ClientAddress: member.Address("0.0.0.0", l.clientPort()),
		Endpoints:     []member.Endpoint{{Host: peer.String(), QuorumPort: sidecar.QuorumPort, ElectionPort: sidecar.ElectionPort}},
	}
}

func (e *ensemble) Reconfigure(ctx context.Context, node int, change cluster.Change) (zk.Zxid, error) {
	n, err := e.node(node)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, operatorPatience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.clientAddress)
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	requests := operator.Reconfig(change, func(node int) member.Member { return e.layout.line(e.nodes[node-1].peerAddress) })
	reply, err := operator.Visit(conn, operatorPatience, requests...)
	return reply.Zxid, err
}
