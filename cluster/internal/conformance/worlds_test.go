// Package conformance holds every kind of cluster to one meaning of each operation.
package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/client"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/cluster/sim"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/zk"
)

// patience is for what must happen, on however slow a machine.
const patience = 90 * time.Second

// stage gives a plot a running cluster. It may be one that earlier plots have used.
type stage func(t *testing.T, plot func(context.Context, cluster.Cluster))

// worlds has every implementation of cluster.Cluster, under its name for --on.
var worlds = map[string]func(*testing.T, cluster.Spec) stage{
	"sim": func(_ *testing.T, spec cluster.Spec) stage {
		return func(t *testing.T, plot func(context.Context, cluster.Cluster)) {
			c, err := sim.New(spec, sim.Options{Limit: time.Hour})
			require.NoError(t, err)
			require.NoError(t, c.Run(t.Context(), func(ctx context.Context) { plot(ctx, c) }))
		}
	},
	"docker": func(t *testing.T, spec cluster.Spec) stage {
		testenv.Docker(t)
		c, err := docker.Start(t.Context(), spec, docker.Options{})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, c.Close(context.Background())) })
		return func(t *testing.T, plot func(context.Context, cluster.Cluster)) { plot(t.Context(), c) }
	},
}

// A clause is one thing that every cluster must do. It leaves the cluster as well as it found it.
type clause struct {
	name  string
	check func(*scene)
}

func inEveryWorld(t *testing.T, spec cluster.Spec, clauses ...clause) {
	t.Parallel()
	for name, open := range worlds {
		t.Run(name, func(t *testing.T) {
			heard := &monitor{}
			spec.Monitor = heard
			spec.Config = map[string]string{"tickTime": "200", "initLimit": "100", "syncLimit": "100", "maxSessionTimeout": "120000"}
			play := open(t, spec)
			for _, c := range clauses {
				if !t.Run(c.name, func(t *testing.T) {
					play(t, func(ctx context.Context, world cluster.Cluster) {
						s := &scene{Cluster: world, T: t, ctx: ctx, heard: heard}
						s.settle()
						c.check(s)
						for _, c := range s.clients {
							_ = c.Close(ctx) // its server may be gone
						}
						assert.Empty(t, heard.take())
					})
				}) {
					return // the cluster may be in any state
				}
			}
		})
	}
}

// monitor keeps the bad news.
type monitor struct {
	mu   sync.Mutex
	news string
}

func (*monitor) RoleChanged(time.Duration, int, cluster.Status) {}

func (m *monitor) Exited(at time.Duration, node int, detail string) {
	m.InvariantBroken(at, fmt.Sprint("node ", node, " exited"), detail)
}

func (m *monitor) InvariantBroken(_ time.Duration, rule, message string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.news += rule + ": " + message + "\n"
}

func (m *monitor) take() (news string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	news, m.news = m.news, ""
	return news
}

// scene is a clause's view of a cluster. It blocks only through the cluster's scheduler.
type scene struct {
	cluster.Cluster
	*testing.T
	ctx     context.Context
	heard   *monitor
	clients []*client.Client
}

func must[T any](value T, err error) func(*scene) T {
	return func(s *scene) T {
		s.Helper()
		require.NoError(s, err)
		return value
	}
}

func (s *scene) now() time.Duration { return s.Scheduler().Now() }

func (s *scene) await(what string, condition func() bool) {
	s.Helper()
	for deadline := s.now() + patience; !condition(); _ = s.Scheduler().Sleep(s.ctx, 20*time.Millisecond) {
		require.Less(s, s.now(), deadline, "waited in vain for %s", what)
	}
}

func (s *scene) role(node int) cluster.Role { return s.Status(s.ctx, node).Role }

// settle waits until every node but the absent serves in one epoch, and returns the leader and the others.
func (s *scene) settle(absent ...int) (leader int, others []int) {
	s.Helper()
	s.await("the nodes to serve", func() bool {
		leader, others = 0, nil
		var epochs []zk.Epoch
		for node := 1; node <= len(s.Addresses()); node++ {
			if slices.Contains(absent, node) {
				continue
			}
			status := s.Status(s.ctx, node)
			if epochs = append(epochs, status.Epoch); status.Role == cluster.Leader {
				leader = node
			} else if status.Serving() {
				others = append(others, node)
			}
		}
		return leader != 0 && len(others) == len(epochs)-1 && len(slices.Compact(epochs)) == 1
	})
	return leader, others
}

// changes reports whether an action on a process changed anything, and do requires that it did.
func (s *scene) changes(action func(context.Context, int) (bool, error), node int) bool {
	s.Helper()
	return must(action(s.ctx, node))(s)
}

func (s *scene) do(action func(context.Context, int) (bool, error), node int) {
	s.Helper()
	require.True(s, s.changes(action, node))
}

func (s *scene) connect(node int) *client.Client {
	s.Helper()
	ctx, cancel := s.Scheduler().WithTimeout(s.ctx, patience)
	defer cancel()
	c := must(client.Connect(ctx, client.Options{Addresses: s.Addresses()[node-1 : node], Scheduler: s.Scheduler(), SessionTimeout: 2 * time.Minute}))(s)
	s.clients = append(s.clients, c)
	return c
}

func (s *scene) beginWrite(c *client.Client) *client.Call {
	return c.Send(client.CreateRequest("/n", []byte("value"), client.CreateOptions{Mode: zk.PersistentSequential}), nil)
}

func (s *scene) write(c *client.Client) (path string) {
	s.Helper()
	return must(s.beginWrite(c).Wait(s.ctx))(s).Path
}

func (s *scene) timeToWrite(c *client.Client) time.Duration {
	began := s.now()
	s.write(c)
	return s.now() - began
}

func (s *scene) has(node int, path string) bool {
	s.Helper()
	found, _, err := s.connect(node).Exists(s.ctx, path, nil)
	require.NoError(s, err)
	return found
}

func (s *scene) timesLogged(node int, text string) (times int) {
	for _, line := range must(s.Logs(s.ctx, node))(s) {
		times += strings.Count(line.Text, text)
	}
	return times
}

func (s *scene) awaitExit() (news string) {
	s.Helper()
	s.await("a server to exit", func() bool {
		news = s.heard.take()
		return news != ""
	})
	return news
}

func between(node int, others ...int) (routes []cluster.Route) {
	for _, other := range others {
		routes = append(routes, cluster.Route{From: node, To: other}, cluster.Route{From: other, To: node})
	}
	return routes
}
