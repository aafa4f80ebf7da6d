package sim

import (
	"context"
	"slices"
	"strconv"
	"time"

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
	conn := &clientConn{during: during}
	hangUp, err := m.call(ctx, conn)
	if err != nil {
		return reply, err
	}
	defer hangUp()
	return operator.Visit(conn, 2*m.patience(), requests...)
}

// blankWrites take zxids, and fit any tree.
func blankWrites(count int) []zk.Request {
	return slices.Repeat([]zk.Request{{Op: zk.OpSetData, Path: "/", Version: zk.AnyVersion}}, count)
}

// patience is how long a visit to a node may take. Where the network is slow on purpose, that is longer.
func (m *machine) patience() time.Duration { return 3*m.config.Tick + 10*m.cluster.options.Latency.Min }

// call connects to a node, and closes the connection when patience runs out.
func (m *machine) call(ctx context.Context, conn *clientConn) (hangUp func(), err error) {
	v := m.cluster.scheduler
	ctx, cancel := v.WithTimeout(ctx, m.patience())
	defer cancel()
	if err := m.cluster.connect(ctx, m.config.ID, conn); err != nil {
		return nil, err
	}
	stop := v.AfterFunc(m.patience(), func() { conn.Close() })
	return func() {
		stop()
		conn.Close()
	}, nil
}
