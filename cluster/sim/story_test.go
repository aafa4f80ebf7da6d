package sim

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/cluster"
)

const tick = 100 * time.Millisecond

// story is a test's view of a running ensemble, and the ensemble's monitor.
type story struct {
	*Cluster
	t             *testing.T
	ctx           context.Context
	exits, broken []string
}

func (s *story) RoleChanged(time.Duration, int, cluster.Status) {}

func (s *story) Exited(_ time.Duration, _ int, detail string) { s.exits = append(s.exits, detail) }

func (s *story) InvariantBroken(_ time.Duration, rule, _ string) { s.broken = append(s.broken, rule) }

// tell runs plot once every node serves. The plot must clear any exits and broken invariants that it expects.
func tell(t *testing.T, spec cluster.Spec, options Options, plot func(s *story)) {
	t.Helper()
	s := &story{t: t}
	config := map[string]string{"tickTime": "100", "initLimit": "10", "syncLimit": "5"}
	maps.Copy(config, spec.Config)
	spec.Config, spec.Monitor, options.Limit = config, s, time.Hour
	var err error
	s.Cluster, err = New(spec, options)
	require.NoError(t, err)
	require.NoError(t, s.Run(t.Context(), func(ctx context.Context) {
		s.ctx = ctx
		s.awaitServing()
		plot(s)
	}))
	require.Empty(t, s.exits)
	require.Empty(t, s.broken)
}

func (s *story) sleep(d time.Duration) { require.NoError(s.t, s.scheduler.Sleep(s.ctx, d)) }

func (s *story) await(what string, condition func() bool) {
	s.t.Helper()
	for deadline := s.now() + time.Minute; !condition(); s.sleep(time.Millisecond) {
		require.Less(s.t, s.now(), deadline, "waiting for %s", what)
	}
}

func (s *story) role(node int) cluster.Role { return s.Status(s.ctx, node).Role }

func (s *story) awaitServing() {
	s.t.Helper()
	for node := 1; node <= len(s.machines); node++ {
		s.await("a node to serve", func() bool { return s.Status(s.ctx, node).Serving() })
	}
}

// awaitRole returns a node that has the role, other than the one to avoid.
func (s *story) awaitRole(role cluster.Role, avoid int) (node int) {
	s.t.Helper()
	s.await(string(role), func() bool {
		for node = 1; node <= len(s.machines); node++ {
			if node != avoid && s.role(node) == role {
				return true
			}
		}
		return false
	})
	return node
}

func (s *story) do(act func(context.Context, int) (bool, error), nodes ...int) {
	s.t.Helper()
	for _, node := range nodes {
		changed, err := act(s.ctx, node)
		require.NoError(s.t, err)
		require.True(s.t, changed)
	}
}

func (s *story) losePower(nodes ...int) (lost int) {
	s.do(s.Kill, nodes...)
	for _, node := range nodes {
		writes, err := s.LosePower(s.ctx, node, cluster.DropUnsynced)
		require.NoError(s.t, err)
		lost += writes
	}
	return lost
}

// impair damages a node's traffic with its peers, or with Clients if that is among them.
func (s *story) impair(link cluster.Link, node int, others ...int) (heal func() int64) {
	for _, other := range others {
		if other != node {
			link.Routes = append(link.Routes, cluster.Route{From: node, To: other}, cluster.Route{From: other, To: node})
		}
	}
	undo, err := s.Impair(s.ctx, link)
	require.NoError(s.t, err)
	return func() int64 {
		packets, err := undo(s.ctx)
		require.NoError(s.t, err)
		return packets
	}
}

func (s *story) connect(node int) *client.Client {
	s.t.Helper()
	c, err := client.Connect(s.ctx, client.Options{
		Addresses: s.Addresses()[node-1 : node], Scheduler: s.scheduler, Seed: 1, SessionTimeout: 20 * tick,
	})
	require.NoError(s.t, err)
	return c
}

// create reports how long the write took.
func (s *story) create(c *client.Client, path string) time.Duration {
	s.t.Helper()
	began := s.now()
	_, _, err := c.Create(s.ctx, path, []byte(path), client.CreateOptions{})
	require.NoError(s.t, err)
	return s.now() - began
}

func (s *story) has(node int, path string) bool {
	s.t.Helper()
	found, _, err := s.connect(node).Exists(s.ctx, path, nil)
	require.NoError(s.t, err)
	return found
}
