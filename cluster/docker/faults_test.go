package docker_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/zk"
)

// A probe measures one mechanism as a client would, and that healing undoes it.
type probe struct {
	name string
	run  func(*testing.T, rig)
}

func (r rig) probe(t *testing.T, probes ...probe) {
	for _, p := range probes {
		if !t.Run(p.name, func(t *testing.T) { p.run(t, r) }) {
			return // the cluster may be in any state
		}
	}
}

func TestFaultsOnAnEnsemble(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", cluster.Spec{Nodes: 3, Needs: everyMechanism, Config: map[string]string{"syncLimit": "50"}})
	r.probe(t,
		probe{"kill", probeKill}, probe{"stop", probeStop}, probe{"pause", probePause},
		probe{"drop", probeDrop}, probe{"overlap", probeOverlap}, probe{"reject", probeReject}, probe{"cut", probeCut},
		probe{"delay", probeDelay}, probe{"clients", probeClients}, probe{"client delay", probeClientDelay},
		probe{"clock", probeClock},
		probe{"events", probeEvents}, probe{"wipe", probeWipe},
	)
}

func probeKill(t *testing.T, r rig) {
	leader, others := r.settle(t)
	conn := r.connect(t, leader)
	path, epoch := create(t, conn), r.Status(t.Context(), leader).Epoch

	did(t, r.Kill, leader)
	requireBroken(t, conn)
	assert.False(t, must(r.Kill(t.Context(), leader))(t), "a dead node cannot be killed")
	assert.Equal(t, cluster.Down, r.Status(t.Context(), leader).Role)
	eventually(t, "the monitor to hear of a new leader", func() bool {
		return r.news.role(leader) == cluster.Down && (r.news.role(others[0]) == cluster.Leader || r.news.role(others[1]) == cluster.Leader)
	})

	did(t, r.Start, leader)
	assert.False(t, must(r.Start(t.Context(), leader))(t), "a running node cannot be started")
	r.settle(t)
	assert.Greater(t, r.Status(t.Context(), leader).Epoch, epoch)
	assert.True(t, exists(t, r.connect(t, leader), path))
}

func probeStop(t *testing.T, r rig) {
	_, others := r.settle(t)
	node := others[0]
	conn := r.connect(t, node)
	did(t, r.Pause, node)
	before := r.Scheduler().Now()
	did(t, r.Stop, node)
	requireBroken(t, conn)

	lines := must(r.Logs(t.Context(), node))(t)
	last := lines[len(lines)-1]
	assert.Contains(t, last.Text, "zabd stopped", "a paused server still gets to stop by itself")
	assert.InDelta(t, before, last.At, float64(r.Scheduler().Now()-before+time.Second), "log lines are on the run's clock")
	did(t, r.Start, node)
}

func probePause(t *testing.T, r rig) {
	leader, _ := r.settle(t)
	conn := r.connect(t, leader)
	did(t, r.Pause, leader)
	assert.False(t, must(r.Pause(t.Context(), leader))(t))
	assert.Equal(t, cluster.Unreachable, r.Status(t.Context(), leader).Role)
	read := begin(conn, readRoot)
	requireUnanswered(t, read)
	did(t, r.Resume, leader)
	require.NoError(t, <-read)
}

func probeDrop(t *testing.T, r rig) {
	leader, others := r.settle(t)
	near, far := r.connect(t, leader), r.connect(t, others[0])
	heal := r.impair(t, cluster.Link{Routes: []cluster.Route{{From: leader, To: others[0]}}, Drop: true})
	path := create(t, near)
	assert.Never(t, func() bool { return exists(t, far, path) }, silence, silence/4)
	heal()
	far = r.connect(t, others[0])
	eventually(t, "the write to arrive", func() bool { return exists(t, far, path) })
}

func probeOverlap(t *testing.T, r rig) {
	leader, others := r.settle(t)
	conn := r.connect(t, leader)
	first := must(r.Impair(t.Context(), cluster.Link{Routes: both(leader, others...), Drop: true}))(t)
	second := r.impair(t, cluster.Link{Routes: both(leader, others...), Drop: true})
	must(first(t.Context()))(t)
	write := begin(conn, rawclient.Create(newPath(), nil))
	requireUnanswered(t, write)
	second()
	require.NoError(t, <-write)
}

