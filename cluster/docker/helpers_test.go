package docker_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/zk"
)

const (
	// patience is for what must happen, on however slow a machine.
	patience = 90 * time.Second
	// silence is how long a test listens for what must not come.
	silence = 400 * time.Millisecond
)

var everyMechanism = []cluster.Mechanism{
	cluster.PacketFilter, cluster.PacketDelay, cluster.ConnectionCut, cluster.ClockControl, cluster.DiskControl, cluster.Triggers,
}

// rig is a cluster, seen as its clients see it.
type rig struct {
	cluster.Cluster
	nodes int
	news  *news
}

// news is what a cluster told its monitor.
type news struct {
	mu    sync.Mutex
	roles map[int][]cluster.Role
	exits []string
}

func (n *news) RoleChanged(_ time.Duration, node int, status cluster.Status) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.roles[node] = append(n.roles[node], status.Role)
}

func (n *news) Exited(_ time.Duration, node int, detail string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.exits = append(n.exits, fmt.Sprintf("node %d: %s", node, detail))
}

func (*news) InvariantBroken(time.Duration, string, string) {}

func (n *news) role(node int) cluster.Role {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.roles[node]) == 0 {
		return ""
	}
	return n.roles[node][len(n.roles[node])-1]
}

func (n *news) takeExits() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	exits := n.exits
	n.exits = nil
	return exits
}

// startRig fails the test if any server exits unasked, unless the test takes that news itself.
func startRig(t *testing.T, server string, spec cluster.Spec) rig {
	t.Helper()
	testenv.Docker(t)
	r := rig{nodes: spec.Nodes, news: &news{roles: map[int][]cluster.Role{}}}
	config := map[string]string{"tickTime": "200", "initLimit": "100", "syncLimit": "15", "maxSessionTimeout": "120000"}
	maps.Copy(config, spec.Config)
	spec.Config, spec.Monitor = config, r.news
	var err error
	r.Cluster, err = docker.Start(t.Context(), spec, docker.Options{Server: server})
	require.NoError(t, err)
	t.Cleanup(func() {
		for node := 1; t.Failed() && node <= r.nodes; node++ {
			lines := r.log(context.Background(), node)
			t.Logf("node %d:\n%s", node, strings.Join(lines[max(len(lines)-40, 0):], "\n"))
		}
		assert.NoError(t, r.Close(context.Background()))
		assert.Empty(t, r.news.takeExits())
	})
	r.settle(t)
	return r
}

func (r rig) log(ctx context.Context, node int) (texts []string) {
	lines, _ := r.Logs(ctx, node)
	for _, line := range lines {
		texts = append(texts, line.Text)
	}
	return texts
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// settle waits until every node serves in one epoch, and returns the leader and the others.
func (r rig) settle(t *testing.T) (leader int, others []int) {
	t.Helper()
	eventually(t, "every node to serve", func() bool {
		leader, others = 0, nil
		var epochs []zk.Epoch
		for node := 1; node <= r.nodes; node++ {
			status := r.Status(t.Context(), node)
			if epochs = append(epochs, status.Epoch); status.Role == cluster.Leader {
				leader = node
			} else if status.Serving() {
				others = append(others, node)
			}
		}
		return leader != 0 && len(others) == r.nodes-1 && len(slices.Compact(epochs)) == 1
	})
	return leader, others
}

func (r rig) connect(t *testing.T, node int) (conn *rawclient.Conn) {
	t.Helper()
	eventually(t, fmt.Sprint("a session on node ", node), func() bool {
		conn, _ = rawclient.Dial(t.Context(), r.Addresses()[node-1], rawclient.NewSession(2*time.Minute))
		return conn != nil
	})
	t.Cleanup(func() { conn.Close() })
	return conn
}

// did checks a process fault that must change something.
func did(t *testing.T, action func(context.Context, int) (bool, error), nodes ...int) {
	t.Helper()
	for _, node := range nodes {
		changed, err := action(t.Context(), node)
		require.NoError(t, err)
		require.True(t, changed)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

var paths atomic.Int64

func newPath() string { return fmt.Sprint("/n", paths.Add(1)) }

func create(t *testing.T, conn *rawclient.Conn) (path string) {
	t.Helper()
	path = newPath()
	must(conn.Do(rawclient.Create(path, []byte("value"))))(t)
	return path
}

func exists(t *testing.T, conn *rawclient.Conn, path string) bool {
	t.Helper()
	reply, err := conn.Do(zk.Request{Op: zk.OpExists, Path: path})
	if reply.Err != zk.ErrNoNode {
		require.NoError(t, err)
	}
	return err == nil
}

var readRoot = zk.Request{Op: zk.OpExists, Path: "/"}

// begin sends a request, and returns where its outcome will arrive.
func begin(conn *rawclient.Conn, request zk.Request) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := conn.Do(request)
		outcome <- err
	}()
	return outcome
}

func requireUnanswered(t *testing.T, outcome <-chan error) {
	t.Helper()
	select {
	case err := <-outcome:
		require.Fail(t, "the request ended", "error: %v", err)
	case <-time.After(silence):
	}
}

// requireBroken tells a connection that ended from one that only hung.
func requireBroken(t *testing.T, conn *rawclient.Conn) {
	t.Helper()
	_, err := conn.Do(readRoot)
	require.Error(t, err)
	require.NotContains(t, err.Error(), "timeout")
}

func timeOf(t *testing.T, conn *rawclient.Conn, request zk.Request) time.Duration {
	t.Helper()
	began := time.Now()
	must(conn.Do(request))(t)
	return time.Since(began)
}

// requireQuick waits for a request to take less than limit, which no load can prevent for ever, but a delay does.
func requireQuick(t *testing.T, conn *rawclient.Conn, request zk.Request, limit time.Duration) {
	t.Helper()
	eventually(t, "a quick answer", func() bool { return timeOf(t, conn, request) < limit })
}

func both(a int, others ...int) (routes []cluster.Route) {
	for _, b := range others {
		routes = append(routes, cluster.Route{From: a, To: b}, cluster.Route{From: b, To: a})
	}
	return routes
}

// impair returns a function that heals the link, and requires that it met packets.
func (r rig) impair(t *testing.T, link cluster.Link) (heal func() int64) {
	t.Helper()
	undo := must(r.Impair(t.Context(), link))(t)
	t.Cleanup(func() { _, _ = undo(context.Background()) })
	return func() int64 {
		t.Helper()
		packets := must(undo(t.Context()))(t)
		require.Positive(t, packets)
		return packets
	}
}

func requireApache(t *testing.T) {
	t.Helper()
	testenv.File(t, "/usr/share/java/zookeeper.jar", "zookeeper")
	testenv.Command(t, "java", "default-jdk-headless")
}
