package sim

import (
	"context"
	"strconv"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/internal/operator"
	"github.com/zabotage/zabotage/internal/zabd/server"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
	"github.com/zabotage/zabotage/store"
	"github.com/zabotage/zabotage/zk"
)

var (
	_ cluster.Reconfigurer = (*Cluster)(nil)
	_ cluster.Rehearser    = (*Cluster)(nil)
)

func lineOf(node int) member.Member {
	host := "node" + strconv.Itoa(node)
	return member.Member{ClientAddress: member.Address(host, 2181), Endpoints: []member.Endpoint{{Host: host, QuorumPort: 2888, ElectionPort: 3888}}}
}

func operatorsDigest() string { return store.Digest([]byte(operator.User + ":" + operator.Password)) }

func enableReconfig(config *server.Config) {
	config.Reconfig, config.FewestVoters, config.SuperDigest = true, 1, operatorsDigest()
	config.Store.Config = member.List{Members: operator.Members(config.Voters, config.Observers, lineOf)}.String()
}

// Reconfigure sends one reconfig request through a node, as the super user.
func (c *Cluster) Reconfigure(ctx context.Context, node int, change cluster.Change) (zk.Zxid, error) {
	reply, err := c.visit(ctx, node, nil, operator.Reconfig(change, lineOf)...)
	return reply.Zxid, err
}

func (c *Cluster) visit(ctx context.Context, node int, during *rehearsal, requests ...zk.Request) (reply zk.Reply, err error) {
	m, err := c.machine(node)
	if err != nil {
		return reply, err
	}
	patience := 3 * m.config.Tick
	ctx, cancel := c.scheduler.WithTimeout(ctx, patience)
	defer cancel()
	conn := &clientConn{during: during}
	if err := c.connect(ctx, node, conn); err != nil {
		return reply, err
	}
	defer conn.Close()
	defer c.scheduler.AfterFunc(patience, func() { conn.Close() })()
	return operator.Visit(conn, 2*patience, requests...)
}
