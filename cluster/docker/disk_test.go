package docker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/rawclient"
)

func TestFaultsOnALoneServer(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", cluster.Spec{Nodes: 1, Needs: []cluster.Mechanism{cluster.DiskControl, cluster.ClockControl, cluster.Triggers}})
	r.probe(t,
		probe{"disarm", probeDisarm}, probe{"slow", probeSlowDisk}, probe{"power loss", probePowerLoss},
		probe{"sync trigger", probeSyncTrigger}, probe{"monotonic clock", probeMonotonicClock},
		probe{"full", probeTrouble(cluster.DiskTrouble{Full: true}, "no space left on device")},
		probe{"failing", probeTrouble(cluster.DiskTrouble{Failing: true}, "input/output error")},
		probe{"corrupt", probeCorrupt},
	)
}

func (r rig) setDisk(t *testing.T, trouble cluster.DiskTrouble) (calls int64) {
	t.Helper()
	return must(r.SetDisk(t.Context(), 1, trouble))(t)
}

func probeSlowDisk(t *testing.T, r rig) {
	conn := r.connect(t, 1)
	write := rawclient.Set(create(t, conn), nil)
	r.setDisk(t, cluster.DiskTrouble{SyncDelay: delay})
	assert.GreaterOrEqual(t, timeOf(t, conn, write), delay)
	assert.Positive(t, r.setDisk(t, cluster.DiskTrouble{SyncDelay: time.Hour}))

	// Neither a pause nor healing has to wait for a sync.
	stuck := begin(conn, write)
	requireUnanswered(t, stuck)
	did(t, r.Pause, 1)
	did(t, r.Resume, 1)
	r.setDisk(t, cluster.DiskTrouble{})
	require.NoError(t, <-stuck)
	requireQuick(t, conn, write, delay)
}

// probePowerLoss leaves a write between the log and its sync, and kills the server with and without its cache.
func probePowerLoss(t *testing.T, r rig) {
	for _, losePower := range []bool{false, true} {
		conn := r.connect(t, 1)
		synced, unsynced := create(t, conn), newPath()
		r.setDisk(t, cluster.DiskTrouble{SyncDelay: time.Hour})
		begin(conn, rawclient.Create(unsynced, nil))
		eventually(t, "the sync", func() bool { return r.setDisk(t, cluster.DiskTrouble{SyncDelay: time.Hour}) > 0 })
		did(t, r.Kill, 1)
		if losePower {
			assert.Positive(t, must(r.LosePower(t.Context(), 1, cluster.DropUnsynced))(t))
		}
		r.setDisk(t, cluster.DiskTrouble{})
		did(t, r.Start, 1)
		conn = r.connect(t, 1)
		assert.True(t, exists(t, conn, synced))
		assert.Equal(t, !losePower, exists(t, conn, unsynced))
	}
}

func (r rig) awaitExit(t *testing.T) (detail string) {
	t.Helper()
	eventually(t, "the server to exit", func() bool {
		detail = strings.Join(r.news.takeExits(), "\n")
		return detail != ""
	})
	return detail
}

func probeTrouble(trouble cluster.DiskTrouble, complaint string) func(*testing.T, rig) {
	return func(t *testing.T, r rig) {
		conn := r.connect(t, 1)
		path := create(t, conn)
		r.setDisk(t, trouble)
		_, err := conn.Do(rawclient.Create(newPath(), nil))
		require.Error(t, err)
		detail := r.awaitExit(t)
		assert.Contains(t, detail, "exit status 1")
		assert.Contains(t, detail, complaint)

		assert.Positive(t, r.setDisk(t, cluster.DiskTrouble{}))
		did(t, r.Start, 1)
		conn = r.connect(t, 1)
		assert.True(t, exists(t, conn, path))
		create(t, conn)
	}
}

func probeCorrupt(t *testing.T, r rig) {
	refill := func() (last string) {
		must(r.Kill(t.Context(), 1))(t)
		must(r.Wipe(t.Context(), 1))(t)
		assert.Empty(t, must(r.Corrupt(t.Context(), 1, cluster.Corruption{}))(t), "there is nothing to damage")
		did(t, r.Start, 1)
		conn := r.connect(t, 1)
		for range 50 {
			last = create(t, conn)
		}
		did(t, r.Kill, 1)
		return last
	}
	refill()
	assert.Regexp(t, `^flipped bit \d of byte \d+ in log\.`, must(r.Corrupt(t.Context(), 1, cluster.Corruption{Seed: 1}))(t))
	did(t, r.Start, 1)
	assert.Contains(t, r.awaitExit(t), "log.")

	last := refill()
	assert.Regexp(t, `^cut log\.`, must(r.Corrupt(t.Context(), 1, cluster.Corruption{Truncate: true, Seed: 1}))(t))
	did(t, r.Start, 1)
	var refused bool
	eventually(t, "the server to serve or refuse", func() bool {
		refused = len(r.news.takeExits()) > 0
		return refused || r.Status(t.Context(), 1).Serving()
	})
	assert.True(t, refused || !exists(t, r.connect(t, 1), last))
}
