package conformance

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/testenv"
	"github.com/zabotage/zabotage/runner"
	"github.com/zabotage/zabotage/scenario"
)

// In containers, files are then watched by the kernel, and not by the file system for faults.
func TestTriggersWithoutDiskControl(t *testing.T) {
	inEveryWorld(t, cluster.Spec{Nodes: 1, Needs: []cluster.Mechanism{cluster.Triggers}},
		clause{"one occurrence fires the oldest trigger", oneOccurrenceFiresTheOldestTrigger},
		clause{"a bad trigger is refused", aBadTriggerIsRefused},
	)
}

func TestTwoTriggersOnOneEvent(t *testing.T) {
	t.Parallel()
	plan, err := scenario.Load("testdata/two-triggers-on-one-event.yaml")
	require.NoError(t, err)
	for name := range worlds {
		t.Run(name, func(t *testing.T) {
			if name == runner.Docker {
				testenv.Docker(t)
			}
			r, err := runner.Run(t.Context(), plan, runner.Options{On: name, Out: t.TempDir()})
			require.NoError(t, err)
			require.NotEqual(t, checker.Invalid, r.Verdict)
			var starts []float64
			for _, fault := range r.Faults {
				if strings.Contains(fault.Detail, string(cluster.BecameLeader)) && fault.TookEffect {
					starts = append(starts, fault.Start)
				}
			}
			// A slow machine can outlast a trigger. With two nodes down, no machine can elect again before one returns.
			if name == runner.Sim || len(starts) > 1 {
				require.Len(t, starts, 2)
				require.Greater(t, starts[1]-starts[0], 0.1, "each trigger takes an election of its own")
			}
		})
	}
}

func (s *scene) arm(trigger cluster.Trigger) cluster.Armed {
	s.Helper()
	return must(s.Arm(s.ctx, trigger))(s)
}

func (s *scene) firedWithin(limit time.Duration, armed cluster.Armed) []int {
	s.Helper()
	ctx, cancel := s.Scheduler().WithTimeout(s.ctx, limit)
	defer cancel()
	return must(armed.Wait(ctx))(s)
}

func (s *scene) requireFired(armed cluster.Armed, node int) {
	s.Helper()
	require.Equal(s, []int{node}, s.firedWithin(patience, armed))
}

func oneOccurrenceFiresTheOldestTrigger(s *scene) {
	for _, event := range []cluster.Event{cluster.BecameLeader, cluster.EpochStored} { // a line and a file
		trigger := cluster.Trigger{Nodes: []int{1}, Event: event}
		restart := func() {
			s.changes(s.Kill, 1)
			s.do(s.Start, 1)
		}
		first, second := s.arm(trigger), s.arm(trigger)
		trigger.Reflex = cluster.KillNode
		third, fourth := s.arm(trigger), s.arm(trigger)
		for _, armed := range []cluster.Armed{first, second} {
			restart()
			s.requireFired(armed, 1)
			s.settle()
		}
		restart()
		s.requireFired(third, 1)
		require.Equal(s, cluster.Down, s.role(1))
		require.Empty(s, s.firedWithin(0, fourth))
		restart()
		s.settle() // which a trigger that was still armed would prevent
	}
}

func aBadTriggerIsRefused(s *scene) {
	for complaint, trigger := range map[string]cluster.Trigger{
		"missing closing )": {Nodes: []int{1}, Log: "("},
		"syntax error":      {Nodes: []int{1}, File: "["},
		"one of an event":   {Nodes: []int{1}},
		"does not map":      {Nodes: []int{1}, Event: "sunrise"},
		"node 2":            {Nodes: []int{2}, Event: cluster.Serving},
	} {
		_, err := s.Arm(s.ctx, trigger)
		require.ErrorContains(s, err, complaint)
	}
}

func everyEventShows(s *scene) {
	leader, others := s.settle()
	var waiting []cluster.Armed
	for _, event := range []cluster.Event{
		cluster.ElectionStarted, cluster.BecameLeader, cluster.BecameFollower, cluster.EpochAccepted,
		cluster.CatchUpStarted, cluster.EpochStored, cluster.Serving, cluster.LogWritten, cluster.LogSynced,
	} {
		waiting = append(waiting, s.arm(cluster.Trigger{Nodes: others, Event: event}))
	}
	s.do(s.Kill, leader)
	s.settle(leader)
	s.write(s.connect(others[0]))
	for _, armed := range waiting {
		fired := s.firedWithin(patience, armed)
		require.Len(s, fired, 1, "without a reflex, only the first node counts")
		require.Subset(s, others, fired)
	}

	armed := s.arm(cluster.Trigger{Nodes: []int{leader}, Event: cluster.BecameFollower, Reflex: cluster.PauseNode})
	s.do(s.Start, leader)
	s.requireFired(armed, leader)
	s.do(s.Resume, leader)
}

func logTruncatedFollowsTheCut(s *scene) {
	old, others := s.settle()
	c, routes := s.connect(old), between(old, others...)
	heal := must(s.Impair(s.ctx, cluster.Link{Routes: routes, Drop: true}))(s)
	// The first sync may still be of an entry that the others have.
	for _, reflex := range []cluster.Reflex{"", cluster.KillNode} {
		synced := s.arm(cluster.Trigger{Nodes: []int{old}, Event: cluster.LogSynced, Reflex: reflex})
		s.beginWrite(c)
		s.requireFired(synced, old)
	}
	must(s.Cut(s.ctx, routes))(s)
	s.settle(old)
	must(heal(context.Background()))(s)

	// The slow disk keeps the start of the TRUNC well apart from its end.
	const trunc = "catching up by TRUNC"
	before := s.timesLogged(old, trunc)
	must(s.SetDisk(s.ctx, old, cluster.DiskTrouble{SyncDelay: delay}))(s)
	truncated := s.arm(cluster.Trigger{Nodes: []int{old}, Event: cluster.LogTruncated, Reflex: cluster.KillNode})
	s.do(s.Start, old)
	s.requireFired(truncated, old)
	must(s.SetDisk(s.ctx, old, cluster.DiskTrouble{}))(s)
	s.do(s.Start, old)
	s.settle()
	require.Equal(s, before+1, s.timesLogged(old, trunc), "the node had nothing left to cut")
}