func probeReject(t *testing.T, r rig) {
	leader, others := r.settle(t)
	conn := r.connect(t, others[0])
	heal := r.impair(t, cluster.Link{Routes: both(others[0], leader, others[1]), Reject: true})
	_, err := conn.Do(rawclient.Create(newPath(), nil))
	require.Error(t, err)
	eventually(t, "the follower to look for a leader", func() bool { return r.Status(t.Context(), others[0]).Role == cluster.Looking })
	heal()
	create(t, r.connect(t, others[0]))
}

func probeCut(t *testing.T, r rig) {
	leader, others := r.settle(t)
	cutOff, spared := r.connect(t, others[0]), r.connect(t, others[1])
	assert.Positive(t, must(r.Cut(t.Context(), []cluster.Route{{From: others[0], To: leader}}))(t))
	eventually(t, "the follower to drop its clients", func() bool { return <-begin(cutOff, readRoot) != nil })
	create(t, spared)
	create(t, r.connect(t, others[0]))
}

const delay = 150 * time.Millisecond

func probeDelay(t *testing.T, r rig) {
	leader, others := r.settle(t)
	conn := r.connect(t, leader)
	write := rawclient.Set(create(t, conn), make([]byte, 5000)) // several packets
	heal := r.impair(t, cluster.Link{Routes: both(leader, others...), Delay: delay, Jitter: delay / 3})
	for range 3 {
		assert.GreaterOrEqual(t, timeOf(t, conn, write), 2*(delay-delay/3))
	}
	requireQuick(t, conn, readRoot, delay/2)
	heal()
	requireQuick(t, conn, write, delay)
}

func probeClientDelay(t *testing.T, r rig) {
	conn := r.connect(t, 1)
	for _, route := range both(cluster.Clients, 1) {
		heal := r.impair(t, cluster.Link{Routes: []cluster.Route{route}, Delay: delay})
		assert.GreaterOrEqual(t, timeOf(t, conn, readRoot), delay)
		requireQuick(t, conn, readRoot, 2*delay) // one way only
		heal()
		requireQuick(t, conn, readRoot, delay)
	}
}

// probeClients damages the traffic between node 1 and its clients.
func probeClients(t *testing.T, r rig) {
	r.settle(t)
	conn := r.connect(t, 1)
	for _, route := range both(cluster.Clients, 1) {
		heal := r.impair(t, cluster.Link{Routes: []cluster.Route{route}, Drop: true})
		read := begin(conn, readRoot)
		requireUnanswered(t, read)
		assert.True(t, r.Status(t.Context(), 1).Serving(), "the harness still sees the node")
		heal()
		require.NoError(t, <-read)
	}

	heal := r.impair(t, cluster.Link{Routes: both(cluster.Clients, 1), LossPercent: 15})
	const retransmission = 200 * time.Millisecond
	eventually(t, "a request to be sent again", func() bool { return timeOf(t, conn, readRoot) >= retransmission })
	eventually(t, "a request to get through at once", func() bool { return timeOf(t, conn, readRoot) < retransmission })
	heal()

	heal = r.impair(t, cluster.Link{Routes: both(cluster.Clients, 1), Reject: true})
	requireBroken(t, conn)
	heal()

	probeClientCut(t, r)
}

func probeClientCut(t *testing.T, r rig) {
	r.settle(t)
	conn := r.connect(t, 1)
	assert.Positive(t, must(r.Cut(t.Context(), []cluster.Route{{From: cluster.Clients, To: 1}}))(t))
	requireBroken(t, conn)
	create(t, r.connect(t, 1))
}

