package trial

import (
	"slices"
	"strconv"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/scenario"
)

// timing tells the history what the rules about time need, or is nil if a slow machine could break them unseen.
func (t *trial) timing() *history.Timing {
	if _, measured := t.cluster.(cluster.Stalling); !measured && !t.simulated() {
		return nil
	}
	s, upgraded := t.Scenario, &scenario.Scenario{Config: t.Scenario.Config}
	if s.Upgrade.Config != nil {
		upgraded.Config = s.Upgrade.Config
	}
	voters := s.Nodes - s.Observers
	if needs := nemesis.Needs(s.Script); slices.Contains(needs, cluster.Reconfiguration) || slices.Contains(needs, cluster.Rehearsal) {
		voters = 0 // unknown, as the history does not record changes of membership
	}
	return &history.Timing{
		Voters: voters, SyncLimit: max(s.Ensemble().SyncLimit, upgraded.Ensemble().SyncLimit), InitLimit: max(s.InitLimit(), upgraded.InitLimit()),
		ReapEvery: t.reapEvery(), ReapPace: time.Minute / t.setting("znode.container.maxPerMinute", 10_000),
		ClockSpread: 2 * cluster.HealthyOffset, ClockSpreadPPM: 2 * cluster.HealthyDriftPPM,
	}
}

func (t *trial) reapEvery() time.Duration {
	return t.setting("znode.container.checkIntervalMs", 60_000) * time.Millisecond
}

// setting is a positive number of the config, or ZooKeeper's default.
func (t *trial) setting(key string, otherwise time.Duration) time.Duration {
	if n, err := strconv.ParseInt(t.Scenario.Config[key], 0, 32); err == nil && n > 0 {
		return time.Duration(n)
	}
	return otherwise
}

// mayCutOff reports whether a fault lasts long enough for a server without a quorum to have to stop serving.
func (t *trial) mayCutOff() bool {
	s := t.Scenario
	return s.Nodes > 1 && slices.ContainsFunc(s.Script, func(step nemesis.Step) bool {
		return step.Kind != "" && step.Kind != nemesis.Cut && (step.For.IsZero() || step.For.Min > 2*(s.Ensemble().SyncLimit+s.Tick()))
	})
}

func (t *trial) faultsOver() {
	t.recorder.Note(history.Note{Client: history.Client{Workload: history.Harness}, Kind: history.FaultsOver})
}
