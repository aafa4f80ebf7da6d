package trial

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/sched"
)

// roleScript is a cluster whose nodes' roles depend only on the time.
type roleScript struct {
	cluster.Cluster
	roles func() []cluster.Role
}

func (r roleScript) Status(_ context.Context, node int) cluster.Status {
	return cluster.Status{Role: r.roles()[node-1]}
}

func TestRecoveryIsFailedOnlyForAStuckEnsembleThatAnswers(t *testing.T) {
	const leader, follower, looking, unreachable = cluster.Leader, cluster.Follower, cluster.Looking, cluster.Unreachable
	type roles = []cluster.Role
	for name, c := range map[string]struct {
		on string
		// phases each last 50 s, and the last for ever.
		phases []roles
		// stalled is whether the machine gives the servers no time.
		stalled bool
		want    string
	}{
		"slow but advancing":       {Docker, []roles{{looking, looking, looking}, {leader, follower, looking}, {leader, follower, follower}}, false, "recovered"},
		"stuck":                    {Docker, []roles{{leader, follower, looking}}, false, history.NeverRecovered},
		"two leaders for good":     {Docker, []roles{{leader, follower, leader}}, false, history.NeverRecovered},
		"silent, as on a slow box": {Docker, []roles{{leader, follower, unreachable}}, true, doubtNote},
		"silent on an idle box":    {Docker, []roles{{leader, follower, unreachable}}, false, history.NeverRecovered},
		"silent for a while":       {Docker, []roles{{looking, looking, unreachable}, {looking, looking, looking}, {leader, follower, follower}}, true, "recovered"},
		"silent in the simulator":  {Sim, []roles{{leader, follower, unreachable}}, false, history.NeverRecovered},
	} {
		t.Run(name, func(t *testing.T) {
			v := sched.NewVirtual(sched.VirtualOptions{})
			trial := newTrial(shortRun(t, ""), Settings{Options: Options{On: c.on}})
			trial.sched, trial.recorder = v, history.NewRecorder(history.RecorderOptions{Now: v.Now, Keep: true})
			trial.monitor.attach(trial.recorder, nil)
			trial.cluster = roleScript{roles: func() roles { return c.phases[min(int(v.Now()/(50*time.Second)), len(c.phases)-1)] }}
			trial.running.measured = c.stalled
			var got []string
			require.NoError(t, v.Run(t.Context(), func(ctx context.Context) {
				if trial.recover(ctx) {
					got = append(got, "recovered")
				}
			}))
			require.NoError(t, trial.recorder.Close(true))
			for _, incident := range trial.recorder.History().Incidents {
				got = append(got, incident.Rule)
			}
			for _, note := range trial.recorder.History().Notes {
				got = append(got, note.Kind)
			}
			assert.Equal(t, []string{c.want}, got)
		})
	}
}

func TestAServerThatSaysItServesMustAcknowledgeAWrite(t *testing.T) {
	v := sched.NewVirtual(sched.VirtualOptions{})
	trial := newTrial(shortRun(t, ""), Settings{Options: Options{On: Sim}})
	trial.sched = v
	trial.cluster = roleScript{roles: func() []cluster.Role { return []cluster.Role{cluster.Leader, cluster.Follower, cluster.Follower} }}
	require.NoError(t, v.Run(t.Context(), func(ctx context.Context) {
		assert.False(t, trial.demandWrites(ctx, func(ctx context.Context, node int) error {
			return v.Sleep(ctx, map[int]time.Duration{1: time.Second, 2: time.Hour, 3: 50 * time.Second}[node])
		}))
	}))
	require.Len(t, trial.monitor.incidents, 1)
	assert.Equal(t, history.NeverRecovered, trial.monitor.incidents[0].Rule)
	assert.Equal(t, 2, trial.monitor.incidents[0].Node)
}