// stampedError is how far the leader's clock is from ours, by the time that it stamps on a new node.
func stampedError(t *testing.T, conn *rawclient.Conn) (least, most time.Duration) {
	t.Helper()
	before := time.Now()
	stat := must(conn.Do(zk.Request{Op: zk.OpExists, Path: create(t, conn)}))(t).Stat
	stamp := time.UnixMilli(stat.Ctime)
	return time.Until(stamp), stamp.Add(time.Millisecond).Sub(before)
}

func requireClockError(t *testing.T, r rig, node int, want time.Duration) {
	t.Helper()
	least, most := stampedError(t, r.connect(t, node))
	require.True(t, least <= want && want <= most, "the clock is off by %v to %v, not %v", least, most, want)
	measured, seen := r.MeasureClock(t.Context(), node)
	require.True(t, !seen || measured == want, "measured %v, not %v", measured, want)
}

func (r rig) setClocks(t *testing.T, skew cluster.Skew) {
	t.Helper()
	for node := 1; node <= r.nodes; node++ {
		require.NoError(t, r.SetClock(t.Context(), node, skew))
	}
	for node := 1; node <= r.nodes; node++ {
		eventually(t, "the clock to be seen", func() bool {
			_, seen := r.MeasureClock(t.Context(), node)
			return seen
		})
	}
	r.settle(t)
}

func probeClock(t *testing.T, r rig) {
	leader, _ := r.settle(t)
	r.setClocks(t, cluster.Skew{Offset: -time.Hour})
	requireClockError(t, r, leader, -time.Hour)

	did(t, r.Kill, leader)
	_, seen := r.MeasureClock(t.Context(), leader)
	assert.False(t, seen)
	did(t, r.Start, leader)
	r.settle(t)
	eventually(t, "the skew to outlive a restart", func() bool {
		measured, _ := r.MeasureClock(t.Context(), leader)
		return measured == -time.Hour
	})
	requireClockError(t, r, leader, -time.Hour)

	began := time.Now()
	r.setClocks(t, cluster.Skew{Offset: -time.Hour, DriftPPM: 500_000})
	conn := r.connect(t, leader)
	eventually(t, "the clock to gain", func() bool {
		least, _ := stampedError(t, conn)
		require.LessOrEqual(t, least+time.Hour, time.Since(began)/2)
		return least+time.Hour > 200*time.Millisecond
	})

	r.setClocks(t, cluster.Skew{})
	// Healing moved the clocks an hour forward, which a server may take a moment to get over.
	eventually(t, "a write", func() bool { return <-begin(r.connect(t, leader), rawclient.Create(newPath(), nil)) == nil })
	requireClockError(t, r, leader, 0)
}

// probeMonotonicClock expires a session that has minutes left. It needs a lone voter, as a new leader would renew the session.
func probeMonotonicClock(t *testing.T, r rig) {
	r.settle(t)
	conn := r.connect(t, 1)
	var skew cluster.Skew
	eventually(t, "the session to expire", func() bool {
		// One jump may not do, if the server had yet to count the handshake as a sign of life.
		skew.Offset += 5 * time.Minute
		require.NoError(t, r.SetClock(t.Context(), 1, skew))
		return slices.ContainsFunc(r.log(t.Context(), 1), func(line string) bool {
			return strings.Contains(line, "session expired") && strings.Contains(line, conn.Resume.Session.String())
		})
	})
	eventually(t, "the session to be refused", func() bool {
		_, err := rawclient.Dial(t.Context(), r.Addresses()[0], conn.Resume)
		return errors.Is(err, rawclient.ErrExpired)
	})
	r.setClocks(t, cluster.Skew{})
}

func probeWipe(t *testing.T, r rig) {
	r.settle(t)
	path := create(t, r.connect(t, 1))
	_, err := r.Wipe(t.Context(), 1)
	require.ErrorContains(t, err, "must be down")
	for node := 1; node <= r.nodes; node++ {
		did(t, r.Kill, node)
		assert.Positive(t, must(r.Wipe(t.Context(), node))(t))
	}
	for node := 1; node <= r.nodes; node++ {
		did(t, r.Start, node)
	}
	r.settle(t)
	assert.False(t, exists(t, r.connect(t, 1), path))
}
